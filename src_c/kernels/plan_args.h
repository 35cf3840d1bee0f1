// The arguments of the kernels that only a plan's steps use.
#pragma once

#include "armgemm_plan.h"

enum { AG_ROW_OPERANDS = 4, AG_BYTE_BIAS = 256 };

// `count` rows of `width` adjacent elements, of the result and then of each input.
typedef struct ag_rows {
    ag_operation operation;
    char *data[AG_ROW_OPERANDS];
    int64_t strides[AG_ROW_OPERANDS];
    bool repeated[AG_ROW_OPERANDS];  // one element stands for a whole row
    int64_t count, width;
    float epsilon;
    const struct ag_byte_sum *bytes;  // if not NULL, the operation is this one
} ag_rows;

// Bytes as round(clamp(a * factors[0] + b * factors[1] + offset)) + zero_point. The lowest value
// of their type counts as AG_BYTE_BIAS in `a` and `b`, and as 0 in the result.
typedef struct ag_byte_sum {
    float factors[2], offset, low, high;
    int32_t zero_point;
    bool is_signed;
} ag_byte_sum;

// One pixel as a weighted sum of others.
typedef struct ag_blend {
    int64_t offsets[4];
    float weights[4];
    int taps;
} ag_blend;
