// What the GEMM's tiles (gemm/tiles.h) hand to its inner loop (one of gemm/loop_*.h).
//
// Needs: sums.
#pragma once

#ifndef PROVIDES_SUMS
#error "include kernels/sums/f32.h, f16.h or i32.h first"
#endif

#include "kernels/sums/tile.h"

// 32 registers hold 6x4 vectors of sums, six quads of A and two vectors of B. 16 hold 6x2 sums.
enum { PANEL_VECTORS = REGISTERS / 8, PANEL = PANEL_VECTORS * LANES };

// A is read in quads: see simd/quad_in_memory.h.
enum { QUAD_BYTES = 16, QUAD_ELEMENTS = QUAD_BYTES / ELEMENT_BYTES };

_Static_assert((int)PANEL <= AG_MAX_PANEL, "drivers size their arrays by AG_MAX_PANEL");
_Static_assert((int)PANEL_VECTORS <= MAX_TILE_VECTORS, "the epilogues hold one row of a tile");

// One panel of B, and the columns of C that it makes.
typedef struct gemm_panel {
    const char *a;
    const char *b;             // the first row of the panel that is used
    const char *initial_sums;  // what each row of sums starts from, or NULL for zeros
    char *c;                   // column 0 of C, not the panel's first
    const int64_t *a_runs, *a_runs_end;
    int64_t b_stride;
    int64_t quads, singles;  // each run of A is so many whole quads, and then so many elements
    int64_t column;          // the panel's first
    int last_lanes;          // the columns in its last vector
    const epilogue_state *epilogue;
    const struct gemm_part *parts, *parts_end;  // only gemm/loop_split.h uses these
} gemm_panel;
