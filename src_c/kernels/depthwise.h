// Depthwise convolution: vectors run along channels, and a tile is eight pixels of one row.
//
// Any kernel row, at any stride, comes cut into strips whose taps are as far apart as the outputs.
// A strip is then a sliding sum: its weights stay in registers and each input is loaded once.
#pragma once

#include "kernels/vectors.h"

enum {
    PIXELS = AG_DEPTHWISE_PIXELS,
    DEPTHWISE_VECTORS = REGISTERS / 16,
    DEPTHWISE_PANEL = DEPTHWISE_VECTORS * LANES,
};

// The constants that tell one variant of the tile from another.
typedef struct depthwise_shape {
    int vectors, lanes;
    bool edge;  // some inputs are padding, or some outputs are past the end
} depthwise_shape;

// What the tiles of one run of pixels share. As in the GEMM, it is read where it is needed.
typedef struct depthwise_run {
    const ag_strip *strips, *strips_end;
    int64_t rows, row_stride, step, tap_stride, kernel_row_stride;
    const char *bias;
    char *out;
    ending end;
    intptr_t ahead;  // the same pixels in the first row that the next output row adds
    int64_t fresh_rows, pixels_ahead;
    int64_t shift, offsets[PIXELS];  // to the first output pixel, and from there to each
} depthwise_run;

INLINE void depthwise_strip(const depthwise_run *run, depthwise_shape shape, int taps,
                            int64_t inside, intptr_t in, const char *weights, word *sums) {
    const int64_t step = run->step, tap_stride = run->tap_stride;
    int64_t rows = run->rows;
    do {
        word tap[AG_STRIP_TAPS][DEPTHWISE_VECTORS], x[DEPTHWISE_VECTORS];
        const char *weight = weights;
        EACH (t, taps) {
            if (t) weight = opaque(weight + tap_stride);
            EACH (v, shape.vectors) tap[t][v] = word_of(vec_load(weight + v * VECTOR_BYTES));
        }
        intptr_t pixel = in;
        if (shape.edge) inside = opaque_offset(inside);
        EACH (i, PIXELS + taps - 1) {
            if (i) pixel = (intptr_t)opaque_offset(pixel + step);
            if (shape.edge && __builtin_expect(!(inside & 1 << i), 0)) continue;
            EACH (v, shape.vectors) {
                x[v] = word_of(load_lanes((const char *)pixel + v * VECTOR_BYTES,
                                          WHOLE_WORDS ? LANES : shape.lanes));
            }
            EACH (t, taps) {
                if (i < t || i - t >= PIXELS) continue;
                word *sum = sums + (i - t) * shape.vectors;
                EACH (v, shape.vectors) sum[v] = word_fma(sum[v], x[v], tap[t][v]);
            }
        }
        in += run->row_stride, weights += run->kernel_row_stride;
    } while (--rows);
}

// Tiles stride through memory in a way that hardware prefetchers do not follow, so each asks for as
// many bytes as it reads, in the order in which they lie.
INLINE void depthwise_prefetch(const depthwise_run *run, int vectors, int64_t offset) {
    for (int64_t row = 0; row < run->fresh_rows; row++) {
        intptr_t line = run->ahead + (intptr_t)(row * run->row_stride + offset * run->pixels_ahead);
        for (int64_t left = run->pixels_ahead; left > 0;
             left -= PIXELS, line += PIXELS * vectors * VECTOR_BYTES) {
            EACH (i, (PIXELS * vectors * VECTOR_BYTES + 63) / 64) {
                __builtin_prefetch((const char *)(line + 64 * i), 0, 2);
            }
        }
    }
}

INLINE void depthwise_tile(const depthwise_run *run, depthwise_shape shape, int64_t offset,
                           const char *weights) {
    word sums[PIXELS * DEPTHWISE_VECTORS];
    if (!WHOLE_WORDS && __builtin_expect(run->fresh_rows != 0, 0)) {
        depthwise_prefetch(run, shape.vectors, offset);
    }
    const char *bias = run->bias + offset;
#ifdef HAS_HALF_LANES
    if (run->end.late_bias) bias = (const char *)zeros;
#endif
    EACH (p, PIXELS) {
        bias = opaque(bias);
        EACH (v, shape.vectors) {
            sums[p * shape.vectors + v] = word_of(vec_load(bias + v * VECTOR_BYTES));
        }
    }
    for (const ag_strip *strip = run->strips; strip != run->strips_end; strip++) {
        run = (const depthwise_run *)opaque(run);
        WITH_CONSTANT(taps, strip->taps, AG_STRIP_TAPS,
                      depthwise_strip(run, shape, taps, strip->inside, strip->in + (intptr_t)offset,
                                      weights + strip->weight, sums));
    }
    tile_shape tile = {PIXELS, shape.vectors, shape.lanes, shape.edge};
    end_tile(sums, tile, &run->end, run->out, run->shift, run->offsets,
             (int64_t)((uint64_t)offset / ELEMENT));
}

