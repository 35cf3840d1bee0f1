#define _GNU_SOURCE
#include "runtime/memory.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "runtime/error.h"

ag_status ag_allocate(int64_t bytes, void **memory) {
    if ((uint64_t)bytes >= PTRDIFF_MAX ||
        posix_memalign(memory, AG_CACHE_LINE, (size_t)bytes + 1)) {
        *memory = NULL;
        return ag_fail(AG_OUT_OF_MEMORY, "cannot allocate %" PRId64 " bytes", bytes);
    }
#ifdef MADV_HUGEPAGE
    // Large weights are streamed: huge pages spare them page faults and TLB misses.
    const uintptr_t huge = 2 << 20;
    uintptr_t first = ((uintptr_t)*memory + huge - 1) & -huge;
    uintptr_t end = ((uintptr_t)*memory + (uintptr_t)bytes) & -huge;
    if (first < end) madvise((void *)first, end - first, MADV_HUGEPAGE);
#endif
    return AG_OK;
}

typedef struct buffer {
    void *memory;
    int64_t bytes;
} buffer;

static _Thread_local buffer buffers[AG_SCRATCH_USES];

static void release(void *owned) {
    for (buffer *each = owned; each < (buffer *)owned + AG_SCRATCH_USES; each++) {
        free(each->memory);
        *each = (buffer){0};
    }
}

// Not pthread_once, which would never try again after a failure, nor a lock, which a fork could
// leave held: of threads that race to make the key, one wins.
static bool release_at_thread_exit(void) {
    static atomic_uintptr_t key_plus_one;
    if (!key_plus_one) {
        pthread_key_t key;
        uintptr_t unset = 0;
        if (pthread_key_create(&key, release)) return false;
        if (!atomic_compare_exchange_strong(&key_plus_one, &unset, (uintptr_t)key + 1)) {
            pthread_key_delete(key);
        }
    }
    return pthread_setspecific((pthread_key_t)(key_plus_one - 1), buffers) == 0;
}

ag_status ag_scratch(ag_scratch_use use, int64_t bytes, void **memory) {
    buffer *kept = &buffers[use];
    if (bytes > kept->bytes) {
        if (!release_at_thread_exit()) {
            return ag_fail(AG_OUT_OF_MEMORY, "cannot allocate thread-local storage");
        }
        free(kept->memory);
        kept->bytes = 0;
        AG_TRY(ag_allocate(bytes, &kept->memory));
        kept->bytes = bytes;
    }
    *memory = kept->memory;
    return AG_OK;
}
