// The middle of a Winograd convolution: one matrix product for each point, whose rows are tiles.
#pragma once

#include "conv/method.h"

// The products of one chunk of filters.
typedef struct ag_point_products {
    const ag_filter_bank *bank;
    const ag_winograd_schedule *schedule;
    int64_t group;
    int64_t first;        // of its filters
    ag_gemm_args args;    // A and C at the first point, and their sizes
    int64_t phase_bytes;  // from one phase to the next, in a row of A
    int64_t *runs;        // room for one of each phase
    char *weight_scratch;
} ag_point_products;

// Takes the schedule's transformed weights, or if it has none, transforms them on the fly.
void ag_multiply_points(const ag_point_products *products);

// What transforming on the fly needs of `weight_scratch`.
int64_t ag_weight_scratch_bytes(const ag_filter_bank *bank, const ag_tiling *tiling);
