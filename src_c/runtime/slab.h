// One allocation for all of a model's packed weights. It lies in huge pages where each layer's
// alone would not, which spares most of a load's page faults, and a run's TLB misses.
#pragma once

#include <stdint.h>

#include "armgemm.h"

typedef struct ag_slab {
    char *memory;  // to be freed after all that was taken from it
    int64_t bytes;
    int64_t used;
} ag_slab;

// Only what is taken from it counts against the allowance of runtime/memory.h.
ag_status ag_allocate_slab(ag_slab *slab, int64_t bytes);

// Sets the slab that this thread takes from, or none.
void ag_use_slab(ag_slab *slab);

// Memory that starts on a cache line, or NULL if there is no slab or no room.
void *ag_take_from_slab(int64_t bytes);
