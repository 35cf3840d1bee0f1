#define _GNU_SOURCE
#include "runtime/memory.h"

#include <pthread.h>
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
static pthread_key_t at_thread_exit;
static bool has_key;

static void release(void *owned) {
    for (buffer *each = owned; each < (buffer *)owned + AG_SCRATCH_USES; each++) {
        free(each->memory);
        *each = (buffer){0};
    }
}

static void create_key(void) { has_key = pthread_key_create(&at_thread_exit, release) == 0; }

ag_status ag_scratch(ag_scratch_use use, int64_t bytes, void **memory) {
    buffer *kept = &buffers[use];
    if (bytes > kept->bytes) {
        static pthread_once_t once = PTHREAD_ONCE_INIT;
        pthread_once(&once, create_key);
        if (!has_key || pthread_setspecific(at_thread_exit, buffers)) {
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
