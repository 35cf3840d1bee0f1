// Makes the integer depthwise kernel's input, in which an element is a byte from each of four rows.
#pragma once

#include "kernels/vectors.h"

INLINE void interleave_at(char *to, const char *const rows[4], int64_t at, bool flips) {
    ivec bytes[4];
    EACH (row, 4) {
        __builtin_memcpy(&bytes[row], rows[row] + at, VECTOR_BYTES);
        if (flips) bytes[row] ^= (int32_t)0x80808080;
    }
    store_interleaved(to, bytes);
}

// Through buffers, where whole vectors would pass the end of either array.
OUTLINE void interleave_last(char *to, const char *const rows[4], int64_t at, int64_t bytes,
                             bool flips) {
    char last[4][VECTOR_BYTES] = {{0}};
    vec words[4];
    EACH (row, 4) __builtin_memcpy(last[row], rows[row] + at, (size_t)bytes);
    interleave_at((char *)words, (const char *[]){last[0], last[1], last[2], last[3]}, 0, flips);
    __builtin_memcpy(to, words, (size_t)((bytes + LANES - 1) / LANES * VECTOR_BYTES));
}

INLINE void interleave_pixels(char *to, const char *const given[4], ag_loop pixels,
                              int64_t channels, bool flips) {
    const char *const rows[] = {given[0], given[1], given[2], given[3]};
    const int64_t whole = channels & -VECTOR_BYTES;
    for (int64_t at = 0; pixels.count--; at += pixels.from_stride, to += pixels.to_stride) {
        for (int64_t done = 0; done < whole; done += VECTOR_BYTES) {
            interleave_at(to + 4 * done, rows, at + done, flips);
        }
        if (whole == channels) continue;
        // A whole vector's excess lands on the pixels that follow, if there are enough of them.
        bool has_room = (pixels.count + 1) * channels >= whole + VECTOR_BYTES;
        has_room ? interleave_at(to + 4 * whole, rows, at + whole, flips)
                 : interleave_last(to + 4 * whole, given, at + whole, channels - whole, flips);
    }
}

static void interleave(char *to, const char *const rows[4], ag_loop pixels, int64_t channels,
                       bool flips) {
    if (pixels.from_stride == channels && pixels.to_stride == 4 * channels) {
        channels *= pixels.count, pixels.count = 1;
    }
    flips ? interleave_pixels(to, rows, pixels, channels, true)
          : interleave_pixels(to, rows, pixels, channels, false);
}
