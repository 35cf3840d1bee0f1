// Finds the best few elements of a row, in order. Top-k and non-maximum suppression share this.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "armgemm.h"

typedef struct ag_ranked {
    uint64_t key;  // the lower, the better
    int64_t index;
} ag_ranked;

// The best element is the largest, or the smallest. NaN is larger than any number, and of equal
// elements the first is the better.
typedef struct ag_ranking {
    const char *row;
    int64_t stride;
    int64_t size;
    ag_type type;  // for which ag_is_wide holds
    bool prefers_smallest;
    const void *bound;  // an element must be better than this one to count; may be NULL
} ag_ranking;

int64_t ag_ranking_scratch(int64_t size, int64_t wanted);
// Puts at most `wanted` elements at the start of the scratch, the best first, and returns how many.
// It takes time in proportion to the size.
int64_t ag_rank(const ag_ranking *ranking, int64_t wanted, ag_ranked *scratch);
