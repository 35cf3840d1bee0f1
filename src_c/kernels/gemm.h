// The register-tiled matrix product. docs/architecture.md draws its operands.
//
// The sums take nearly every vector register, so the bias and the bounds are read where they are
// needed, through opaque pointers: if the compiler hoisted them out of the loops, sums would spill.
#pragma once

#include "kernels/vectors.h"

// 32 registers hold 6x4 sums, six quads of A and two vectors of B; 16 hold 6x2 sums.
enum { PANEL_VECTORS = REGISTERS / 8, PANEL = PANEL_VECTORS * LANES };

enum { QUAD_TERMS = 16 / ELEMENT };
enum { PREFETCHING_QUADS = 32 };  // a sum this long gives the lines of C time to arrive

#ifndef GEMM_ROWS
#define GEMM_ROWS AG_TILE_ROWS
#endif

// One panel of B with the columns of the output that it makes.
typedef struct gemm_panel {
    const char *a, *b, *bias;
    char *c;
    const int64_t *a_taps, *a_taps_end;
    int64_t b_stride, quads, singles, column;
    int last_lanes;
    const ending *end;
    const struct gemm_part *parts, *parts_end;  // of a float16 sum
} gemm_panel;

#ifdef HAS_MATRIX_MULTIPLY
#include "kernels/gemm_smmla.h"
#else
#define GEMM_ORDER BYTE_ORDER_OF_WEIGHTS

INLINE const char *gemm_step(word *sums, int rows, int vectors, const quad *a, int lane,
                             const char *b, int64_t b_stride) {
    EACH (v, vectors) {
        word weights = word_of(vec_load(b + v * VECTOR_BYTES));
        EACH (r, rows) {
            sums[r * vectors + v] = word_fma_lane(sums[r * vectors + v], weights, a[r], lane);
        }
    }
    // The prefetchers of Arm's small cores start too late on a panel that is not yet in L1.
    if (VECTOR_BYTES == 16 && vectors > 2) __builtin_prefetch((const char *)((intptr_t)b + 512));
    return opaque(b + b_stride);
}

INLINE void gemm_sum(const gemm_panel *panel, const int64_t *offsets, int rows, int vectors,
                     word *sums) {
    // One vector a row is too few sums to hide an FMA's latency: odd steps get their own.
    word odd_sums[AG_TILE_ROWS];
    const char *a_rows[AG_TILE_ROWS], *b = panel->b;
    const int64_t *tap = panel->a_taps, stride = panel->b_stride;
    quad a[AG_TILE_ROWS];
    EACH (r, rows) odd_sums[r] = word_of(vec_splat(0)), a_rows[r] = panel->a + offsets[r];
    do {
        int64_t k = *tap;
        for (int64_t left = panel->quads; left; left--, k = opaque_offset(k + 16)) {
            EACH (r, rows) a[r] = quad_load(a_rows[r] + k);
            EACH (lane, QUAD_TERMS) {
                word *target = vectors == 1 && lane % 2 ? odd_sums : sums;
                b = gemm_step(target, rows, vectors, a, lane, b, stride);
            }
        }
        for (int64_t left = panel->singles; left; left--, k = opaque_offset(k + ELEMENT)) {
            EACH (r, rows) a[r] = quad_load_one(a_rows[r] + k);
            b = gemm_step(sums, rows, vectors, a, 0, b, stride);
        }
    } while (++tap != panel->a_taps_end);
    if (vectors == 1) {
        EACH (r, rows) sums[r] += odd_sums[r];
    }
}

#endif

#ifdef HAS_HALF_LANES
#include "kernels/gemm_parts.h"
#define gemm_sum gemm_sum_parts
#endif

INLINE void gemm_end(const gemm_panel *panel, const int64_t *offsets, tile_shape shape,
                     word *sums) {
    end_tile(sums, shape, (const ending *)opaque(panel->end), panel->c, 0, offsets, panel->column);
}

INLINE void gemm_tiles(const gemm_panel *given, const int64_t *a_rows, const int64_t *c_rows,
                       int64_t tiles, int rows, int vectors) {
    const gemm_panel copy = *given, *panel = &copy;
    do {
        word sums[AG_TILE_ROWS * PANEL_VECTORS];
        const char *bias = panel->bias;
        if (bias) {
            EACH (r, rows) {
                bias = opaque(bias);
                EACH (v, vectors) {
                    sums[r * vectors + v] = word_of(vec_load(bias + v * VECTOR_BYTES));
                }
            }
        } else {
            EACH (i, rows * vectors) sums[i] = word_of(vec_zero());
        }
        if (panel->quads >= PREFETCHING_QUADS) {
            EACH (r, rows) {
                const char *row = panel->c + panel->column * ELEMENT + c_rows[r];
                EACH (line, (vectors * VECTOR_BYTES + 63) / 64) {
                    __builtin_prefetch(row + 64 * line, 1);
                }
            }
        }
        gemm_sum(panel, a_rows, rows, vectors, sums);
        __builtin_expect(panel->last_lanes == LANES, 1)
            ? gemm_end(panel, c_rows, (tile_shape){rows, vectors, LANES, false}, sums)
            : gemm_end(panel, c_rows, (tile_shape){rows, vectors, panel->last_lanes, false}, sums);
        a_rows += rows, c_rows += rows;
    } while (--tiles);
}

