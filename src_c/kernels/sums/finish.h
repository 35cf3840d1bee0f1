// The epilogue alone, for integer sums that wait in memory: see ag_kernels.finish_sums.
//
// Needs: sums/i32.h.
#pragma once

#ifndef PROVIDES_I32_SUMS
#error "include kernels/sums/i32.h first"
#endif

#include "kernels/gemm/panel.h"

// Ends a tile, whose first sum is that of `row` and `column`.
INLINE void finish_tile(const ag_gemm_args *args, const epilogue_state *epilogue,
                        const int32_t *held, int64_t row, int64_t column, tile_shape shape) {
    sum_vec sums[AG_TILE_ROWS * PANEL_VECTORS];
    EACH (r, shape.rows) {
        sum_vec *row_sums = sums + r * shape.vectors;
        const int32_t *from = held + (row + r) * PANEL + column;
        EACH (v, shape.vectors) row_sums[v] = as_sum_vec(vec_load(from + v * LANES));
        add_sums(row_sums, shape.vectors, args->epilogue.bias + column * ELEMENT_BYTES);
    }
    apply_epilogue(sums, shape, (const epilogue_state *)opaque(epilogue), args->c, 0,
                   args->c_rows + row, column);
}

static void finish_sums(const ag_gemm_args *given, const int32_t *held) {
    const ag_gemm_args args = *given;  // a copy, so that the stores cannot alias it
    AG_ASSERT(args.columns <= PANEL && args.epilogue.bias);
    const epilogue_state epilogue = epilogue_state_of(&args.epilogue);
    const tile_shape whole = {.rows = 4, .vectors = PANEL_VECTORS, .last_lanes = LANES};
    int64_t row = 0;
    for (; args.columns == PANEL && row + whole.rows <= args.rows; row += whole.rows) {
        finish_tile(&args, &epilogue, held, row, 0, whole);
    }
    for (; row < args.rows; row++) {
        for (int64_t column = 0; column < args.columns; column += LANES) {
            const int lanes = args.columns - column < LANES ? (int)(args.columns - column) : LANES;
            finish_tile(&args, &epilogue, held, row, column,
                        (tile_shape){.rows = 1, .vectors = 1, .last_lanes = lanes});
        }
    }
}
