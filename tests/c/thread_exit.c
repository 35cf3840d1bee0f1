// A thread takes scratch and ends. test_toolchains.py builds this with emulated thread-local
// variables, which are freed before the library's own destructor runs, as they are on macOS.
#include <pthread.h>
#include <stdlib.h>

#include "runtime/error.h"
#include "runtime/memory.h"

static void *take_scratch(void *unused) {
    ag_set_error("a thread-local variable, so that their destructor is registered first");
    void *memory;
    if (ag_scratch(AG_FOR_TASKS, 100, &memory) != AG_OK) exit(1);
    return unused;
}

int main(void) {
    pthread_t thread;
    return pthread_create(&thread, NULL, take_scratch, NULL) || pthread_join(thread, NULL);
}
