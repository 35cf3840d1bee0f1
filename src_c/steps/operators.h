// The steps that are one call of an operator with no packed weights. Images are indexed as NCHW.
#pragma once

#include "steps/step.h"

typedef struct ag_gemm_options {
    float alpha;
    float beta;
} ag_gemm_options;

// Its views are the result, a, b and c, which may be absent.
extern const ag_operation ag_gemm_operation;

typedef struct ag_pool_options {
    ag_pool2d_attributes attributes;
    bool sums;  // a window's sum is not divided by its count
} ag_pool_options;

// Its views are the result and x.
extern const ag_operation ag_pool_operation;

// NULL if `index` is past the last ag_pooling_type.
const char *ag_pooling_name(int64_t index);

typedef struct ag_correlation_options {
    ag_correlation_attrs attrs;
    ag_activation activation;
} ag_correlation_options;

// Its views are the result, a and b.
extern const ag_operation ag_correlation_operation;
