// The float32 vector vocabulary in plain C, with one lane.
//
// The "vocabulary" is the set of types and functions in which the kernels are written. This header
// is also its definition: the header of every other instruction set gives the same names with the
// same meanings, and C's arithmetic operators work on its `vec` and `ivec`, lane by lane.
#pragma once

#include <math.h>
#include <stdint.h>

#include "simd/compiler.h"

// Kernels test these macros, and stop with an #error if their target has not included a vocabulary.
#define PROVIDES_VECTORS      // the subset that simd/neon_f16.h has too
#define PROVIDES_F32_VECTORS  // everything in this header

// The elements in a vector, and the vector registers (16 or 32), from which tiles get their sizes.
enum { LANES = 1, REGISTERS = 16 };
typedef float vec;

INLINE vec vec_splat(float x) { return x; }
// Zeros that are to be the start of a sum. For any other use, write vec_splat(0).
INLINE vec vec_zero(void) { return vec_splat(0); }
// Addresses need only be aligned for one element.
INLINE vec vec_load(const void *from) { return *(const float *)from; }
INLINE void vec_store(void *to, vec x) { *(float *)to = x; }

// These two touch only the first `count` lanes in memory, 1 to LANES. The other lanes load as zero.
INLINE vec vec_load_first(const void *from, int count) {
    (void)count;
    return vec_load(from);
}
INLINE void vec_store_first(void *to, vec x, int count) {
    (void)count;
    vec_store(to, x);
}

// Rounds once where the instruction set has a fused multiply-add.
INLINE vec vec_fma(vec sum, vec a, vec b) { return sum + a * b; }
INLINE vec vec_reciprocal(vec x) { return 1 / x; }
// Within 2e-7 of its size. The divisor must lie between 2^-125 and 2^125.
INLINE vec vec_quotient(vec x, vec divisor) { return x / divisor; }
INLINE vec vec_sqrt(vec x) { return sqrtf(x); }
INLINE vec vec_distance(vec a, vec b) { return fabsf(a - b); }
// NaN in either gives NaN.
INLINE vec vec_max(vec a, vec b) { return a > b || a != a ? a : b; }
// NaN in `x` gives NaN. The bound must not be NaN, which makes these cheaper than vec_max on x86.
INLINE vec vec_at_least(vec x, vec low) { return low > x ? low : x; }
INLINE vec vec_at_most(vec x, vec high) { return high < x ? high : x; }

// A vector of int32, with as many lanes as `vec`.
typedef int32_t ivec;
typedef uint32_t unsigned_ivec;

typedef union lane_bits {
    vec real;
    ivec bits;
} lane_bits;

// These two reinterpret bits, and convert nothing.
INLINE ivec vec_bits(vec x) { return (lane_bits){.real = x}.bits; }
INLINE vec vec_of_bits(ivec x) { return (lane_bits){.bits = x}.real; }
// Moves the lowest bits of each lane into its exponent field. If they hold n + 127, that gives 2^n.
INLINE vec vec_bits_to_exponent(vec x) { return vec_of_bits((ivec)((uint32_t)vec_bits(x) << 23)); }

// The sum of the lanes, and four such sums side by side.
INLINE float vec_sum(vec x) { return x; }
INLINE floats4 vec_sum4(const vec x[4]) { return (floats4){x[0], x[1], x[2], x[3]}; }
// Lane i of the result is lane sources[i] of `x`, which must be one that it has.
INLINE vec vec_permute(vec x, ivec sources) {
    (void)sources;
    return x;
}
// Transposes a square of LANES by LANES elements in place.
INLINE void vec_transpose(vec rows[LANES]) { (void)rows; }

