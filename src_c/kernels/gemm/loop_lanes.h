// The GEMM's usual inner loop, which adds all the terms of a sum in one go.
//
// This header also defines the "inner loop" component: the other gemm/loop_*.h give the same names.
//
// Needs: sums.
#pragma once

#ifdef PROVIDES_GEMM_LOOP
#error "a target has one inner loop"
#endif
#define PROVIDES_GEMM_LOOP

#include "kernels/gemm/sum_by_lanes.h"

// Memory that the loop may use for the length of one call of the GEMM. This one needs none, but C
// has no empty struct.
typedef struct gemm_loop_state {
    char unused;
} gemm_loop_state;

// Runs once in each call of the GEMM, before any tile.
INLINE void prepare_gemm_loop(gemm_loop_state *state, gemm_panel *panel, const ag_gemm_args *args) {
    (void)state;
    (void)panel;
    (void)args;
}

// Adds every product to a tile of sums, whose rows all start out equal. Row r of the tile reads A
// from panel->a + offsets[r] on.
INLINE void gemm_loop(const gemm_panel *panel, const int64_t *offsets, int rows, int vectors,
                      sum_vec *sums) {
    sum_by_lanes(panel, offsets, rows, vectors, sums);
}
