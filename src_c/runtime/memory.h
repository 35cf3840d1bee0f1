// Allocation, and each thread's scratch.
#pragma once

#include <stdint.h>

#include "armgemm.h"

enum {
    AG_CACHE_LINE = 64,
    AG_HUGE_PAGE = 2 << 20,
    AG_MAX_SCRATCH = 6 << 20,  // of a task, which only very large windows come near
};

// Aligned to a cache line; release with free().
ag_status ag_allocate(int64_t bytes, void **memory);

// The bytes that this thread may yet allocate, which are infinite unless it works on a model.
// Freeing gives none back. This holds a model to its limit in code that knows nothing of models,
// such as packing, whose padding can make weights many times larger.
double ag_get_allowance(void);
// Returns what was left of the one before.
double ag_swap_allowance(double bytes);

// Each thread keeps these buffers, and they only grow. Growing one loses its contents.
typedef enum ag_scratch_use {
    AG_FOR_TASKS,      // what ag_run gives to a task
    AG_FOR_SCHEDULES,  // that of a layer's one call; within a task, the scratch of a nested job
    AG_FOR_IMAGES,     // a layer's images, where they are transposed whole
    AG_FOR_LAYERS,     // see loans.h
    AG_SCRATCH_USES,
} ag_scratch_use;
ag_status ag_scratch(ag_scratch_use use, int64_t bytes, void **memory);

// Lays out scratch: adds a buffer of `bytes` to `*total`, on a cache line, and returns its offset.
static inline int64_t ag_reserve(int64_t *total, int64_t bytes) {
    int64_t offset = *total;
    *total += (bytes + AG_CACHE_LINE - 1) & -AG_CACHE_LINE;
    return offset;
}

// An odd number of cache lines: rows this far apart spread over all of a cache's sets.
static inline int64_t ag_spread_stride(int64_t bytes) {
    return ((bytes + AG_CACHE_LINE - 1) & -AG_CACHE_LINE) | AG_CACHE_LINE;
}
