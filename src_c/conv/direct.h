// Direct convolution, as an implicit GEMM. A row of A is an output pixel, and the kernel finds its
// window through a list of offsets, so no im2row matrix is stored.
#pragma once

#include "conv/method.h"

// The grid's channels count panels of filters.
extern const ag_method ag_direct;

// ---- The steps that other methods share

// Its estimate, which of the images takes only the size of the output.
double ag_direct_cycles(const ag_convolution *c);
// If each output reads just the input pixel at its own place, rows mean nothing. One long row cuts
// into more even blocks.
void ag_join_rows_if_plain(ag_convolution *c);
ag_status ag_prepare_direct(ag_schedule *schedule, int64_t tasks);
// The box of the output that a block of its grid stands for.
ag_box ag_box_of_panels(const ag_convolution *c, const ag_box *block);

// Where each buffer starts in scratch. The patch comes last, as only some boxes need it.
typedef struct ag_direct_layout {
    int64_t a_rows;
    int64_t c_rows;
    int64_t a_runs;
    int64_t sink;
    int64_t patch;
} ag_direct_layout;

ag_direct_layout ag_lay_out_direct(const ag_convolution *c, const int64_t size[AG_IMAGE_AXES]);
// All the scratch for a box of this size, which touches so many groups.
int64_t ag_direct_scratch(const ag_convolution *c, const int64_t size[AG_IMAGE_AXES],
                          int64_t groups);

// Describes A and C for the first group of a box: its windows, staged if need be, and its sink.
ag_gemm_args ag_list_windows(const ag_convolution *c, const ag_box *box, const ag_sink *sink,
                             char *scratch);
// Computes a box of the output whose first filter starts a panel.
void ag_direct_box(const ag_convolution *c, const ag_box *box, char *scratch);