// A function for each shape of tile, so that each has the registers to itself.
typedef void gemm_shape(const gemm_panel *, const int64_t *, const int64_t *, int64_t);
#define GEMM_SHAPE(rows, vectors)                                                       \
    static void gemm_##rows##x##vectors(const gemm_panel *panel, const int64_t *a_rows, \
                                        const int64_t *c_rows, int64_t tiles) {         \
        if (rows > GEMM_ROWS || vectors > PANEL_VECTORS) return;                        \
        gemm_tiles(panel, a_rows, c_rows, tiles, rows, vectors);                        \
    }
#define GEMM_NAME(rows, vectors) gemm_##rows##x##vectors,
#define GEMM_WIDTHS(F, rows) F(rows, 1) F(rows, 2) F(rows, 3) F(rows, 4)
#define GEMM_SHAPES(F) \
    GEMM_WIDTHS(F, 1)  \
    GEMM_WIDTHS(F, 2) GEMM_WIDTHS(F, 3) GEMM_WIDTHS(F, 4) GEMM_WIDTHS(F, 5) GEMM_WIDTHS(F, 6)
GEMM_SHAPES(GEMM_SHAPE)
static gemm_shape *const gemm_shapes[] = {GEMM_SHAPES(GEMM_NAME)};

static void gemm(const ag_gemm_args *restrict args) {
    // Tiles of one or two rows wait on their loads, so 7 and 8 rows end as 4 + 3 and 4 + 4.
    int64_t whole = (int64_t)((uint64_t)args->rows / GEMM_ROWS);
    int64_t rest = args->rows - whole * GEMM_ROWS;
    bool split = GEMM_ROWS == 6 && whole && (rest == 1 || rest == 2);
    if (split) whole--, rest += 2;
    ending end = ending_of(&args->epilogue);
    gemm_panel panel = {.a_taps = args->a_taps,
                        .a_taps_end = args->a_taps + args->taps,
                        .quads = (int64_t)((uint64_t)args->depth / QUAD_TERMS),
                        .singles = args->depth & (QUAD_TERMS - 1),
                        .end = &end};
#ifdef HAS_HALF_LANES
    gemm_part parts[MOST_PARTS];
    panel.parts = parts, panel.parts_end = cut_parts(args, parts);
    if (args->b_depth > MOST_TERMS_ON_BIAS) end.late_bias = args->epilogue.bias;
#endif
    for (int64_t column = 0; column < args->columns; column += PANEL) {
        unsigned width =
            args->columns - column < PANEL ? (unsigned)(args->columns - column) : PANEL;
        unsigned vectors = (width + LANES - 1) / LANES;
        panel.b_stride = args->b_stride ? args->b_stride : vectors * VECTOR_BYTES;
        panel.b = args->b + column * ELEMENT * (args->b_stride ? 1 : args->b_depth) +
                  args->b_first * panel.b_stride;
        panel.bias = args->epilogue.bias ? args->epilogue.bias + column * ELEMENT : NULL;
#ifdef HAS_HALF_LANES
        if (end.late_bias) panel.bias = (const char *)zeros;
#endif
        panel.column = column;
        panel.last_lanes = (int)(width - (vectors - 1) * LANES);
        gemm_shape *const *by_rows = gemm_shapes + vectors - 1;
        panel.a = args->a, panel.c = args->c;
        for (int64_t left = args->repeats.count;; left--) {
            int64_t row = whole * GEMM_ROWS;
            if (whole) by_rows[(GEMM_ROWS - 1) * 4](&panel, args->a_rows, args->c_rows, whole);
            if (split) by_rows[3 * 4](&panel, args->a_rows + row, args->c_rows + row, 1), row += 4;
            if (rest) by_rows[(rest - 1) * 4](&panel, args->a_rows + row, args->c_rows + row, 1);
            if (!left) break;
            panel.a += args->repeats.a, panel.b += args->repeats.b, panel.c += args->repeats.c;
        }
    }
}
