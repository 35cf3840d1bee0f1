// The register-tiled matrix product: see ag_gemm_args. docs/architecture.md draws its operands.
//
// `gemm` takes one panel of B at a time, and goes down the rows of A in tiles. A tile of sums
// starts from the bias, gets all its products from the inner loop, and is stored by the epilogue.
//
// The sums take nearly every vector register, so the bias and the bounds are read where they are
// needed, through opaque pointers: if the compiler hoisted them out of the loops, sums would spill.
//
// Needs: sums, an inner loop, and GEMM_ROWS, the rows of a full tile.
#pragma once

#ifndef PROVIDES_GEMM_LOOP
#error "include an inner loop first, such as kernels/gemm/loop_lanes.h"
#endif
#ifndef GEMM_ROWS
#error "define GEMM_ROWS first, as AG_TILE_ROWS unless the inner loop needs the registers"
#endif

#include "kernels/gemm/panel.h"

_Static_assert(GEMM_ROWS <= AG_TILE_ROWS, "the arrays of a tile have AG_TILE_ROWS rows");
_Static_assert(AG_WHOLE_TILES % GEMM_ROWS == 0, "drivers cut rows at multiples of AG_WHOLE_TILES");

// A sum of this many quads takes long enough for prefetched lines of C to arrive.
enum { MIN_QUADS_TO_PREFETCH_C = 32 };

INLINE void start_gemm_tile(const gemm_panel *panel, int rows, int vectors, sum_vec *sums) {
    const char *initial = panel->initial_sums;
    if (initial) {
        EACH (r, rows) {
            // Each row loads its own copy, as copying registers would take the vector pipes.
            initial = opaque(initial);
            EACH (v, vectors) {
                sums[r * vectors + v] = as_sum_vec(vec_load(initial + v * VECTOR_BYTES));
            }
        }
    } else {
        EACH (i, rows * vectors) sums[i] = as_sum_vec(vec_zero());
    }
}

INLINE void prefetch_gemm_tile(const gemm_panel *panel, const int64_t *c_rows, int rows,
                               int vectors) {
    EACH (r, rows) {
        const char *row = panel->c + panel->column * ELEMENT_BYTES + c_rows[r];
        EACH (line, (vectors * VECTOR_BYTES + 63) / 64) __builtin_prefetch(row + 64 * line, 1);
    }
}

INLINE void finish_gemm_tile(const gemm_panel *panel, const int64_t *c_rows, tile_shape shape,
                             sum_vec *sums) {
    apply_epilogue(sums, shape, (const epilogue_state *)opaque(panel->epilogue), panel->c, 0,
                   c_rows, panel->column);
}

// Computes one or more tiles of one shape, each below the last.
INLINE void gemm_tiles(const gemm_panel *given, const int64_t *a_rows, const int64_t *c_rows,
                       int64_t tiles, int rows, int vectors) {
    const gemm_panel panel = *given;  // a copy, so that the stores cannot alias it
    do {
        sum_vec sums[AG_TILE_ROWS * PANEL_VECTORS];
        start_gemm_tile(&panel, rows, vectors, sums);
        if (panel.quads >= MIN_QUADS_TO_PREFETCH_C)
            prefetch_gemm_tile(&panel, c_rows, rows, vectors);
        gemm_loop(&panel, a_rows, rows, vectors, sums);
        // The usual case gets its own copy of the epilogue, in which all stores are whole vectors.
        if (__builtin_expect(panel.last_lanes == LANES, 1)) {
            tile_shape whole = {.rows = rows, .vectors = vectors, .last_lanes = LANES};
            finish_gemm_tile(&panel, c_rows, whole, sums);
        } else {
            tile_shape partial = {.rows = rows, .vectors = vectors, .last_lanes = panel.last_lanes};
            finish_gemm_tile(&panel, c_rows, partial, sums);
        }
        a_rows += rows;
        c_rows += rows;
        tiles--;
    } while (tiles);
}

// Each shape of tile is a function, gemm_1x1 to gemm_6x4, so that it has the registers to itself.
// Shapes that are too large for this target are never called, and compile to nothing.
typedef void gemm_shape(const gemm_panel *panel, const int64_t *a_rows, const int64_t *c_rows,
                        int64_t tiles);

#define GEMM_SHAPE(rows, vectors)                                                       \
    static void gemm_##rows##x##vectors(const gemm_panel *panel, const int64_t *a_rows, \
                                        const int64_t *c_rows, int64_t tiles) {         \
        AG_ASSERT(rows <= GEMM_ROWS && vectors <= PANEL_VECTORS);                       \
        if (rows > GEMM_ROWS || vectors > PANEL_VECTORS) return;                        \
        gemm_tiles(panel, a_rows, c_rows, tiles, rows, vectors);                        \
    }
#define GEMM_SHAPES(rows) \
    GEMM_SHAPE(rows, 1)   \
    GEMM_SHAPE(rows, 2)   \
    GEMM_SHAPE(rows, 3)   \
    GEMM_SHAPE(rows, 4)

