// Driving the GEMM kernel on a packed B: its lists of offsets, blocking for the caches, and its
// cost.
#pragma once

#include "kernels/table.h"
#include "runtime/integers.h"
#include "tensor/image.h"

// Fills `offsets` with each pixel's distance in bytes from the first.
void ag_list_pixels(int64_t *offsets, const int64_t size[AG_IMAGE_AXES], int64_t image_step,
                    int64_t row_step, int64_t pixel_step);

static inline void ag_list_image(int64_t *offsets, const ag_image *image) {
    const int64_t *steps = image->stride;
    ag_list_pixels(offsets, image->size, steps[AG_N], steps[AG_H], steps[AG_W]);
}

// Sets the runs of `args`, listed in `offsets`, to a window whose taps have `channels` elements.
// With `join`, the runs of a window's row are adjacent and count as one. That changes where a long
// sum is split, so it must not depend on how work is shared among threads.
void ag_set_runs(ag_gemm_args *args, int64_t *offsets, ag_size2d window, ag_size2d steps,
                 int64_t channels, bool join);

// Computes a product of any size, in partial sums of at most `max_depth` elements.
void ag_multiply_in_parts(const ag_gemm_kernel *gemm, const ag_gemm_args *args, int64_t max_depth);

static inline void ag_multiply(const ag_gemm_kernel *gemm, const ag_gemm_args *args) {
    ag_multiply_in_parts(gemm, args, gemm->depth_block);
}

// Estimates the cycles of a product whose operands are in cache.
double ag_multiply_cycles(const ag_gemm_kernel *gemm, double rows, int64_t depth, int64_t columns);
// Estimates what it adds to read weights of this size `passes` times, where each pass
// also works on `other_bytes`.
double ag_stream_cycles(double bytes, double passes, double other_bytes);

// The product for some of its rows.
static inline ag_gemm_args ag_gemm_rows(ag_gemm_args args, ag_range rows) {
    args.a_rows += rows.first;
    args.c_rows += rows.first;
    args.rows = rows.end - rows.first;
    return args;
}
