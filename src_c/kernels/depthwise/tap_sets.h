// Depthwise convolution by tap sets: see ag_depthwise_args. Vectors run along the channels, and a
// tile is eight output pixels of one row.
//
// The driver cuts each window row into tap sets, whose taps are as far apart as the outputs. At
// stride 1 a row of three taps is one set. At stride 2 it is two: taps 0 and 2, and tap 1. Within a
// set, output p reads inputs p, p + 1, p + 2 and so on, whatever the stride and the dilation. So
// the set's weights stay in registers, and each input is loaded once for all the outputs it feeds.
//
// Needs: sums that have sum_fma.
#pragma once

#if !defined(PROVIDES_SUMS) || !defined(PROVIDES_SUM_FMA)
#error "include kernels/sums/f32.h, f16.h, or i32.h on a vocabulary with ivec_dot, first"
#endif

#include "kernels/sums/tile.h"

enum {
    PIXELS = AG_DEPTHWISE_PIXELS,
    // Each vector of channels takes 14 registers: eight sums, five weights and an input.
    DEPTHWISE_VECTORS = REGISTERS / 16,
    DEPTHWISE_PANEL = DEPTHWISE_VECTORS * LANES,
};

_Static_assert((PIXELS + AG_MAX_SET_TAPS + 1) * DEPTHWISE_VECTORS <= REGISTERS,
               "a tile, its weights and an input fit the registers");
_Static_assert(PIXELS + AG_MAX_SET_TAPS - 1 < 32, "ag_tap_set.inside has a bit for each input");
_Static_assert((int)DEPTHWISE_VECTORS <= MAX_TILE_VECTORS, "the epilogues hold one row of a tile");

// What tells one compiled variant of the tile from another.
typedef struct depthwise_shape {
    int vectors, lanes;
    bool edge;  // some inputs are padding, or some outputs are past the end of the row
} depthwise_shape;

// What all the tiles of the same eight pixels share. As in the GEMM, they read it through an opaque
// pointer where they need it, so that it takes no registers.
typedef struct depthwise_state {
    const ag_tap_set *tap_sets, *tap_sets_end;
    int64_t rows, row_stride;
    int64_t step;  // the bytes between consecutive inputs of a tap set
    int64_t tap_stride, window_row_stride;
    const char *bias;
    char *out;
    epilogue_state epilogue;
    intptr_t
        prefetch_from;  // the tile's first input column, in the row after the last that it reads
    int64_t prefetch_rows, prefetch_pixels;
    int64_t shift;            // from `out` to the tile's first pixel
    int64_t offsets[PIXELS];  // from there to each of its pixels
} depthwise_state;

// Adds the products of one tap set, in every window row. Bit i of `inside` is set if input i
// is not padding.
INLINE void add_tap_set(const depthwise_state *state, depthwise_shape shape, int taps,
                        int64_t inside, intptr_t in, const char *weights, sum_vec *sums) {
    const int64_t step = state->step;
    const int64_t tap_stride = state->tap_stride;
    int64_t rows = state->rows;
    do {
        sum_vec tap[AG_MAX_SET_TAPS][DEPTHWISE_VECTORS];
        sum_vec x[DEPTHWISE_VECTORS];
        const char *weight = weights;
        EACH (t, taps) {
            if (t) weight = opaque(weight + tap_stride);
            EACH (v, shape.vectors) tap[t][v] = as_sum_vec(vec_load(weight + v * VECTOR_BYTES));
        }
        intptr_t pixel = in;
        // Opaque, or the compiler would extract each bit into a register before the loop.
        if (shape.edge) inside = opaque_offset(inside);
        EACH (i, PIXELS + taps - 1) {
            if (i) pixel = (intptr_t)opaque_offset(pixel + step);
            if (shape.edge && __builtin_expect(!(inside & 1 << i), 0)) continue;
            EACH (v, shape.vectors) {
                x[v] = as_sum_vec(load_lanes((const char *)pixel + v * VECTOR_BYTES,
                                             INPUTS_ARE_PADDED ? LANES : shape.lanes));
            }
            // Input i is under tap t of output i - t.
            EACH (t, taps) {
                if (i < t || i - t >= PIXELS) continue;
                sum_vec *sum = sums + (i - t) * shape.vectors;
                EACH (v, shape.vectors) sum[v] = sum_fma(sum[v], x[v], tap[t][v]);
            }
        }
        in += state->row_stride;
        weights += state->window_row_stride;
        rows--;
    } while (rows);
}