GEMM_SHAPES(1)
GEMM_SHAPES(2)
GEMM_SHAPES(3)
GEMM_SHAPES(4)
GEMM_SHAPES(5)
GEMM_SHAPES(6)

// Indexed by [rows - 1][vectors - 1].
static gemm_shape *const gemm_shapes[][MAX_TILE_VECTORS] = {
    {gemm_1x1, gemm_1x2, gemm_1x3, gemm_1x4}, {gemm_2x1, gemm_2x2, gemm_2x3, gemm_2x4},
    {gemm_3x1, gemm_3x2, gemm_3x3, gemm_3x4}, {gemm_4x1, gemm_4x2, gemm_4x3, gemm_4x4},
    {gemm_5x1, gemm_5x2, gemm_5x3, gemm_5x4}, {gemm_6x1, gemm_6x2, gemm_6x3, gemm_6x4},
};
_Static_assert(AG_TILE_ROWS == 6 && MAX_TILE_VECTORS == 4, "gemm_shapes must list every shape");

static void gemm(const ag_gemm_args *restrict args) {
    AG_ASSERT(args->runs >= 1 && args->depth >= 0 && args->rows >= 0);
    AG_ASSERT(args->b_stride || args->b_first + args->runs * args->depth <= args->b_depth);
    AG_ASSERT(args->repeats.count >= 0);

    // The rows are cut into full tiles and a last, shorter one. But a tile of one or two rows
    // spends its time waiting for loads, so 6 + 1 rows are done as 4 + 3, and 6 + 2 as 4 + 4.
    int64_t full_tiles = (int64_t)((uint64_t)args->rows / GEMM_ROWS);
    int64_t last_rows = args->rows - full_tiles * GEMM_ROWS;
    bool has_tile_of_four = GEMM_ROWS == 6 && full_tiles && (last_rows == 1 || last_rows == 2);
    if (has_tile_of_four) {
        full_tiles--;
        last_rows += 2;
    }

    epilogue_state epilogue = epilogue_state_of(&args->epilogue);
    gemm_panel panel = {
        .a_runs = args->a_runs,
        .a_runs_end = args->a_runs + args->runs,
        .quads = (int64_t)((uint64_t)args->depth / QUAD_ELEMENTS),
        .singles = args->depth & (QUAD_ELEMENTS - 1),
        .epilogue = &epilogue,
    };
    gemm_loop_state loop;
    prepare_gemm_loop(&loop, &panel, args);
    place_bias(&epilogue, args->epilogue.bias, args->b_depth);

    for (int64_t column = 0; column < args->columns; column += PANEL) {
        unsigned width =
            args->columns - column < PANEL ? (unsigned)(args->columns - column) : PANEL;
        unsigned vectors = (width + LANES - 1) / LANES;
        panel.b_stride = args->b_stride ? args->b_stride : vectors * VECTOR_BYTES;
        panel.b = args->b + column * ELEMENT_BYTES * (args->b_stride ? 1 : args->b_depth) +
                  args->b_first * panel.b_stride;
        const char *bias =
            args->epilogue.bias ? args->epilogue.bias + column * ELEMENT_BYTES : NULL;
        panel.initial_sums = initial_sums(&epilogue, bias);
        panel.column = column;
        panel.last_lanes = (int)(width - (vectors - 1) * LANES);
        const int64_t last_vector = (int64_t)vectors - 1;
        panel.a = args->a;
        panel.c = args->c;
        for (int64_t repeats_left = args->repeats.count;; repeats_left--) {
            if (args->epilogue.addend) {
                move_addend(&epilogue, args->epilogue.addend + (panel.c - args->c));
            }
            int64_t row = full_tiles * GEMM_ROWS;
            if (full_tiles) {
                gemm_shapes[GEMM_ROWS - 1][last_vector](&panel, args->a_rows, args->c_rows,
                                                        full_tiles);
            }
            if (has_tile_of_four) {
                gemm_shapes[4 - 1][last_vector](&panel, args->a_rows + row, args->c_rows + row, 1);
                row += 4;
            }
            if (last_rows) {
                gemm_shapes[last_rows - 1][last_vector](&panel, args->a_rows + row,
                                                        args->c_rows + row, 1);
            }
            if (!repeats_left) break;
            panel.a += args->repeats.a;
            panel.b += args->repeats.b;
            panel.c += args->repeats.c;
        }
    }
}

// The ag_gemm_kernel that the target's components make.
#define GEMM_KERNEL                           \
    {                                         \
        .run = gemm,                          \
        .element_bytes = ELEMENT_BYTES,       \
        .lanes = LANES,                       \
        .panel = PANEL,                       \
        .depth_block = SUMS_DEPTH_BLOCK,      \
        .adds_bias_last = SUMS_ADD_BIAS_LAST, \
    }
