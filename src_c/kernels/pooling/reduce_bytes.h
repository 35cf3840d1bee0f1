// The maximum of bytes along one axis. The vocabulary has no lanes of bytes, so this is plain C:
// compilers vectorize its loops, whose lengths are constants.
//
// Needs: a vector vocabulary.
#pragma once

#include "kernels/vectors.h"

// The channels that are taken at a time, while so many remain.
enum { LONG_BYTE_STEP = 64, SHORT_BYTE_STEP = 16 };

INLINE void max_of_bytes(const ag_reduce_args *args, bool is_signed, int count, const char *from,
                         char *to) {
    int8_t maxima[LONG_BYTE_STEP];
    __builtin_memcpy(maxima, from, (size_t)count);
    for (int64_t left = args->taps - 1; left; left--) {
        from += args->tap_stride;
        const int8_t *next = (const int8_t *)from;
        PRAGMA(GCC unroll 4)
        for (int i = 0; i < count; i++) {
            uint8_t a = (uint8_t)maxima[i];
            uint8_t b = (uint8_t)next[i];
            maxima[i] =
                is_signed ? (maxima[i] > next[i] ? maxima[i] : next[i]) : (int8_t)(a > b ? a : b);
        }
    }
    __builtin_memcpy(to, maxima, (size_t)count);
}

INLINE void max_of_pixels(const ag_reduce_args *args, bool is_signed) {
    for (int64_t pixel = 0; pixel < args->pixels.count; pixel++) {
        const char *from = args->from + pixel * args->pixels.from_stride;
        char *to = args->to + pixel * args->pixels.to_stride;
        int64_t done = 0;
        for (; done + LONG_BYTE_STEP <= args->channels; done += LONG_BYTE_STEP) {
            max_of_bytes(args, is_signed, LONG_BYTE_STEP, from + done, to + done);
        }
        for (; done + SHORT_BYTE_STEP <= args->channels; done += SHORT_BYTE_STEP) {
            max_of_bytes(args, is_signed, SHORT_BYTE_STEP, from + done, to + done);
        }
        if (done == args->channels) continue;
        if (done) {
            // One more step that ends at the last channel, and overlaps the step before it.
            max_of_bytes(args, is_signed, SHORT_BYTE_STEP, from + args->channels - SHORT_BYTE_STEP,
                         to + args->channels - SHORT_BYTE_STEP);
        } else {
            for (int64_t i = 0; i < args->channels; i++) {
                max_of_bytes(args, is_signed, 1, from + i, to + i);
            }
        }
    }
}

static void reduce_bytes(const ag_reduce_args *given, bool is_signed) {
    AG_ASSERT(given->reduction == AG_MAXIMUM && given->taps >= 1 && !given->resume);
    ag_reduce_args args = *given;
    // Pixels with no gaps between them on either side are as good as one long pixel.
    if (args.pixels.from_stride == args.channels && args.pixels.to_stride == args.channels) {
        args.channels *= args.pixels.count;
        args.pixels.count = args.pixels.count > 0;
    }
    if (is_signed) {
        max_of_pixels(&args, true);
    } else {
        max_of_pixels(&args, false);
    }
}
