// The vector vocabulary, with one lane. This header is also its definition: every instruction set
// gives the same names, and `+`, `-` and `*` work on its `vec`.
#pragma once

#include <math.h>
#include <stdint.h>
#include <string.h>

#include "simd/compiler.h"

enum { LANES = 1, REGISTERS = 16 };
typedef float vec;

INLINE vec vec_splat(float x) { return x; }
INLINE vec vec_zero(void) { return vec_splat(0); }  // the start of a sum
INLINE vec vec_load(const void *from) { return *(const float *)from; }
INLINE void vec_store(void *to, vec x) { *(float *)to = x; }
// Touch only the first `count` lanes, at least one. The others load as zero.
INLINE vec vec_load_first(const void *from, int count) { return (void)count, vec_load(from); }
INLINE void vec_store_first(void *to, vec x, int count) { (void)count, vec_store(to, x); }

INLINE vec vec_fma(vec sum, vec a, vec b) { return sum + a * b; }
INLINE vec vec_reciprocal(vec x) { return 1 / x; }
INLINE vec vec_sqrt(vec x) { return sqrtf(x); }
INLINE vec vec_distance(vec a, vec b) { return fabsf(a - b); }
// NaN in either gives NaN.
INLINE vec vec_max(vec a, vec b) { return a > b || a != a ? a : b; }
// NaN in `x` gives NaN; the bound is never NaN.
INLINE vec vec_at_least(vec x, vec low) { return low > x ? low : x; }
INLINE vec vec_at_most(vec x, vec high) { return high < x ? high : x; }
// Moves the lowest bits of each lane into its exponent.
INLINE vec vec_bits_to_exponent(vec x) {
    uint32_t bits;
    memcpy(&bits, &x, sizeof bits);
    bits <<= 23;
    memcpy(&x, &bits, sizeof x);
    return x;
}

// The sum of the lanes, and four such sums side by side.
INLINE float vec_sum(vec x) { return x; }
INLINE floats4 vec_sum4(const vec x[4]) { return (floats4){x[0], x[1], x[2], x[3]}; }
INLINE void vec_transpose(vec rows[LANES]) { (void)rows; }

#include "simd/quad_in_memory.h"
