// The GEMM's sum as outer products: each step multiplies one row of B by one lane of each row's
// quad of A. gemm/loop_lanes.h and gemm/loop_split.h are built on it.
#pragma once

#include "kernels/gemm/panel.h"

enum { B_PREFETCH_BYTES = 512 };  // how far ahead of the row in use

// Adds the products of one row of B, and returns the next row.
INLINE const char *gemm_step(sum_vec *sums, int rows, int vectors, const quad *a, int lane,
                             const char *b, int64_t b_stride) {
    EACH (v, vectors) {
        sum_vec weights = as_sum_vec(vec_load(b + v * VECTOR_BYTES));
        EACH (r, rows) {
            sums[r * vectors + v] = sum_fma_lane(sums[r * vectors + v], weights, a[r], lane);
        }
    }
    // The prefetchers of Arm's small cores start too late on a panel that is not yet in L1. The
    // address is computed as an integer, as it may lie beyond the end of B.
    if (VECTOR_BYTES == 16 && vectors > 2) {
        __builtin_prefetch((const char *)((intptr_t)b + B_PREFETCH_BYTES));
    }
    return opaque(b + b_stride);
}

INLINE void sum_by_lanes(const gemm_panel *panel, const int64_t *offsets, int rows, int vectors,
                         sum_vec *sums) {
    // With one vector a row, there are too few independent sums to hide the latency of an FMA. The
    // odd steps then go to a second set of sums.
    sum_vec odd_sums[AG_TILE_ROWS];
    const char *a_rows[AG_TILE_ROWS];
    const char *b = panel->b;
    const int64_t *run = panel->a_runs;
    const int64_t stride = panel->b_stride;
    quad a[AG_TILE_ROWS];
    EACH (r, rows) {
        odd_sums[r] = as_sum_vec(vec_splat(0));
        a_rows[r] = panel->a + offsets[r];
    }
    do {
        // All rows share this one offset. It is opaque, or each row would get a pointer to advance.
        int64_t k = *run;
        int64_t quads_left = panel->quads;
        while (quads_left) {
            EACH (r, rows) a[r] = quad_load(a_rows[r] + k);
            EACH (lane, QUAD_ELEMENTS) {
                sum_vec *target = vectors == 1 && lane % 2 ? odd_sums : sums;
                b = gemm_step(target, rows, vectors, a, lane, b, stride);
            }
            quads_left--;
            k = opaque_offset(k + QUAD_BYTES);
        }
        int64_t singles_left = panel->singles;
        while (singles_left) {
            EACH (r, rows) a[r] = quad_load_one(a_rows[r] + k);
            b = gemm_step(sums, rows, vectors, a, 0, b, stride);
            singles_left--;
            k = opaque_offset(k + ELEMENT_BYTES);
        }
        run++;
    } while (run != panel->a_runs_end);
    if (vectors == 1) {
        EACH (r, rows) sums[r] += odd_sums[r];
    }
}