// Prefetches the input rows that the next row of outputs will add. A tile reads a few channels of
// many pixels, a pattern that hardware prefetchers do not follow. So each tile asks for as many
// bytes of a new row as it reads of an old one, but consecutive ones: between them, the tiles of
// all channels cover the same pixels in the order of memory.
INLINE void depthwise_prefetch(const depthwise_state *state, int vectors, int64_t offset) {
    for (int64_t row = 0; row < state->prefetch_rows; row++) {
        intptr_t line = state->prefetch_from +
                        (intptr_t)(row * state->row_stride + offset * state->prefetch_pixels);
        for (int64_t left = state->prefetch_pixels; left > 0; left -= PIXELS) {
            EACH (i, (PIXELS * vectors * VECTOR_BYTES + 63) / 64) {
                __builtin_prefetch((const char *)(line + 64 * i), 0, 2);
            }
            line += PIXELS * vectors * VECTOR_BYTES;
        }
    }
}

// Computes the tile whose channels start `offset` bytes into an input pixel.
INLINE void depthwise_tile(const depthwise_state *state, depthwise_shape shape, int64_t offset,
                           const char *weights) {
    sum_vec sums[PIXELS * DEPTHWISE_VECTORS];
    // Padded inputs have just been written to scratch, so they are in cache already.
    if (!INPUTS_ARE_PADDED && __builtin_expect(state->prefetch_rows != 0, 0)) {
        depthwise_prefetch(state, shape.vectors, offset);
    }
    const char *initial = initial_sums(&state->epilogue, state->bias + offset);
    EACH (p, PIXELS) {
        initial = opaque(initial);
        EACH (v, shape.vectors) {
            sums[p * shape.vectors + v] = as_sum_vec(vec_load(initial + v * VECTOR_BYTES));
        }
    }
    for (const ag_tap_set *set = state->tap_sets; set != state->tap_sets_end; set++) {
        state = (const depthwise_state *)opaque(state);
        WITH_CONSTANT(taps, set->taps, AG_MAX_SET_TAPS,
                      add_tap_set(state, shape, taps, set->inside, set->in + (intptr_t)offset,
                                  weights + set->weight, sums));
    }
    tile_shape tile = {
        .rows = PIXELS,
        .vectors = shape.vectors,
        .last_lanes = shape.lanes,
        .last_row_first = shape.edge,
    };
    apply_epilogue(sums, tile, &state->epilogue, state->out, state->shift, state->offsets,
                   (int64_t)((uint64_t)offset / ELEMENT_BYTES));
}

// Computes a tile for each whole panel of channels, which end `end` bytes into an input pixel.
INLINE void depthwise_panels(const depthwise_state *state, bool edge, int64_t end,
                             const char *weights, int64_t panel_stride) {
    const depthwise_shape shape = {.vectors = DEPTHWISE_VECTORS, .lanes = LANES, .edge = edge};
    for (int64_t offset = 0; offset < end; offset += DEPTHWISE_PANEL * ELEMENT_BYTES) {
        depthwise_tile((const depthwise_state *)opaque(state), shape, offset, weights);
        weights += panel_stride;
    }
}

OUTLINE void depthwise_inner(const depthwise_state *state, int64_t end, const char *weights,
                             int64_t panel_stride) {
    depthwise_panels(state, false, end, weights, panel_stride);
}

