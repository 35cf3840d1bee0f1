// Makes the integer depthwise kernel's input, in which an element is a byte from each of four rows.
#pragma once

#include "kernels/vectors.h"

INLINE void interleave_at(char *to, const char *const rows[4], int64_t at) {
    store_interleaved(to, (const char *[]){rows[0] + at, rows[1] + at, rows[2] + at, rows[3] + at});
}

// Through buffers, where whole vectors would pass the end of either array.
OUTLINE void interleave_last(char *to, const char *const rows[4], int64_t at, int64_t bytes) {
    char last[4][VECTOR_BYTES] = {{0}};
    vec words[4];
    EACH (row, 4) __builtin_memcpy(last[row], rows[row] + at, (size_t)bytes);
    store_interleaved((char *)words, (const char *[]){last[0], last[1], last[2], last[3]});
    __builtin_memcpy(to, words, (size_t)((bytes + LANES - 1) / LANES * VECTOR_BYTES));
}

static void interleave(char *to, const char *const given[4], ag_loop pixels, int64_t channels) {
    const char *const rows[] = {given[0], given[1], given[2], given[3]};
    if (pixels.from_stride == channels && pixels.to_stride == 4 * channels) {
        channels *= pixels.count, pixels.count = 1;
    }
    const int64_t whole = channels & -VECTOR_BYTES;
    for (int64_t at = 0; pixels.count--; at += pixels.from_stride, to += pixels.to_stride) {
        for (int64_t done = 0; done < whole; done += VECTOR_BYTES) {
            interleave_at(to + 4 * done, rows, at + done);
        }
        if (whole == channels) continue;
        // A whole vector's excess lands on the pixels that follow, if there are enough of them.
        channels *(pixels.count + 1) >= whole + VECTOR_BYTES
            ? interleave_at(to + 4 * whole, rows, at + whole)
            : interleave_last(to + 4 * whole, given, at + whole, channels - whole);
    }
}
