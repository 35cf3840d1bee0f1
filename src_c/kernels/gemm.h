// The register-tiled matrix product. docs/architecture.md draws its operands.
#pragma once

#include "kernels/vectors.h"

// 32 registers hold 6x4 sums, six quads of A and two vectors of B; 16 hold 6x2 sums.
enum { PANEL_VECTORS = REGISTERS / 8, PANEL = PANEL_VECTORS * LANES };

// One panel of B with the columns of the output that it makes.
typedef struct gemm_panel {
    const char *b, *bias, *addend;
    char *c;
    int64_t b_stride;
    int last_lanes;
} gemm_panel;

INLINE void gemm_step(vec *sums, int rows, int vectors, const quad *a, int lane, const char *b) {
    EACH (v, vectors) {
        vec weights = vec_load(b + v * VECTOR_BYTES);
        EACH (r, rows) {
            sums[r * vectors + v] = vec_fma_lane(sums[r * vectors + v], weights, a[r], lane);
        }
    }
}

INLINE void gemm_sum(const ag_gemm_args *args, const gemm_panel *panel, int64_t row, int rows,
                     int vectors, vec *sums) {
    // One vector a row is too few sums to hide an FMA's latency: odd steps get their own.
    vec odd_sums[AG_TILE_ROWS];
    const char *a_rows[AG_TILE_ROWS], *b = panel->b;
    quad a[AG_TILE_ROWS];
    EACH (r, rows) {
        odd_sums[r] = vec_splat(0);
        a_rows[r] = args->a + args->a_rows[row + r];
    }
    for (int64_t tap = 0; tap < args->taps; tap++) {
        int64_t k = args->a_taps[tap], end = k + args->depth * 4;
        for (; k + 16 <= end; k += 16) {
            EACH (r, rows) a[r] = quad_load(a_rows[r] + k);
            UNROLL
            for (int lane = 0; lane < 4; lane++, b += panel->b_stride) {
                gemm_step(vectors == 1 && lane % 2 ? odd_sums : sums, rows, vectors, a, lane, b);
            }
        }
        for (; k < end; k += 4, b += panel->b_stride) {
            EACH (r, rows) a[r] = quad_load_one(a_rows[r] + k);
            gemm_step(sums, rows, vectors, a, 0, b);
        }
    }
    if (vectors == 1) {
        EACH (r, rows) sums[r] += odd_sums[r];
    }
}

INLINE void gemm_tile(const ag_gemm_args *args, const gemm_panel *panel, int64_t row, int rows,
                      int vectors) {
    vec sums[AG_TILE_ROWS * PANEL_VECTORS];
    EACH (r, rows) {
        const char *bias = opaque(panel->bias);
        EACH (v, vectors) {
            sums[r * vectors + v] = vec_load(bias + v * VECTOR_BYTES);
        }
    }
    gemm_sum(args, panel, row, rows, vectors, sums);

    const int64_t *c_rows = args->c_rows + row;
    if (panel->addend) {
        EACH (i, rows * vectors) {
            int v = i % vectors, lanes = v == vectors - 1 ? panel->last_lanes : LANES;
            sums[i] += load_lanes(panel->addend + c_rows[i / vectors] + v * VECTOR_BYTES, lanes);
        }
    }
    clamp_all(sums, rows * vectors, args->epilogue.low, args->epilogue.high);
    if (panel->last_lanes == LANES) {
        EACH (r, rows) {
            char *c = panel->c + c_rows[r];
            EACH (v, vectors) {
                vec_store(c + v * VECTOR_BYTES, sums[r * vectors + v]);
            }
        }
    } else {
        EACH (i, rows * vectors) {
            int v = i % vectors, lanes = v == vectors - 1 ? panel->last_lanes : LANES;
            store_lanes(panel->c + c_rows[i / vectors] + v * VECTOR_BYTES, sums[i], lanes);
        }
    }
}

INLINE void gemm_column(const ag_gemm_args *restrict args, gemm_panel panel, int vectors) {
    int64_t row = 0, left = args->rows;
    // Tiles of one or two rows wait on their loads, so 7 and 8 rows end as 4 + 3 and 4 + 4.
    for (; left >= 9 || left == 6; row += 6, left -= 6) gemm_tile(args, &panel, row, 6, vectors);
    for (; left >= 7 || left == 4; row += 4, left -= 4) gemm_tile(args, &panel, row, 4, vectors);
    switch (left) {
    case 5: gemm_tile(args, &panel, row, 5, vectors); break;
    case 3: gemm_tile(args, &panel, row, 3, vectors); break;
    case 2: gemm_tile(args, &panel, row, 2, vectors); break;
    case 1: gemm_tile(args, &panel, row, 1, vectors); break;
    }
}

static void gemm(const ag_gemm_args *restrict args) {
    for (int64_t column = 0; column < args->columns; column += PANEL) {
        int width = args->columns - column < PANEL ? (int)(args->columns - column) : PANEL;
        int vectors = (width + LANES - 1) / LANES;
        int64_t b_stride = args->b_stride ? args->b_stride : vectors * VECTOR_BYTES;
        gemm_panel panel = {
            .b = args->b + column * 4 * (args->b_stride ? 1 : args->b_depth) +
                 args->b_first * b_stride,
            .b_stride = b_stride,
            .bias = bias_from(&args->epilogue, column),
            .addend = args->epilogue.addend ? args->epilogue.addend + column * 4 : NULL,
            .c = args->c + column * 4,
            .last_lanes = width - (vectors - 1) * LANES,
        };
        WITH_CONSTANT(count, vectors, PANEL_VECTORS, gemm_column(args, panel, count));
    }
}
