// The indices that a slice takes along one axis.
#pragma once

#include <stdint.h>

typedef struct ag_indices {
    int64_t start;
    int64_t step;
    int64_t count;
} ag_indices;

// As Python's range(size)[start:end:step]. The step must not be 0.
ag_indices ag_slice_indices(int64_t size, int64_t start, int64_t end, int64_t step);
