// The maximum of bytes along one axis. Compilers turn these loops of fixed length into vectors.
#pragma once

#include "kernels/vectors.h"

INLINE void max_of_bytes(const ag_reduce_args *args, bool is_signed, int count, const char *from,
                         char *to) {
    int8_t most[64];
    __builtin_memcpy(most, from, (size_t)count);
    for (int64_t left = args->taps - 1; left; left--) {
        const int8_t *next = (const int8_t *)(from += args->tap_stride);
        PRAGMA(GCC unroll 4)
        for (int i = 0; i < count; i++) {
            uint8_t a = (uint8_t)most[i], b = (uint8_t)next[i];
            most[i] = is_signed ? (most[i] > next[i] ? most[i] : next[i]) : (int8_t)(a > b ? a : b);
        }
    }
    __builtin_memcpy(to, most, (size_t)count);
}

INLINE void max_of_pixels(const ag_reduce_args *args, bool is_signed) {
    for (int64_t pixel = 0; pixel < args->pixels.count; pixel++) {
        const char *from = args->from + pixel * args->pixels.from_stride;
        char *to = args->to + pixel * args->pixels.to_stride;
        int64_t done = 0;
        for (; done + 64 <= args->channels; done += 64) {
            max_of_bytes(args, is_signed, 64, from + done, to + done);
        }
        for (; done + 16 <= args->channels; done += 16) {
            max_of_bytes(args, is_signed, 16, from + done, to + done);
        }
        if (done == args->channels) continue;
        if (done) {
            max_of_bytes(args, is_signed, 16, from + args->channels - 16, to + args->channels - 16);
        }
        for (int64_t i = 0; !done && i < args->channels; i++) {
            max_of_bytes(args, is_signed, 1, from + i, to + i);
        }
    }
}

static void reduce_bytes(const ag_reduce_args *given, bool is_signed) {
    ag_reduce_args args = *given;
    if (args.pixels.from_stride == args.channels && args.pixels.to_stride == args.channels) {
        args.channels *= args.pixels.count, args.pixels.count = args.pixels.count > 0;
    }
    is_signed ? max_of_pixels(&args, true) : max_of_pixels(&args, false);
}
