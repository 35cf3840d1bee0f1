// The arguments of the kernels that only a plan's steps use.
#pragma once

#include "armgemm_plan.h"

enum { AG_ROW_OPERANDS = 4 };

// `count` rows of `width` adjacent elements, of the result and then of each input.
typedef struct ag_rows {
    ag_operation operation;
    char *data[AG_ROW_OPERANDS];
    int64_t strides[AG_ROW_OPERANDS];
    bool repeated[AG_ROW_OPERANDS];  // one element stands for a whole row
    int64_t count, width;
    float epsilon;
} ag_rows;

// One pixel as a weighted sum of others.
typedef struct ag_blend {
    int64_t offsets[4];
    float weights[4];
    int taps;
} ag_blend;
