// What the three depthwise methods share in computing a block.
#pragma once

#include "conv/method.h"

// The input rows `y` under one image of a box. The patch's spans may reach outside its image, and
// the method then supplies the padding itself. If it cannot, it passes `stages_padding`.
ag_patch ag_depthwise_patch(const ag_schedule *schedule, const ag_box *box, int64_t image,
                            ag_span y, bool stages_padding, char *scratch);

// ---- For the two methods whose kernel slides tap sets along a row

typedef struct ag_sliding_rows {
    ag_depthwise_args args;  // which change from row to row
    int64_t lattice;         // the outputs of a row are taken in so many interleaved turns
    int64_t width;           // of the box
    const char *weights;     // of the box's first panel
} ag_sliding_rows;

// For a box, whose filters each have so many elements.
ag_sliding_rows ag_start_sliding(const ag_schedule *schedule, const ag_box *box,
                                 int64_t filter_elements, char *scratch);
// Cuts a row of the window into tap sets, for a patch with the columns `x`.
void ag_cut_tap_sets(ag_sliding_rows *rows, const ag_convolution *c, const ag_span *x);
// Computes row `y` of one image of a sink. `args` must have its input and its weights.
void ag_slide_row(ag_sliding_rows *rows, const ag_kernels *kernels, const ag_span *x,
                  const ag_sink *sink, int64_t image, int64_t y);

// The scratch for the tap sets.
static inline int64_t ag_tap_set_bytes(const ag_filter_bank *bank) {
    return bank->pieces * bank->window.width * (int64_t)sizeof(ag_tap_set);
}
