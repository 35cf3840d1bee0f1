// The GEMM's sum on ARMv8.6's SMMLA, which multiplies two rows of eight bytes by two such columns.
// While it runs, a vector holds a 2x2 block of sums.
#pragma once

#define GEMM_ORDER AG_BY_EIGHTS

INLINE int32x4_t halves(int32x4_t a, int32x4_t b, int half) {
    return (int32x4_t)(half ? vzip2q_s64((int64x2_t)a, (int64x2_t)b)
                            : vzip1q_s64((int64x2_t)a, (int64x2_t)b));
}

INLINE void gemm_sum(const gemm_panel *panel, const int64_t *offsets, int rows, int vectors,
                     word *sums) {
    const int pairs = (rows + 1) / 2;
    int32x4_t blocks[AG_TILE_ROWS / 2][2 * PANEL_VECTORS], a[AG_TILE_ROWS / 2];
    const char *a_rows[AG_TILE_ROWS], *b = panel->b;
    const int64_t *tap = panel->a_taps;
    EACH (r, 2 * pairs) a_rows[r] = panel->a + offsets[r < rows ? r : rows - 1];
    EACH (p, pairs) {
        EACH (j, 2 * vectors) {
            int32x4_t bias = (int32x4_t)sums[2 * p * vectors + j / 2];
            blocks[p][j] = halves(bias, bias, j % 2);
        }
    }
    do {
        int64_t k = *tap;
        for (int64_t left = 2 * panel->quads + panel->singles / 2; left; left--) {
            EACH (p, pairs) {
                const int8_t *first = (const int8_t *)a_rows[2 * p],
                             *second = (const int8_t *)a_rows[2 * p + 1];
                a[p] = (int32x4_t)vcombine_s8(vld1_s8(first + k), vld1_s8(second + k));
            }
            EACH (j, 2 * vectors) {
                int8x16_t weights = vld1q_s8((const int8_t *)b + j * VECTOR_BYTES);
                EACH (p, pairs) blocks[p][j] = vmmlaq_s32(blocks[p][j], (int8x16_t)a[p], weights);
            }
            b = opaque(b + 2 * vectors * VECTOR_BYTES), k = opaque_offset(k + 8);
        }
    } while (++tap != panel->a_taps_end);
    EACH (r, rows) {
        EACH (v, vectors) {
            sums[r * vectors + v] =
                (word)halves(blocks[r / 2][2 * v], blocks[r / 2][2 * v + 1], r % 2);
        }
    }
}
