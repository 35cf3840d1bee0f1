// Integer depthwise convolution on ARMv8.0. Its multiplies work lane by lane, so interleaving rows
// would gain nothing: bytes are read where they lie, and two taps share a 16-bit sum.
#pragma once

#include "kernels/vectors.h"

enum { TAP_PIXELS = 4, TAP_VECTORS = AG_TAP_CHANNELS / LANES };

INLINE void add_taps(word *sums, int pixels, int taps, const char *const *in, int64_t offset,
                     int64_t step, const char *weights, int64_t tap_stride) {
    int8x16_t factors[2];
    const char *from[2];
    EACH (t, taps) {
        factors[t] = vld1q_s8((const int8_t *)weights + t * tap_stride), from[t] = in[t] + offset;
    }
    EACH (p, pixels) {
        int8x16_t x = vld1q_s8((const int8_t *)from[0] + p * step);
        int16x8_t products[] = {vmull_s8(vget_low_s8(x), vget_low_s8(factors[0])),
                                vmull_high_s8(x, factors[0])};
        if (taps == 2) {
            x = vld1q_s8((const int8_t *)from[1] + p * step);
            products[0] = vmlal_s8(products[0], vget_low_s8(x), vget_low_s8(factors[1]));
            products[1] = vmlal_high_s8(products[1], x, factors[1]);
        }
        EACH (half, 2) {
            word *sum = sums + p * TAP_VECTORS + 2 * half;
            sum[0] = (word)vaddw_s16((int32x4_t)sum[0], vget_low_s16(products[half]));
            sum[1] = (word)vaddw_high_s16((int32x4_t)sum[1], products[half]);
        }
    }
}

INLINE void taps_tile(const ag_tap_args *args, const ending *end, int pixels, int64_t offset,
                      int64_t channel, char *out, const int64_t *offsets) {
    word sums[TAP_PIXELS * TAP_VECTORS];
    const char *bias = args->epilogue.bias + channel * 4, *weights = args->weights + channel;
    EACH (p, pixels) {
        bias = opaque(bias);
        EACH (v, TAP_VECTORS) {
            sums[p * TAP_VECTORS + v] = word_of(vec_load(bias + v * VECTOR_BYTES));
        }
    }
    const char *const *in = args->in, *const *last = in + args->taps - 1;
    for (; in < last; in += 2, weights += 2 * args->tap_stride) {
        add_taps(sums, pixels, 2, in, offset + channel, args->step, weights, args->tap_stride);
    }
    if (in == last) add_taps(sums, pixels, 1, in, offset + channel, args->step, weights, 0);
    end_tile(sums, (tile_shape){pixels, TAP_VECTORS, LANES, false}, (const ending *)opaque(end),
             out, 0, offsets, channel);
}

// The last tile may overlap the one before.
INLINE void taps_channels(const ag_tap_args *args, const ending *end, int pixels, int64_t offset,
                          char *out, const int64_t *offsets) {
    const int64_t last = args->channels < AG_TAP_CHANNELS ? 0 : args->channels - AG_TAP_CHANNELS;
    for (int64_t channel = 0; channel < args->channels; channel += AG_TAP_CHANNELS) {
        taps_tile(args, end, pixels, offset, channel < last ? channel : last, out, offsets);
    }
}

static void depthwise_taps(const ag_tap_args *given) {
    const ag_tap_args args = *given;  // which no store can alias
    const ending end = ending_of(&args.epilogue);
    const bool narrow = args.channels < AG_TAP_CHANNELS;
    word spare[TAP_PIXELS][TAP_VECTORS];
    int64_t offsets[TAP_PIXELS];
    EACH (p, TAP_PIXELS) offsets[p] = p * (narrow ? (int64_t)sizeof *spare : args.out_stride);
    for (int64_t first = 0; first < args.pixels; first += TAP_PIXELS) {
        int count = args.pixels - first < TAP_PIXELS ? (int)(args.pixels - first) : TAP_PIXELS;
        char *out = args.out + first * args.out_stride;
        WITH_CONSTANT(pixels, count, TAP_PIXELS,
                      taps_channels(&args, &end, pixels, first * args.step,
                                    narrow ? (char *)spare : out, offsets));
        for (int p = 0; narrow && p < count; p++) {
            __builtin_memcpy(out + p * args.out_stride, spare[p],
                             (size_t)args.channels * (end.multipliers ? 1 : 4));
        }
    }
}
