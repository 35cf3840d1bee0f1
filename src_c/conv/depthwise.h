// What planning a depthwise convolution and the ways of running it share.
#pragma once

#include "conv/convolution.h"

// Places in a task's scratch.
typedef struct ag_depthwise_layout {
    int64_t strips, sink, patch, repeated, padding, band, total;
} ag_depthwise_layout;

ag_depthwise_layout ag_lay_out_depthwise(const ag_convolution *c,
                                         const int64_t size[AG_IMAGE_AXES]);
bool ag_depthwise_reads_in_place(const ag_convolution *c);
bool ag_depthwise_prefetches(const ag_convolution *c);

// Padding need not be staged: the float kernels skip zeros, and bytes get theirs as they are read.
static inline bool ag_skips_padding(const ag_convolution *c) {
    return c->filter->integer.pieces || (c->filter->finite && c->padding_value == 0);
}

// The rows of a band must be successive taps. So the outputs of a block are taken in sets that are
// this far apart, each with its own rows.
static inline int64_t ag_row_lattice(const ag_convolution *c) {
    return c->dilation.height / ag_gcd(c->stride.height, c->dilation.height);
}

// The rows, a dilation apart, under `count` outputs of one such set.
static inline ag_span ag_lattice_rows(const ag_convolution *c, int64_t first, int64_t count) {
    int64_t stride = c->stride.height * ag_row_lattice(c) / c->dilation.height;
    return (ag_span){ag_input_span(c, AG_H, first, 1).first,
                     (count - 1) * stride + c->filter->size.height, c->dilation.height, 1, 1};
}

// A block's work, and the kernel's arguments as they go from row to row.
typedef struct ag_depthwise_block {
    const ag_convolution *c;
    const ag_box *box;
    char *scratch;
    ag_depthwise_layout layout;
    ag_sink sink;
    ag_patch patch;
    int64_t lattice;  // of the outputs in a row
    const char *weights;
    ag_depthwise_args args;
} ag_depthwise_block;

// Sets `patch` to rows `y` of the block's image `n`. Its spans may reach outside it, into padding.
void ag_fetch_rows(ag_depthwise_block *work, int64_t n, ag_span y);
void ag_cut_strips(ag_depthwise_block *work);
void ag_run_row(ag_depthwise_block *work, void (*kernel)(const ag_depthwise_args *), int64_t n,
                int64_t y);

// Each computes image `n` of the block.
void ag_depthwise_floats(ag_depthwise_block *work, int64_t n);
void ag_depthwise_bands(ag_depthwise_block *work, int64_t n);
void ag_depthwise_taps(ag_depthwise_block *work, int64_t n);
