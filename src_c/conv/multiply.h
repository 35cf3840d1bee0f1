// Driving the GEMM kernel: packing, and blocking for the caches.
#pragma once

#include "kernels/table.h"
#include "runtime/cpu.h"
#include "runtime/integers.h"
#include "runtime/memory.h"
#include "tensor/image.h"

// The bytes of one row of a packed matrix with this many columns.
static inline int64_t ag_packed_row_bytes(const ag_kernels *kernels, int64_t columns) {
    return ((columns + kernels->lanes - 1) & -kernels->lanes) * kernels->word;
}

// Moves a matrix between plain and packed form. The rows of `plain` are its pixels.
void ag_pack(const ag_kernels *kernels, char *packed, const ag_image *plain);
void ag_unpack(const ag_kernels *kernels, const ag_image *plain, const char *packed);

// Fills `offsets` with each pixel's distance from the first.
void ag_list_pixels(int64_t *offsets, const int64_t size[AG_IMAGE_AXES], int64_t image_step,
                    int64_t row_step, int64_t pixel_step);

// Sets the taps of `args` to a window of runs of `channels` elements. With `join`, the runs of a
// row are adjacent and count as one. That reorders the sum, so it must not depend on threads.
void ag_set_taps(ag_gemm_args *args, int64_t *offsets, ag_size2d window, ag_size2d steps,
                 int64_t channels, bool join);

// Computes a product of any size, in partial sums of at most `depth_block` terms.
void ag_multiply(const ag_kernels *kernels, const ag_gemm_args *args, int64_t depth_block);

// The same on bytes, whose sums are exact and so are not split.
void ag_multiply_bytes(const ag_gemm_args *args);

// An estimate, for a core that does two vector operations a cycle.
static inline double ag_multiply_cycles(const ag_kernels *kernels, double rows, int64_t depth,
                                        int64_t columns) {
    int64_t vectors = ag_ceil_div(columns, kernels->lanes);
    double start_and_store = 4, one_vector_stalls = vectors == 1 ? 1.25 : 1;
    return rows * (double)vectors * ((double)depth * one_vector_stalls + start_and_store) / 2;
}

// What it adds to read weights `passes` times, if they are too large to stay in L2.
static inline double ag_stream_cycles(double bytes, double passes) {
    double per_cycle = bytes >= (double)ag_cpu->last_cache_bytes ? 8
                       : bytes > 2 * AG_L2_BUDGET                ? 28
                                                                 : 100;
    return bytes * passes / per_cycle;
}
