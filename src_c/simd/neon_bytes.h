// The GEMM's share of the vocabulary of simd/scalar_bytes.h, on ARMv8.0, which has no dot product.
//
// Bytes are multiplied into int16 lanes instead, two products to a lane, before they are widened
// again and added to the sums. 2 x (-128 x -128) would overflow, so only one weight may be -128.
#pragma once

#include "simd/neon.h"

#define PROVIDES_DOT_BY_LANE

#define DOT_INPUT AG_INT8
enum { DOT_K_INTERLEAVE = 2, DOT_MIN_WEIGHT = -127 };

// The low eight bytes of `weights` hold terms 0 and 1 of each of four columns, and the high eight
// hold terms 2 and 3. Duplicating a 16-bit lane of `x` lines up the matching pair of inputs.
INLINE ivec ivec_dot_lane(ivec sum, ivec weights, quad x, int lane) {
    int16x8_t pairs = (int16x8_t)x;
    int16x8_t products =
        vmull_s8((int8x8_t)vdup_n_s16(pairs[2 * lane]), vget_low_s8((int8x16_t)weights));
    products =
        vmlal_high_s8(products, (int8x16_t)vdupq_n_s16(pairs[2 * lane + 1]), (int8x16_t)weights);
    // Given the intrinsic, GCC 12 copies sums from register to register inside the loop.
    __asm__("sadalp %0.4s, %1.8h" : "+w"(sum) : "w"(products));
    return sum;
}
