#define _GNU_SOURCE
#include "runtime/memory.h"

#include <dlfcn.h>
#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "runtime/error.h"

static ag_status allocate(int64_t bytes, void **memory) {
    if ((uint64_t)bytes >= PTRDIFF_MAX ||
        posix_memalign(memory, AG_CACHE_LINE, (size_t)bytes + 1)) {
        *memory = NULL;
        return ag_fail(AG_OUT_OF_MEMORY, "cannot allocate %" PRId64 " bytes", bytes);
    }
#ifdef MADV_HUGEPAGE
    // Large weights are streamed: huge pages spare them page faults and TLB misses.
    const uintptr_t huge = AG_HUGE_PAGE;
    uintptr_t first = ((uintptr_t)*memory + huge - 1) & -huge;
    uintptr_t end = ((uintptr_t)*memory + (uintptr_t)bytes) & -huge;
    if (first < end) madvise((void *)first, end - first, MADV_HUGEPAGE);
#endif
    return AG_OK;
}

static _Thread_local double allowance = INFINITY;

double ag_get_allowance(void) { return allowance; }

double ag_swap_allowance(double bytes) {
    const double left = allowance;
    allowance = bytes;
    return left;
}

ag_status ag_allocate(int64_t bytes, void **memory) {
    if ((double)bytes > allowance) {
        *memory = NULL;
        return ag_fail(AG_OUT_OF_MEMORY,
                       "%" PRId64 " more bytes would take the model past max_bytes", bytes);
    }
    allowance -= (double)bytes;
    return allocate(bytes, memory);
}

typedef struct buffer {
    void *memory;
    int64_t bytes;
} buffer;

// A thread's buffers. The table is on the heap rather than _Thread_local, because macOS and
// emulated TLS free a thread's variables before they call the destructor of our key.
typedef struct scratch_table {
    buffer buffers[AG_SCRATCH_USES];
} scratch_table;

// The key under which each thread keeps its table, or 0 until some thread needs one.
static atomic_uintptr_t key_plus_one;

static void release(void *owned) {
    scratch_table *table = owned;
    for (int use = 0; use < AG_SCRATCH_USES; use++) free(table->buffers[use].memory);
    free(table);
}

// Not pthread_once, which would never try again after a failure, nor a lock, which a fork could
// leave held: of threads that race to make the key, one wins.
static bool make_key(void) {
    if (key_plus_one) return true;
    pthread_key_t key;
    if (pthread_key_create(&key, release)) return false;
    uintptr_t unset = 0;
    if (!atomic_compare_exchange_strong(&key_plus_one, &unset, (uintptr_t)key + 1)) {
        pthread_key_delete(key);
    }
    return true;
}

// The calling thread's table, made on first use. NULL if there is no memory for it.
static scratch_table *thread_table(void) {
    if (!make_key()) return NULL;
    pthread_key_t key = (pthread_key_t)(key_plus_one - 1);
    void *table = pthread_getspecific(key);
    if (table) return table;
    if (allocate(sizeof(scratch_table), &table) != AG_OK) return NULL;
    *(scratch_table *)table = (scratch_table){0};
    if (pthread_setspecific(key, table)) {
        free(table);
        return NULL;
    }
    return table;
}

ag_status ag_scratch(ag_scratch_use use, int64_t bytes, void **memory) {
    scratch_table *table = thread_table();
    if (!table) return ag_fail(AG_OUT_OF_MEMORY, "cannot allocate thread-local storage");
    buffer *kept = &table->buffers[use];
    if (bytes > kept->bytes) {
        free(kept->memory);
        kept->bytes = 0;
        // Scratch of the usual size is the thread's own, and counts against no model.
        AG_TRY(bytes <= AG_MAX_SCRATCH ? allocate(bytes, &kept->memory)
                                       : ag_allocate(bytes, &kept->memory));
        kept->bytes = bytes;
    }
    *memory = kept->memory;
    return AG_OK;
}

// Weak, so that no program needs -ldl. Where they are absent, nothing can unload us either.
#pragma weak dladdr
#pragma weak dlerror
#pragma weak dlsym

// The key's destructor, the workers and the fork handlers run our code for as long as the process
// lives. So dlclose must not unmap it, even from a plugin that linked the static library with
// flags of its own. This lives here because every file that leaves code behind links this one.
__attribute__((constructor)) static void stay_loaded(void) {
    Dl_info self;
    if (!dladdr || !dlerror || !dlsym || !dladdr(&key_plus_one, &self)) return;
    // Calling dlopen by name would make the linker warn about every fully static program.
    union {
        void *symbol;
        void *(*call)(const char *file, int mode);
    } reopen = {dlsym(RTLD_DEFAULT, "dlopen")};
    if (!reopen.symbol || !reopen.call(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE)) {
        dlerror();  // we are in the main program, which must not find an error of ours
    }
}
