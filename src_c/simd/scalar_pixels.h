// The vocabulary of the kernels for frames in plain C, with one lane.
//
// This header is also its definition. It adds to simd/scalar.h a vector of int16, `svec`, with one
// pixel in each lane. C's arithmetic operators work on it, lane by lane.
#pragma once

#include <stdbool.h>

#include "simd/scalar.h"

#define PROVIDES_PIXELS

// The lanes of an svec, and how many vectors of floats have as many.
enum { PIXELS = 1, PIXEL_VECTORS = 1 };
// For svec_pick: so many adjacent lanes share a window of so many bytes.
enum { WINDOW_LANES = 1, WINDOW_BYTES = 8 };
typedef int16_t svec;

INLINE svec svec_splat(int16_t x) { return x; }
INLINE svec svec_load(const int16_t *from) { return *from; }
INLINE void svec_store(int16_t *to, svec x) { *to = x; }

INLINE svec svec_min(svec a, svec b) { return a < b ? a : b; }
INLINE svec svec_max(svec a, svec b) { return a > b ? a : b; }
INLINE svec svec_add_saturated(svec a, svec b) {
    const int sum = a + b;
    return (svec)(sum > INT16_MAX ? INT16_MAX : sum < INT16_MIN ? INT16_MIN : sum);
}
// x * fraction / 2^15, rounded half up. They must not both be -2^15.
INLINE svec svec_scale(svec x, svec fraction) { return (svec)((x * fraction + 0x4000) >> 15); }
// (a + b) / 2, rounded half up. Neither may be negative.
INLINE svec svec_mean(svec a, svec b) { return (svec)((a + b + 1) >> 1); }
INLINE svec svec_over_64(svec x) { return svec_scale(x, 512); }
// Each lane of `mask` is 0 or -1.
INLINE svec svec_select(svec mask, svec if_set, svec if_clear) { return mask ? if_set : if_clear; }

// Lane i of bytes[k] becomes the unsigned byte from[offsets[i] + k], or 64 times that. All eight
// may be read, but those that go unused cost no instructions.
INLINE void svec_gather(svec bytes[8], const char *from, const uint32_t *offsets, bool times_64) {
    EACH (k, 8) bytes[k] = (svec)((uint8_t)from[*offsets + (uint32_t)k] * (times_64 ? 64 : 1));
}

// The same, but quicker, for offsets that rise slowly. Each window starts at the offset of its
// first lane, and all of it may be read. Lane i of bytes[k] becomes byte places[i] + k of its
// window, or any byte if that is beyond it.
INLINE void svec_pick(svec bytes[8], const char *from, const uint32_t *offsets, svec places) {
    AG_ASSERT(places == 0);
    svec_gather(bytes, from, offsets, false);
}

// Reads 2 * PIXELS adjacent pixels of 1 to 4 bytes. Lane i of sums[k] becomes the sum of the
// unsigned bytes k of pixels 2i and 2i + 1. A few bytes after the pixels may be read.
INLINE void svec_add_pairs(svec sums[4], const char *from, int pixel_bytes) {
    EACH (k, pixel_bytes) sums[k] = (svec)((uint8_t)from[k] + (uint8_t)from[pixel_bytes + k]);
}

// These two convert values from 0 to 2^15 - 1. The second rounds to nearest.
INLINE void svec_to_floats(vec floats[PIXEL_VECTORS], svec x) { floats[0] = x; }
INLINE svec svec_of_floats(const vec floats[PIXEL_VECTORS]) { return (svec)(floats[0] + 0.5f); }

// Stores three vectors interleaved: a[0], b[0], c[0], a[1] and so on.
INLINE void vec_store_triples(float *to, vec a, vec b, vec c) {
    to[0] = a;
    to[1] = b;
    to[2] = c;
}