OUTLINE void depthwise_edge(const depthwise_state *state, int64_t end, const char *weights,
                            int64_t panel_stride) {
    depthwise_panels(state, true, end, weights, panel_stride);
}

// Computes up to one vector of the channels that follow the last whole panel.
OUTLINE void depthwise_rest(const depthwise_state *state, int64_t offset, const char *weights,
                            int lanes) {
    depthwise_tile(state, (depthwise_shape){.vectors = 1, .lanes = lanes, .edge = true}, offset,
                   weights);
}

// Notes in each tap set where its inputs are for the outputs from `first` on, and which of them
// exist. Returns whether this is an edge tile.
INLINE bool locate_tap_sets(const ag_depthwise_args *args, int64_t first, int pixels) {
    bool edge = pixels < PIXELS;
    for (ag_tap_set *set = args->tap_sets; set < args->tap_sets + args->tap_set_count; set++) {
        AG_ASSERT(set->taps >= 1 && set->taps <= AG_MAX_SET_TAPS);
        int64_t left = args->left + first * args->step + set->pixel;
        // Narrow the inputs [low, high) to those that are not padding.
        int low = 0;
        int high = pixels + set->taps - 1;
        for (; low < high && left + low * args->step < 0; low++) edge = true;
        for (; low < high && left + (high - 1) * args->step >= args->width; high--) edge = true;
        set->inside = (1u << high) - (1u << low);
        set->in = (intptr_t)args->in + (intptr_t)(left * args->pixel_stride);
    }
    return edge;
}

static void depthwise(const ag_depthwise_args *restrict args) {
    AG_ASSERT(args->epilogue.bias);
    AG_ASSERT(args->rows >= 0 && args->tap_set_count >= 0);
    depthwise_state state = {
        .tap_sets = args->tap_sets,
        // If every window row is on padding, there is nothing to add to the bias.
        .tap_sets_end = args->tap_sets + (args->rows ? args->tap_set_count : 0),
        .rows = args->rows,
        .row_stride = args->row_stride,
        .step = args->step * args->pixel_stride,
        .tap_stride = args->tap_stride,
        .window_row_stride = args->window_row_stride,
        .bias = args->epilogue.bias,
        .out = args->out,
        .epilogue = epilogue_state_of(&args->epilogue),
        .prefetch_rows = args->fresh_rows,
        .prefetch_pixels = PIXELS * args->step,
    };
    int64_t window_taps = args->panel_stride / (DEPTHWISE_PANEL * ELEMENT_BYTES);
    place_bias(&state.epilogue, state.bias, window_taps);

    int64_t panels = args->channels / DEPTHWISE_PANEL;
    int64_t whole = panels * DEPTHWISE_PANEL;
    for (int64_t first = 0; first < args->pixels; first += PIXELS) {
        int pixels = args->pixels - first < PIXELS ? (int)(args->pixels - first) : PIXELS;
        if (first == 0 || pixels < PIXELS) {
            // Pixels past the end of the row point at the last one: see tile_shape.last_row_first.
            EACH (p, PIXELS) state.offsets[p] = (p < pixels ? p : pixels - 1) * args->out_stride;
        }
        state.shift = first * args->out_stride;
        bool edge = locate_tap_sets(args, first, pixels);
        state.prefetch_from =
            (intptr_t)args->in + (intptr_t)(args->rows * args->row_stride +
                                            args->left * args->pixel_stride + first * state.step);
        if (edge) {
            depthwise_edge(&state, whole * ELEMENT_BYTES, args->weights, args->panel_stride);
        } else {
            depthwise_inner(&state, whole * ELEMENT_BYTES, args->weights, args->panel_stride);
        }
        for (int64_t channel = whole; channel < args->channels; channel += LANES) {
            int lanes = args->channels - channel < LANES ? (int)(args->channels - channel) : LANES;
            const char *weights =
                args->weights + panels * args->panel_stride + (channel - whole) * ELEMENT_BYTES;
            depthwise_rest(&state, channel * ELEMENT_BYTES, weights, lanes);
        }
    }
}
