// Integer depthwise convolution from a list of taps, for ARMv8.0: see ag_tap_args.
//
// ARMv8.0 has no dot product, only multiplies that work lane by lane, so interleaving rows would
// gain nothing. Bytes are read where they lie, 16 channels at a time. As in simd/neon_bytes.h, the
// products of two taps are added in int16 before they are widened.
//
// Needs: simd/neon.h and sums/i32.h.
#pragma once

#if !defined(PROVIDES_NEON) || !defined(PROVIDES_I32_SUMS)
#error "include a NEON vocabulary of bytes and kernels/sums/i32.h first"
#endif

#include "kernels/sums/tile.h"

// The rows and the vectors of a tile of sums.
enum { TAP_PIXELS = 4, TAP_VECTORS = AG_TAP_CHANNELS / LANES };

_Static_assert(AG_TAP_CHANNELS == sizeof(int8x16_t), "one load gives all the channels of a tile");
_Static_assert((int)TAP_PIXELS <= AG_TILE_ROWS && (int)TAP_VECTORS <= MAX_TILE_VECTORS,
               "the epilogue can hold a tile");

// Adds the products of one or two taps.
INLINE void add_taps(sum_vec *sums, int pixels, int taps, const char *const *in, int64_t offset,
                     int64_t step, const char *weights, int64_t tap_stride) {
    int8x16_t factors[2];
    const char *from[2];
    EACH (t, taps) {
        factors[t] = vld1q_s8((const int8_t *)weights + t * tap_stride);
        from[t] = in[t] + offset;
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
        EACH (i, 2) {
            sum_vec *sum = sums + p * TAP_VECTORS + 2 * i;
            sum[0] = (sum_vec)vaddw_s16((int32x4_t)sum[0], vget_low_s16(products[i]));
            sum[1] = (sum_vec)vaddw_high_s16((int32x4_t)sum[1], products[i]);
        }
    }
}

INLINE void taps_tile(const ag_tap_args *args, const epilogue_state *epilogue, int pixels,
                      int64_t offset, int64_t channel, char *out, const int64_t *offsets) {
    sum_vec sums[TAP_PIXELS * TAP_VECTORS];
    const char *bias = args->epilogue.bias + channel * ELEMENT_BYTES;
    const char *weights = args->weights + channel;
    EACH (p, pixels) {
        bias = opaque(bias);
        EACH (v, TAP_VECTORS) {
            sums[p * TAP_VECTORS + v] = as_sum_vec(vec_load(bias + v * VECTOR_BYTES));
        }
    }
    const char *const *in = args->in;
    const char *const *last = in + args->taps - 1;
    while (in < last) {
        add_taps(sums, pixels, 2, in, offset + channel, args->step, weights, args->tap_stride);
        in += 2;
        weights += 2 * args->tap_stride;
    }
    if (in == last) add_taps(sums, pixels, 1, in, offset + channel, args->step, weights, 0);
    const tile_shape shape = {.rows = pixels, .vectors = TAP_VECTORS, .last_lanes = LANES};
    apply_epilogue(sums, shape, (const epilogue_state *)opaque(epilogue), out, 0, offsets, channel);
}

// Computes all channels of a few pixels. Every tile is 16 channels wide, so the last one is moved
// back to end at the last channel, and computes some of the results before it again.
INLINE void taps_channels(const ag_tap_args *args, const epilogue_state *epilogue, int pixels,
                          int64_t offset, char *out, const int64_t *offsets) {
    const int64_t last = args->channels < AG_TAP_CHANNELS ? 0 : args->channels - AG_TAP_CHANNELS;
    for (int64_t channel = 0; channel < args->channels; channel += AG_TAP_CHANNELS) {
        taps_tile(args, epilogue, pixels, offset, channel < last ? channel : last, out, offsets);
    }
}

static void depthwise_taps(const ag_tap_args *given) {
    AG_ASSERT(given->taps >= 1 && given->epilogue.bias);
    const ag_tap_args args = *given;  // a copy, so that the stores cannot alias it
    const epilogue_state epilogue = epilogue_state_of(&args.epilogue);
    // With fewer channels than a tile has, it is stored to `spare`, and the real ones copied out.
    const bool narrow = args.channels < AG_TAP_CHANNELS;
    sum_vec spare[TAP_PIXELS][TAP_VECTORS];
    int64_t offsets[TAP_PIXELS];
    EACH (p, TAP_PIXELS) offsets[p] = p * (narrow ? (int64_t)sizeof *spare : args.out_stride);
    for (int64_t first = 0; first < args.pixels; first += TAP_PIXELS) {
        int count = args.pixels - first < TAP_PIXELS ? (int)(args.pixels - first) : TAP_PIXELS;
        char *out = args.out + first * args.out_stride;
        WITH_CONSTANT(pixels, count, TAP_PIXELS,
                      taps_channels(&args, &epilogue, pixels, first * args.step,
                                    narrow ? (char *)spare : out, offsets));
        for (int p = 0; narrow && p < count; p++) {
            __builtin_memcpy(out + p * args.out_stride, spare[p],
                             (size_t)args.channels * (epilogue.multipliers ? 1 : sizeof(int32_t)));
        }
    }
}
