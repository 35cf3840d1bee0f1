// The vector vocabulary, with one lane. This header is also its definition: every instruction set
// gives the same names, and `+`, `-` and `*` work on its `vec`.
#pragma once

#include <math.h>
#include <stdint.h>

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

// The same bits as 32-bit integers, on which C's operators work too, and back.
typedef int32_t ivec;

INLINE ivec vec_bits(vec x) {
    return (union {
               vec real;
               ivec bits;
           }){x}
        .bits;
}
INLINE vec vec_of_bits(ivec x) {
    return (union {
               ivec bits;
               vec real;
           }){x}
        .real;
}
// Moves the lowest bits of each lane into its exponent.
INLINE vec vec_bits_to_exponent(vec x) { return vec_of_bits((ivec)((uint32_t)vec_bits(x) << 23)); }

// The sum of the lanes, and four such sums side by side.
INLINE float vec_sum(vec x) { return x; }
INLINE floats4 vec_sum4(const vec x[4]) { return (floats4){x[0], x[1], x[2], x[3]}; }
INLINE void vec_transpose(vec rows[LANES]) { (void)rows; }

// Conversions touch `count` elements in memory. Halves round to nearest even.
INLINE vec vec_load_halves(const void *from, int count) {
    uint32_t half = ((void)count, *(const uint16_t *)from), bits = (half & 0x7FFF) << 13;
    // Multiplying moves the exponent's bias, and normalises what was subnormal.
    float size = bits >= 0x7C00 << 13 ? vec_of_bits((ivec)(bits | 0x7F800000))
                                      : vec_of_bits((ivec)bits) * 0x1p112f;
    return half & 0x8000 ? -size : size;
}

INLINE void vec_store_halves(void *to, vec x, int count) {
    (void)count;
    uint32_t bits = (uint32_t)vec_bits(fabsf(x)), half;
    if (bits >= 0x47800000) {  // 2^16, infinity and NaN
        half = bits > 0x7F800000 ? 0x7E00 : 0x7C00;
    } else if (bits < 0x38800000) {  // below 2^-14, the unit is that of 0.5's last bit
        half = (uint32_t)(vec_bits(fabsf(x) + 0.5f) - vec_bits(0.5f));
    } else {
        half = (bits - (112u << 23) + 0xFFF + (bits >> 13 & 1)) >> 13;
    }
    // Raises the flags that a conversion in hardware does: see runtime/range_flags.h.
    if (half == 0x7C00 || half < 0x400) {
        volatile float beyond_range = x * (half == 0x7C00 ? 0x1p127f : 0x1.000002p-126f);
        (void)beyond_range;
    }
    *(uint16_t *)to = (uint16_t)(half | ((uint32_t)vec_bits(x) >> 16 & 0x8000));
}

INLINE vec vec_of_integers(ivec x) { return (float)x; }
INLINE ivec ivec_load_bytes(const void *from, int count) {
    return (void)count, *(const uint8_t *)from;
}
// Stores the low byte of each lane plus `offset`, for up to four vectors; `count` is of the last.
INLINE void ivec_store_bytes(void *to, const ivec *x, int vectors, int count, int offset) {
    (void)count;
    EACH (v, vectors) ((uint8_t *)to)[v] = (uint8_t)(x[v] + offset);
}

#include "simd/quad_in_memory.h"
