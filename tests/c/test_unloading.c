// Usage: test_unloading PLUGIN
// A thread uses a plugin that links the library, closes it and ends. The thread's destructors, the
// workers and the fork handlers all outlive dlclose, and none may find its code unmapped.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static void require(bool condition, const char *what) {
    if (condition) return;
    fprintf(stderr, "cannot %s\n", what);
    exit(1);
}

static void *use_and_close(void *path) {
    void *plugin = dlopen(path, RTLD_NOW);
    require(plugin != NULL, "open the plugin");
    bool (*const *entry)(void) = dlsym(plugin, "plugin_entry");
    require(entry && (*entry)(), "run the plugin");
    require(dlclose(plugin) == 0, "close the plugin");
    return NULL;
}

int main(int count, char **arguments) {
    require(count == 2, "find a plugin in the arguments");
    for (int round = 0; round < 3; round++) {
        pthread_t thread;
        require(pthread_create(&thread, NULL, use_and_close, arguments[1]) == 0, "start a thread");
        pthread_join(thread, NULL);
    }
    pid_t child = fork();
    if (child == 0) _exit(0);
    int status;
    require(waitpid(child, &status, 0) == child && status == 0, "fork");
    puts("survived");
    return 0;
}
