// A float16 sum is made in short parts, as each term is rounded to the precision of the sum so far.
#pragma once

// Parts are more than half full.
enum { MOST_PARTS = 2 * AG_HALF_DEPTH_BLOCK / AG_HALF_PART };

typedef struct gemm_part {
    const int64_t *a_taps, *a_taps_end;
    int64_t a, b_row, quads, singles;
} gemm_part;

// A part is a few whole runs, or a piece of one. Returns the end of the list.
INLINE const gemm_part *cut_parts(const ag_gemm_args *args, gemm_part *part) {
    const int64_t most = args->short_parts ? AG_HALF_PART / 2 : AG_HALF_PART;
    const int64_t depth = args->depth, pieces = (depth + most - 1) / most;
    const int64_t length = ((depth + pieces - 1) / pieces + QUAD_TERMS - 1) & -QUAD_TERMS;
    const int64_t together = pieces == 1 ? most / depth : 1;
    for (int64_t tap = 0; tap < args->taps; tap += together) {
        int64_t end = tap + together < args->taps ? tap + together : args->taps;
        for (int64_t k = 0; k < depth; k += length) {
            int64_t terms = depth - k < length ? depth - k : length;
            *part++ = (gemm_part){args->a_taps + tap, args->a_taps + end, k * ELEMENT,
                                  tap * depth + k,    terms / QUAD_TERMS, terms % QUAD_TERMS};
        }
    }
    return part;
}

INLINE void gemm_sum_parts(const gemm_panel *panel, const int64_t *offsets, int rows, int vectors,
                           word *sums) {
    word so_far[AG_TILE_ROWS * PANEL_VECTORS];
    for (const gemm_part *part = panel->parts;;) {
        gemm_sum(&(gemm_panel){panel->a + part->a, panel->b + part->b_row * panel->b_stride,
                               .a_taps = part->a_taps, .a_taps_end = part->a_taps_end,
                               .b_stride = panel->b_stride, .quads = part->quads,
                               .singles = part->singles},
                 offsets, rows, vectors, sums);
        word *held = (word *)opaque(so_far);
        if (part != panel->parts) {
            EACH (i, rows * vectors) sums[i] += vec_load(held + i);
        }
        if (++part == panel->parts_end) return;
        EACH (i, rows * vectors) vec_store(held + i, sums[i]);
        EACH (r, rows) {
            const word *zero = (const word *)opaque(zeros);
            EACH (v, vectors) sums[r * vectors + v] = vec_load(zero + v);
        }
        __asm__ volatile("");  // or Clang takes the last request to unroll for the outer loop's
    }
}
