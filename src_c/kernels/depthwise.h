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

INLINE void depthwise_strip(const ag_depthwise_args *args, depthwise_shape shape, int taps,
                            unsigned inside, intptr_t in, const char *weights, vec *sums) {
    int64_t step = args->step * args->pixel_stride;
    for (int64_t row = args->rows; row > 0; row--) {
        vec tap[AG_STRIP_TAPS][DEPTHWISE_VECTORS];
        EACH (t, taps) {
            EACH (v, shape.vectors) {
                tap[t][v] = vec_load(weights + t * args->tap_stride + v * VECTOR_BYTES);
            }
        }
        intptr_t pixel = in;
        UNROLL
        for (int i = 0; i < PIXELS + taps - 1; i++, pixel += step) {
            pixel = (intptr_t)opaque((const char *)pixel);
            if (shape.edge && __builtin_expect(!(inside >> i & 1), 0)) continue;
            EACH (v, shape.vectors) {
                vec x = load_lanes((const char *)pixel + v * VECTOR_BYTES, shape.lanes);
                EACH (t, taps) {
                    int sum = (i - t) * shape.vectors + v;
                    if (i >= t && i - t < PIXELS) sums[sum] = vec_fma(sums[sum], x, tap[t][v]);
                }
            }
        }
        in += args->row_stride, weights += args->kernel_row_stride;
    }
}

INLINE void depthwise_tile(const ag_depthwise_args *args, depthwise_shape shape, int64_t first,
                           int pixels, int64_t channel) {
    vec sums[PIXELS * DEPTHWISE_VECTORS];
    EACH (p, PIXELS) {
        const char *bias = opaque(args->epilogue.bias + channel);
        EACH (v, shape.vectors) {
            sums[p * shape.vectors + v] = vec_load(bias + v * VECTOR_BYTES);
        }
    }
    uint64_t panel = (uint64_t)channel / DEPTHWISE_PANEL, lane = channel & (DEPTHWISE_PANEL - 1);
    const char *weights = args->weights + (int64_t)panel * args->panel_stride + lane * 4;
    int64_t left = args->left + first * args->step;
    for (const ag_strip *strip = args->strips; strip < args->strips + args->strip_count; strip++) {
        // An integer, as it may point into the padding, where no array is.
        intptr_t in = (intptr_t)args->in + (left + strip->pixel) * args->pixel_stride + channel * 4;
        WITH_CONSTANT(
            taps, strip->taps, AG_STRIP_TAPS,
            depthwise_strip(args, shape, taps, strip->inside, in, weights + strip->weight, sums));
    }
    int64_t offset = first * args->out_stride + channel * 4;
    if (args->epilogue.addend) {
        EACH (i, PIXELS * shape.vectors) {
            if (shape.edge && i / shape.vectors >= pixels) continue;
            const char *addend = args->epilogue.addend + offset;
            addend += i / shape.vectors * args->out_stride + i % shape.vectors * VECTOR_BYTES;
            sums[i] += load_lanes(addend, shape.lanes);
        }
    }
    clamp_all(sums, PIXELS * shape.vectors, args->epilogue.low, args->epilogue.high);
    char *out = args->out + offset;
    EACH (p, PIXELS) {
        if (shape.edge && p >= pixels) continue;
        if (p) out = (char *)opaque(out + args->out_stride);
        EACH (v, shape.vectors) {
            store_lanes(out + v * VECTOR_BYTES, sums[p * shape.vectors + v], shape.lanes);
        }
    }
}

// Notes which inputs of each strip exist and are needed, and says whether the tile lacks any.
INLINE bool depthwise_mark(const ag_depthwise_args *args, int64_t first, int pixels) {
    bool edge = pixels < PIXELS;
    for (ag_strip *strip = args->strips; strip < args->strips + args->strip_count; strip++) {
        int64_t left = args->left + first * args->step + strip->pixel;
        int low = 0, high = pixels + strip->taps - 1;
        for (; low < high && left + low * args->step < 0; low++) edge = true;
        for (; low < high && left + (high - 1) * args->step >= args->width; high--) edge = true;
        strip->inside = (1u << high) - (1u << low);
    }
    return edge;
}

INLINE void depthwise_panels(const ag_depthwise_args *args, bool edge, int64_t first, int pixels) {
    depthwise_shape shape = {DEPTHWISE_VECTORS, LANES, edge};
    for (int64_t channel = 0; channel + DEPTHWISE_PANEL <= args->channels;
         channel += DEPTHWISE_PANEL) {
        depthwise_tile(args, shape, first, pixels, channel);
    }
}

static void depthwise(const ag_depthwise_args *given) {
    const ag_depthwise_args copy = *given, *args = &copy;  // which no store can alias
    int64_t whole = args->channels / DEPTHWISE_PANEL * DEPTHWISE_PANEL;
    for (int64_t first = 0; first < args->pixels; first += PIXELS) {
        int pixels = args->pixels - first < PIXELS ? (int)(args->pixels - first) : PIXELS;
        depthwise_mark(args, first, pixels) ? depthwise_panels(args, true, first, pixels)
                                            : depthwise_panels(args, false, first, pixels);
        for (int64_t channel = whole; channel < args->channels; channel += LANES) {
            int lanes = args->channels - channel < LANES ? (int)(args->channels - channel) : LANES;
            depthwise_tile(args, (depthwise_shape){1, lanes, true}, first, pixels, channel);
        }
    }
}
