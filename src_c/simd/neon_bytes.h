// The vocabulary of simd/scalar_bytes.h, on ARMv8.0, which has widening multiplies only. A vector
// holds the first two terms of each of its lanes, and then their last two. No weight is -128, so
// two products fit in 16 bits.
#pragma once

#include "simd/neon.h"

#define BYTE_INPUT AG_INT8
#define BYTE_ORDER_OF_WEIGHTS AG_BY_TWOS
#define GEMM_ROWS 4  // the halves of A's lanes and the products need registers too

INLINE ivec add_pairs(ivec sum, int8x8_t first, int8x16_t last, int8x16_t weights) {
    int16x8_t products = vmlal_high_s8(vmull_s8(first, vget_low_s8(weights)), last, weights);
    return (ivec)vpadalq_s16((int32x4_t)sum, products);
}

INLINE ivec ivec_dot(ivec sum, ivec x, ivec weights) {
    return add_pairs(sum, vget_low_s8((int8x16_t)x), (int8x16_t)x, (int8x16_t)weights);
}

INLINE ivec ivec_dot_lane(ivec sum, ivec weights, quad x, int lane) {
    int16x8_t pairs = (int16x8_t)x;
    return add_pairs(sum, (int8x8_t)vdup_n_s16(pairs[2 * lane]),
                     (int8x16_t)vdupq_n_s16(pairs[2 * lane + 1]), (int8x16_t)weights);
}

INLINE void ivec_interleave(ivec words[4], const char *const rows[4]) {
    uint8x16x2_t first =
        vzipq_u8(vld1q_u8((const uint8_t *)rows[0]), vld1q_u8((const uint8_t *)rows[1]));
    uint8x16x2_t last =
        vzipq_u8(vld1q_u8((const uint8_t *)rows[2]), vld1q_u8((const uint8_t *)rows[3]));
    EACH (half, 2) {
        words[2 * half] = (ivec)vzip1q_u64((uint64x2_t)first.val[half], (uint64x2_t)last.val[half]);
        words[2 * half + 1] =
            (ivec)vzip2q_u64((uint64x2_t)first.val[half], (uint64x2_t)last.val[half]);
    }
}
