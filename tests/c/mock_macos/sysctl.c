// Answers from the environment variable of the same name: with an int if that is a number.
#include <stdio.h>
#include <stdlib.h>
#include <sys/sysctl.h>

int sysctlbyname(const char *name, void *value, size_t *bytes, void *new_value, size_t new_bytes) {
    const char *text = getenv(name);
    if (!text || new_value || new_bytes) return -1;
    if (atoi(text)) {
        *(int *)value = atoi(text);
    } else {
        snprintf(value, *bytes, "%s", text);
    }
    return 0;
}
