#pragma once

#include <stdint.h>

#include "armgemm.h"

enum {
    AG_CACHE_LINE = 64,
    AG_L1_BUDGET = 24 << 10,    // of 32 KiB on a Cortex-A53 or A72, leaving room for streams
    AG_L2_BUDGET = 192 << 10,   // of the 256 to 512 KiB that a core can count on
    AG_MOST_SCRATCH = 6 << 20,  // of a task, which only very large windows come near
};

// Aligned to a cache line; release with free().
ag_status ag_allocate(int64_t bytes, void **memory);

// Each thread keeps these buffers, and they only grow. Growing one loses its contents.
typedef enum ag_scratch_use { AG_FOR_TASKS, AG_FOR_PLANS, AG_SCRATCH_USES } ag_scratch_use;
ag_status ag_scratch(ag_scratch_use use, int64_t bytes, void **memory);

// Lays out scratch: adds a part of `bytes` to `*total`, on a cache line, and returns its offset.
static inline int64_t ag_reserve(int64_t *total, int64_t bytes) {
    int64_t offset = *total;
    *total += (bytes + AG_CACHE_LINE - 1) & -AG_CACHE_LINE;
    return offset;
}

// An odd number of cache lines: rows this far apart spread over all of a cache's sets.
static inline int64_t ag_spread_stride(int64_t bytes) {
    return ((bytes + AG_CACHE_LINE - 1) & -AG_CACHE_LINE) | AG_CACHE_LINE;
}
