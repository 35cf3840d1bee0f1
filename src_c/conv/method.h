// A method is a way to compute a convolution, and a schedule is one convolution made ready for it.
#pragma once

#include "conv/convolution.h"
#include "conv/scatter_weights.h"
#include "conv/winograd_tiling.h"
#include "tensor/grid.h"

typedef struct ag_depthwise_schedule {
    bool reads_in_place;  // the input is not staged
    bool prefetches;
    struct {
        int64_t taps;  // the kernel's tap sets, or its list of taps
        int64_t sink;
        int64_t patch;
        int64_t repeated;     // the patch with a copy of each channel for each of its filters
        int64_t padding;      // a row of bytes that stands in for those outside the image
        int64_t interleaved;  // the quads under a row of outputs
    } scratch;                // where each buffer starts
    int64_t padding_bytes;
} ag_depthwise_schedule;

typedef struct ag_winograd_schedule {
    ag_tiling tiling;
    ag_tile_counts counts;
    int64_t max_row_tiles;        // that are transformed together
    int64_t input_point_bytes;    // from one point to the next, in `inputs`
    int64_t product_point_bytes;  // and in `products`
    struct {
        int64_t offsets;   // the GEMM's lists
        int64_t inputs;    // transformed: [point][tile][phase][channel]
        int64_t products;  // of one chunk of filters: [point][tile][filter]
        int64_t halfway;   // a row of tiles, transformed along one axis only
        int64_t staged;    // a patch, a sink, or all that a direct tile needs
        int64_t guard;
        int64_t weights;  // if they are transformed on the fly: [point][channel][filter]
    } scratch;            // where each buffer starts
    struct ag_winograd_weights *weights;  // held from `prepare` until `release`; or NULL
} ag_winograd_schedule;

typedef struct ag_scatter_schedule {
    int64_t rows_at_once;  // of the input, in one product
    struct {
        int64_t offsets;  // the GEMM's lists
        int64_t staged;
        int64_t products;
        int64_t sums[AG_BANDS];
    } scratch;  // where each buffer starts
} ag_scatter_schedule;

typedef struct ag_schedule {
    ag_convolution convolution;
    const struct ag_method *method;
    double cycles;  // as the method estimates them, on one thread
    ag_grid grid;   // one block a task; each method says what its axes count
    int64_t scratch_bytes;
    union {
        ag_depthwise_schedule depthwise;
        ag_winograd_schedule winograd;
        ag_scatter_schedule scatter;
    };
} ag_schedule;

typedef struct ag_method {
    const char *name;
    const char *algorithm;    // what users are told, who see all depthwise methods as one
    ag_weight_layout layout;  // of the weights that it can use

    // The cycles on one thread, or infinity if it does not apply. It may note its choices in the
    // schedule. They must not depend on the threads or on the images' addresses, or the bits would.
    // The schedule's `cycles` are the least of the methods before it.
    double (*estimate)(ag_schedule *schedule);
    // Sets `grid` and `scratch_bytes`, for at least `tasks` tasks if it can.
    ag_status (*prepare)(ag_schedule *schedule, int64_t tasks);
    // Computes one block of the grid.
    void (*run)(const ag_schedule *schedule, const ag_box *block, char *scratch);

    // These two may be NULL. One lets go of what a successful `prepare` holds, and the other says
    // more of what `estimate` chose.
    void (*release)(ag_schedule *schedule);
    void (*describe)(const ag_schedule *schedule, char *text, size_t bytes);
} ag_method;
