// The GEMM's inner loop on ARMv8.6's SMMLA, with the names that gemm/loop_lanes.h defines.
//
// SMMLA is a small matrix product, with twice the multiplies of SDOT. One operand holds eight bytes
// of each of two rows of A, and the other eight bytes of each of two columns of B. It adds the four
// dot products to a vector that holds a 2x2 block of sums. The rest of the GEMM has four columns of
// one row in a vector, so the sums are rearranged before and after the loop:
//
//     rows                          blocks
//     [r0c0 r0c1 r0c2 r0c3]   <->   [r0c0 r0c1 r1c0 r1c1]
//     [r1c0 r1c1 r1c2 r1c3]         [r0c2 r0c3 r1c2 r1c3]
//
// Needs: simd/neon.h, sums/i32.h, and a target that enables i8mm.
#pragma once

#if !defined(PROVIDES_NEON) || !defined(PROVIDES_I32_SUMS)
#error "include simd/dot_bytes.h and kernels/sums/i32.h first"
#endif
#ifdef PROVIDES_GEMM_LOOP
#error "a target has one inner loop"
#endif
#define PROVIDES_GEMM_LOOP

#include "kernels/gemm/panel.h"

// The bytes of a row or a column that one step takes, which are two elements.
enum { SMMLA_K_INTERLEAVE = 8 };

_Static_assert(AG_TILE_ROWS % 2 == 0, "rows are taken in pairs");

typedef struct gemm_loop_state {
    char unused;
} gemm_loop_state;

INLINE void prepare_gemm_loop(gemm_loop_state *state, gemm_panel *panel, const ag_gemm_args *args) {
    (void)state;
    (void)panel;
    // B must be packed, and no step may be cut in two.
    AG_ASSERT(!args->b_stride);
    AG_ASSERT(args->depth % 2 == 0 && args->b_first % 2 == 0);
}

// Two lanes of `a`, then the same two of `b`: lanes 0 and 1, or with `upper`, lanes 2 and 3.
INLINE int32x4_t zip_lane_pairs(int32x4_t a, int32x4_t b, int upper) {
    return (int32x4_t)(upper ? vzip2q_s64((int64x2_t)a, (int64x2_t)b)
                             : vzip1q_s64((int64x2_t)a, (int64x2_t)b));
}

INLINE void gemm_loop(const gemm_panel *panel, const int64_t *offsets, int rows, int vectors,
                      sum_vec *sums) {
    const int row_pairs = (rows + 1) / 2;
    int32x4_t blocks[AG_TILE_ROWS / 2][2 * PANEL_VECTORS];
    int32x4_t a[AG_TILE_ROWS / 2];
    const char *a_rows[AG_TILE_ROWS];
    const char *b = panel->b;
    const int64_t *run = panel->a_runs;
    // If the number of rows is odd, the last one pairs with itself.
    EACH (r, 2 * row_pairs) a_rows[r] = panel->a + offsets[r < rows ? r : rows - 1];
    EACH (p, row_pairs) {
        EACH (j, 2 * vectors) {
            // All rows start from the same bias, so the first of a pair serves for both.
            int32x4_t bias = (int32x4_t)sums[2 * p * vectors + j / 2];
            blocks[p][j] = zip_lane_pairs(bias, bias, j % 2);
        }
    }
    do {
        int64_t k = *run;
        for (int64_t left = 2 * panel->quads + panel->singles / 2; left; left--) {
            EACH (p, row_pairs) {
                const int8_t *first = (const int8_t *)a_rows[2 * p];
                const int8_t *second = (const int8_t *)a_rows[2 * p + 1];
                a[p] = (int32x4_t)vcombine_s8(vld1_s8(first + k), vld1_s8(second + k));
            }
            EACH (j, 2 * vectors) {
                int8x16_t weights = vld1q_s8((const int8_t *)b + j * VECTOR_BYTES);
                EACH (p, row_pairs)
                    blocks[p][j] = vmmlaq_s32(blocks[p][j], (int8x16_t)a[p], weights);
            }
            b = opaque(b + 2 * vectors * VECTOR_BYTES);
            k = opaque_offset(k + SMMLA_K_INTERLEAVE);
        }
        run++;
    } while (run != panel->a_runs_end);
    EACH (r, rows) {
        EACH (v, vectors) {
            sums[r * vectors + v] =
                (sum_vec)zip_lane_pairs(blocks[r / 2][2 * v], blocks[r / 2][2 * v + 1], r % 2);
        }
    }
}