INLINE void depthwise_panels(const depthwise_run *run, bool edge, int64_t end, const char *weights,
                             int64_t panel_stride) {
    for (int64_t offset = 0; offset < end;
         offset += DEPTHWISE_PANEL * ELEMENT, weights += panel_stride) {
        depthwise_tile((const depthwise_run *)opaque(run),
                       (depthwise_shape){DEPTHWISE_VECTORS, LANES, edge}, offset, weights);
    }
}

OUTLINE void depthwise_inner(const depthwise_run *run, int64_t end, const char *weights,
                             int64_t panel_stride) {
    depthwise_panels(run, false, end, weights, panel_stride);
}

OUTLINE void depthwise_edge(const depthwise_run *run, int64_t end, const char *weights,
                            int64_t panel_stride) {
    depthwise_panels(run, true, end, weights, panel_stride);
}

OUTLINE void depthwise_rest(const depthwise_run *run, int64_t offset, const char *weights,
                            int lanes) {
    depthwise_tile(run, (depthwise_shape){1, lanes, true}, offset, weights);
}

// Notes where each strip's inputs are, and which exist. Says whether the tile lacks any.
INLINE bool depthwise_locate(const ag_depthwise_args *args, int64_t first, int pixels) {
    bool edge = pixels < PIXELS;
    for (ag_strip *strip = args->strips; strip < args->strips + args->strip_count; strip++) {
        int64_t left = args->left + first * args->step + strip->pixel;
        int low = 0, high = pixels + strip->taps - 1;
        for (; low < high && left + low * args->step < 0; low++) edge = true;
        for (; low < high && left + (high - 1) * args->step >= args->width; high--) edge = true;
        strip->inside = (1u << high) - (1u << low);
        strip->in = (intptr_t)args->in + (intptr_t)(left * args->pixel_stride);
    }
    return edge;
}

static void depthwise(const ag_depthwise_args *restrict args) {
    depthwise_run run = {args->strips,
                         args->strips + (args->rows ? args->strip_count : 0),
                         args->rows,
                         args->row_stride,
                         args->step * args->pixel_stride,
                         args->tap_stride,
                         args->kernel_row_stride,
                         args->epilogue.bias,
                         args->out,
                         .end = ending_of(&args->epilogue),
                         .fresh_rows = args->fresh_rows,
                         .pixels_ahead = PIXELS * args->step};
#ifdef HAS_HALF_LANES
    int64_t terms = args->panel_stride / (DEPTHWISE_PANEL * ELEMENT);
    if (terms > MOST_TERMS_ON_BIAS) run.end.late_bias = run.bias;
#endif
    int64_t panels = args->channels / DEPTHWISE_PANEL, whole = panels * DEPTHWISE_PANEL;
    for (int64_t first = 0; first < args->pixels; first += PIXELS) {
        int pixels = args->pixels - first < PIXELS ? (int)(args->pixels - first) : PIXELS;
        if (first == 0 || pixels < PIXELS) {
            EACH (p, PIXELS) run.offsets[p] = (p < pixels ? p : pixels - 1) * args->out_stride;
        }
        run.shift = first * args->out_stride;
        bool edge = depthwise_locate(args, first, pixels);
        run.ahead =
            (intptr_t)args->in + (intptr_t)(args->rows * args->row_stride +
                                            args->left * args->pixel_stride + first * run.step);
        (edge ? depthwise_edge : depthwise_inner)(&run, whole * ELEMENT, args->weights,
                                                  args->panel_stride);
        for (int64_t channel = whole; channel < args->channels; channel += LANES) {
            int lanes = args->channels - channel < LANES ? (int)(args->channels - channel) : LANES;
            depthwise_rest(
                &run, channel * ELEMENT,
                args->weights + panels * args->panel_stride + (channel - whole) * ELEMENT, lanes);
        }
    }
}
