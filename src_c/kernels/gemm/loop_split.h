// The GEMM's inner loop for float16, with the names that gemm/loop_lanes.h defines.
//
// Each term is rounded to the precision of the sum so far, so a long float16 sum loses its later
// terms. This loop splits it into parts of at most AG_HALF_PART terms. Each part is summed from
// zero, and then added to the total of those before it, which waits on the stack.
//
// Needs: sums/f16.h.
#pragma once

#ifndef PROVIDES_F16_SUMS
#error "include kernels/sums/f16.h first"
#endif
#ifdef PROVIDES_GEMM_LOOP
#error "a target has one inner loop"
#endif
#define PROVIDES_GEMM_LOOP

#include "kernels/gemm/sum_by_lanes.h"

// A call sums at most AG_HALF_DEPTH_BLOCK terms, and its parts are on average over half full.
enum { MAX_PARTS = 2 * AG_HALF_DEPTH_BLOCK / AG_HALF_PART };

_Static_assert(AG_HALF_PART / 2 % QUAD_ELEMENTS == 0, "even a short part is whole quads");

// Either a few whole runs of A, or a stretch of one long run.
typedef struct gemm_part {
    const int64_t *a_runs, *a_runs_end;
    int64_t a_offset;  // from the start of each run
    int64_t b_row;     // the first that it uses
    int64_t quads, singles;
} gemm_part;

typedef struct gemm_loop_state {
    gemm_part parts[MAX_PARTS];
} gemm_loop_state;

// Lists the parts of the sum, and returns the end of the list.
INLINE const gemm_part *list_parts(const ag_gemm_args *args, gemm_part parts[MAX_PARTS]) {
    AG_ASSERT(args->runs * args->depth <= AG_HALF_DEPTH_BLOCK / (args->short_parts ? 2 : 1));
    if (!args->depth) {  // one part of no terms
        parts[0] = (gemm_part){.a_runs = args->a_runs, .a_runs_end = args->a_runs + 1};
        return parts + 1;
    }
    const int64_t max_terms = args->short_parts ? AG_HALF_PART / 2 : AG_HALF_PART;
    const int64_t depth = args->depth;
    const int64_t parts_in_run = (depth + max_terms - 1) / max_terms;
    // A long run is shared evenly among its parts, in whole quads.
    const int64_t length =
        ((depth + parts_in_run - 1) / parts_in_run + QUAD_ELEMENTS - 1) & -QUAD_ELEMENTS;
    const int64_t runs_in_part = parts_in_run == 1 ? max_terms / depth : 1;
    gemm_part *part = parts;
    for (int64_t run = 0; run < args->runs; run += runs_in_part) {
        int64_t end = run + runs_in_part < args->runs ? run + runs_in_part : args->runs;
        for (int64_t k = 0; k < depth; k += length) {
            int64_t terms = depth - k < length ? depth - k : length;
            AG_ASSERT(part < parts + MAX_PARTS);
            *part = (gemm_part){
                .a_runs = args->a_runs + run,
                .a_runs_end = args->a_runs + end,
                .a_offset = k * ELEMENT_BYTES,
                .b_row = run * depth + k,
                .quads = terms / QUAD_ELEMENTS,
                .singles = terms % QUAD_ELEMENTS,
            };
            part++;
        }
    }
    return part;
}

INLINE void prepare_gemm_loop(gemm_loop_state *state, gemm_panel *panel, const ag_gemm_args *args) {
    panel->parts = state->parts;
    panel->parts_end = list_parts(args, state->parts);
}

INLINE void gemm_loop(const gemm_panel *panel, const int64_t *offsets, int rows, int vectors,
                      sum_vec *sums) {
    sum_vec earlier_parts[AG_TILE_ROWS * PANEL_VECTORS];
    const gemm_part *part = panel->parts;
    for (;;) {
        const gemm_panel narrowed = {
            .a = panel->a + part->a_offset,
            .b = panel->b + part->b_row * panel->b_stride,
            .a_runs = part->a_runs,
            .a_runs_end = part->a_runs_end,
            .b_stride = panel->b_stride,
            .quads = part->quads,
            .singles = part->singles,
        };
        sum_by_lanes(&narrowed, offsets, rows, vectors, sums);
        // Opaque, so that the total stays in memory and does not compete for registers.
        sum_vec *total = (sum_vec *)opaque(earlier_parts);
        if (part != panel->parts) {
            EACH (i, rows * vectors) sums[i] += vec_load(total + i);
        }
        part++;
        if (part == panel->parts_end) return;
        EACH (i, rows * vectors) vec_store(total + i, sums[i]);
        EACH (r, rows) {
            const sum_vec *zeros = (const sum_vec *)opaque(zero_sums);
            EACH (v, vectors) sums[r * vectors + v] = vec_load(zeros + v);
        }
        // Without a statement here, Clang applies the last EACH's request to unroll to this loop.
        __asm__ volatile("");
    }
}
