// Memory for many small things that all end together, as those of a model or of a plan do.
#pragma once

#include <stdint.h>

#include "armgemm.h"

// All zeros is an empty region.
typedef struct ag_region {
    struct ag_chunk *chunks;
    char *next;
    int64_t left;  // bytes from `next` on
    int64_t taken;
} ag_region;

// Room for `count` items, all zeros and aligned for any type. NULL, with the error set, if there is
// no memory.
void *ag_take(ag_region *region, int64_t count, int64_t item_bytes);
void ag_free_region(ag_region *region);

// Points `pointer` at `count` new items, or returns from the calling function.
#define AG_TAKE(pointer, region, count)                                 \
    do {                                                                \
        (pointer) = ag_take(region, count, (int64_t)sizeof *(pointer)); \
        if (!(pointer)) return AG_OUT_OF_MEMORY;                        \
    } while (0)

// Memory that only grows, for what changes size from one run to the next. All zeros is empty.
typedef struct ag_store {
    char *memory;  // to release with free()
    int64_t bytes;
} ag_store;

// Makes it hold at least `bytes`, of which the first `kept` keep their values. A store that grows
// gets room to spare, which costs nothing until it is touched. A failure leaves what was to be
// kept.
ag_status ag_grow(ag_store *store, int64_t bytes, int64_t kept);