// Loads `count` float16 values ("halves") as float32.
INLINE vec vec_load_halves(const void *from, int count) {
    (void)count;
    uint32_t half = *(const uint16_t *)from;
    uint32_t bits = (half & 0x7FFF) << 13;  // the exponent and fraction, where float32 has them
    // Infinity and NaN need an exponent of all ones. For a number, multiplying by 2^112 changes the
    // exponent's bias from 15 to 127, and also normalizes what was subnormal.
    float magnitude = bits >= 0x7C00 << 13 ? vec_of_bits((ivec)(bits | 0x7F800000))
                                           : vec_of_bits((ivec)bits) * 0x1p112f;
    return half & 0x8000 ? -magnitude : magnitude;
}

// Stores the first `count` lanes as float16, rounding to nearest even.
INLINE void vec_store_halves(void *to, vec x, int count) {
    (void)count;
    uint32_t bits = (uint32_t)vec_bits(fabsf(x));
    uint32_t half;
    if (bits >= 0x47800000) {
        // From 2^16 on the result is infinity, and NaN stays NaN.
        half = bits > 0x7F800000 ? 0x7E00 : 0x7C00;
    } else if (bits < 0x38800000) {
        // Below 2^-14 the result is subnormal, a multiple of 2^-24. That is also the value of the
        // last bit of 0.5f, so adding 0.5f does the rounding.
        half = (uint32_t)(vec_bits(fabsf(x) + 0.5f) - vec_bits(0.5f));
    } else {
        // Change the exponent's bias, and round away 13 bits of the fraction, ties to even.
        half = (bits - (112u << 23) + 0xFFF + (bits >> 13 & 1)) >> 13;
    }
    // A conversion in hardware raises the overflow or underflow flag, and runtime/range_flags.h
    // relies on that. This product overflows or underflows in the same cases.
    if (half == 0x7C00 || half < 0x400) {
        volatile float beyond_range = x * (half == 0x7C00 ? 0x1p127f : 0x1.000002p-126f);
        (void)beyond_range;
    }
    *(uint16_t *)to = (uint16_t)(half | ((uint32_t)vec_bits(x) >> 16 & 0x8000));
}

// Converts the values, unlike vec_of_bits.
INLINE vec vec_of_integers(ivec x) { return (float)x; }
// Loads `count` unsigned bytes, one into each lane.
INLINE ivec ivec_load_bytes(const void *from, int count) {
    (void)count;
    return *(const uint8_t *)from;
}
// Adds `offset` to each lane of one to four vectors, and stores its low byte. All vectors but the
// last are stored whole, and of the last only `count` lanes.
INLINE void ivec_store_bytes(void *to, const ivec *x, int vectors, int count, int offset) {
    (void)count;
    EACH (v, vectors) ((uint8_t *)to)[v] = (uint8_t)(x[v] + offset);
}

INLINE vec vec_floor(vec x) { return floorf(x); }
// To the nearest integer, and half to even.
INLINE vec vec_round(vec x) { return nearbyintf(x); }
// Drops the fractions. Every lane must be within the range of int32.
INLINE ivec ivec_of_reals(vec x) { return (ivec)x; }
// The largest lane, or NaN if any is.
INLINE float vec_largest(vec x) { return x; }
// Whether any lane is set, of a mask whose lanes are all ones or all zeros.
INLINE bool ivec_any(ivec mask) { return mask != 0; }

// Each lane takes the element that its index names: in memory, or among the lanes of two vectors.
INLINE vec vec_gather(const float *from, ivec indices) { return from[indices]; }
INLINE vec vec_pick(vec first, vec second, ivec indices) { return indices ? second : first; }
// Each byte of `indices` is replaced by that entry of a table of 256 bytes. NEON has its own way,
// in kernels/rows/byte_table.h.
INLINE ivec ivec_look_up(const uint8_t *table, ivec indices) {
    uint32_t found = 0;
    EACH (i, 4) found |= (uint32_t)table[(uint32_t)indices >> 8 * i & 255] << 8 * i;
    return (ivec)found;
}

// The rest of the vocabulary: quad, quad_load, quad_load_one and vec_fma_lane.
#include "simd/quad_in_memory.h"
