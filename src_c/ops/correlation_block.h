// Computes one block of a correlation.
//
// One row of B meets a column of A's pixels, one for each vertical displacement, at some of its own
// pixels, one for each horizontal displacement. That is a small dense matrix of dot products, in
// which every load is reused and padding is simply left out. These are the "costs" of single
// pixels. A larger `kernel_size` is a box sum over them.
#pragma once

#include "runtime/pool.h"
#include "tensor/grid.h"
#include "tensor/staging.h"

typedef struct ag_correlation_schedule {
    // Inference sets these.
    ag_correlation_attrs attrs;
    ag_activation activation;
    ag_layout layout;
    ag_size2d displacements;  // how many there are

    // Preparing sets these.
    ag_image a;
    ag_image b;
    ag_image out;
    ag_grid grid;
    // The costs under a very large box do not fit scratch, and are made in squares of this side. It
    // is 0 if they are made all at once.
    int64_t square;
    int64_t staged_displacements;  // horizontal ones whose pixels of B are staged together
    struct {
        int64_t a_block, b_row, costs, sums, sink;
    } scratch;  // where each buffer starts
    ag_job job;
} ag_correlation_schedule;

// The positions of A whose costs `count` outputs from `first` on need, along AG_H or AG_W.
ag_span ag_pixels_under(const ag_correlation_attrs *attrs, int axis, int64_t first, int64_t count);

// The positions of B that those meet, with each of so many displacements as a tap.
static inline ag_span ag_displaced(ag_span span, int64_t displacements) {
    span.first -= displacements / 2 * span.dilation;
    span.taps = displacements;
    return span;
}

// A task whose context is a schedule.
void ag_correlate_block(const void *context, int64_t task, char *scratch);
