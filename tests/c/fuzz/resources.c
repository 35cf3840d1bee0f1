#define _GNU_SOURCE
#include "resources.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <stdint.h>

_Atomic size_t most_allocated_bytes = SIZE_MAX;
atomic_long requests_to_grant = LONG_MAX;
_Thread_local long blocks_held;

// The harness frees memory too, so the library's blocks are told by their addresses.
enum { MOST_BLOCKS = 4096 };
static _Thread_local void *blocks[MOST_BLOCKS];

static bool granted(void) { return requests_to_grant-- != 0; }

int __real_posix_memalign(void **memory, size_t alignment, size_t bytes);
int __wrap_posix_memalign(void **memory, size_t alignment, size_t bytes) {
    if (!granted() || bytes > most_allocated_bytes) return ENOMEM;
    int error = __real_posix_memalign(memory, alignment, bytes);
    if (!error && blocks_held < MOST_BLOCKS) blocks[blocks_held++] = *memory;
    return error;
}

void __real_free(void *memory);
void __wrap_free(void *memory) {
    for (long i = 0; i < blocks_held; i++) {
        if (blocks[i] == memory) blocks[i] = blocks[--blocks_held];
    }
    __real_free(memory);
}

// The pool starts no more threads than there are CPUs, so a small machine claims to have eight.
int __wrap_sched_getaffinity(pid_t process, size_t bytes, cpu_set_t *mask) {
    (void)process;
    CPU_ZERO_S(bytes, mask);
    for (int cpu = 0; cpu < 8; cpu++) CPU_SET_S(cpu, bytes, mask);
    return 0;
}

#define MAY_FAIL(name, parameters, arguments) \
    int __real_##name parameters;             \
    int __wrap_##name parameters { return granted() ? __real_##name arguments : ENOMEM; }

MAY_FAIL(pthread_create,
         (pthread_t * id, const pthread_attr_t *how, void *(*run)(void *), void *on),
         (id, how, run, on))
MAY_FAIL(pthread_attr_init, (pthread_attr_t * attributes), (attributes))
MAY_FAIL(pthread_key_create, (pthread_key_t * key, void (*release)(void *)), (key, release))
MAY_FAIL(pthread_setspecific, (pthread_key_t key, const void *value), (key, value))
MAY_FAIL(pthread_atfork, (void (*before)(void), void (*parent)(void), void (*child)(void)),
         (before, parent, child))
