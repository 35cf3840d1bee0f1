// Makes the input of the integer depthwise kernel: see ag_kernels.interleave.
//
// A dot product instruction sums the four bytes of a lane, but adjacent bytes of an image belong to
// different channels, which a depthwise convolution must keep apart. So each channel's bytes from
// four rows are put side by side. One element then meets four taps of a window column.
//
// Needs: a vocabulary of bytes that has store_interleaved.
#pragma once

#ifndef PROVIDES_BYTE_DOT
#error "include a vocabulary of bytes first, such as simd/dot_bytes.h"
#endif

#include "kernels/f32_vectors.h"

// Reads one vector from each row, `at` bytes in, and writes four. Flipping the top bit of each byte
// turns uint8 into int8 and back, with the range shifted by 128.
INLINE void interleave_at(char *to, const char *const rows[4], int64_t at, bool flips) {
    ivec bytes[4];
    EACH (row, 4) {
        __builtin_memcpy(&bytes[row], rows[row] + at, VECTOR_BYTES);
        if (flips) bytes[row] ^= (int32_t)0x80808080;
    }
    store_interleaved(to, bytes);
}

// The same for fewer `bytes` than a vector, through buffers, so as not to pass the end of an array.
OUTLINE void interleave_last(char *to, const char *const rows[4], int64_t at, int64_t bytes,
                             bool flips) {
    char last[4][VECTOR_BYTES] = {{0}};
    vec elements[4];
    EACH (row, 4) __builtin_memcpy(last[row], rows[row] + at, (size_t)bytes);
    interleave_at((char *)elements, (const char *[]){last[0], last[1], last[2], last[3]}, 0, flips);
    __builtin_memcpy(to, elements, (size_t)((bytes + LANES - 1) / LANES * VECTOR_BYTES));
}

INLINE void interleave_pixels(char *to, const char *const given[4], ag_loop pixels,
                              int64_t channels, bool flips) {
    const char *const rows[] = {given[0], given[1], given[2], given[3]};
    const int64_t whole = channels & -VECTOR_BYTES;
    int64_t at = 0;
    for (int64_t left = pixels.count; left; left--) {
        for (int64_t done = 0; done < whole; done += VECTOR_BYTES) {
            interleave_at(to + 4 * done, rows, at + done, flips);
        }
        if (whole != channels) {
            // A whole vector is quicker than the few channels that remain. It reads and writes into
            // the pixels that follow, which are written later. So there must be enough of them.
            bool has_room = left * channels >= whole + VECTOR_BYTES;
            if (has_room) {
                interleave_at(to + 4 * whole, rows, at + whole, flips);
            } else {
                interleave_last(to + 4 * whole, given, at + whole, channels - whole, flips);
            }
        }
        at += pixels.from_stride;
        to += pixels.to_stride;
    }
}

static void interleave(char *to, const char *const rows[4], ag_loop pixels, int64_t channels,
                       bool flips) {
    AG_ASSERT(pixels.count >= 0);
    AG_ASSERT(pixels.count <= 1 || pixels.to_stride >= 4 * channels);
    // Pixels with no gaps between them on either side are as good as one long pixel.
    if (pixels.from_stride == channels && pixels.to_stride == 4 * channels) {
        channels *= pixels.count;
        pixels.count = 1;
    }
    if (flips) {
        interleave_pixels(to, rows, pixels, channels, true);
    } else {
        interleave_pixels(to, rows, pixels, channels, false);
    }
}
