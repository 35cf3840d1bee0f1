// A vector times a few rows of a matrix, which is read where it lies: see ag_vector_kernels.sweep.
//
// Needs: a float32 vocabulary.
#pragma once

#include "kernels/f32_vectors.h"

INLINE void sweep_step(int64_t offset, int lanes, char *sums, const vec *factors, const char *rows,
                       int64_t stride) {
    // Even and odd rows are summed apart, so that each FMA need not wait for the one before.
    vec parts[2] = {load_lanes(sums + offset, lanes), vec_splat(0)};
    rows = opaque(rows + offset);
    EACH (i, AG_SWEPT_ROWS) {
        parts[i % 2] = vec_fma(parts[i % 2], load_lanes(rows + i * stride, lanes), factors[i]);
    }
    store_lanes(sums + offset, parts[0] + parts[1], lanes);
}

static void sweep(char *sums, const float *x, const char *rows, int64_t stride, int64_t width) {
    vec factors[AG_SWEPT_ROWS];
    EACH (i, AG_SWEPT_ROWS) factors[i] = vec_splat(x[i]);
    EACH_VECTOR(width, sweep_step, sums, factors, rows, stride);
}
