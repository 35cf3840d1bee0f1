// The vocabulary of simd/scalar_bytes.h, on ARMv8.0, which has widening multiplies only. No weight
// is -128, so two products fit in 16 bits.
#pragma once

#include "simd/neon.h"

#define HAS_WIDENING_ONLY
#define BYTE_INPUT AG_INT8
#define BYTE_ORDER_OF_WEIGHTS AG_BY_TWOS
#define GEMM_ROWS 4  // the halves of A's lanes and the products need registers too

// The weights hold the first two terms of each lane, and then the last two.
INLINE ivec ivec_dot_lane(ivec sum, ivec weights, quad x, int lane) {
    int16x8_t pairs = (int16x8_t)x;
    int16x8_t products =
        vmull_s8((int8x8_t)vdup_n_s16(pairs[2 * lane]), vget_low_s8((int8x16_t)weights));
    products =
        vmlal_high_s8(products, (int8x16_t)vdupq_n_s16(pairs[2 * lane + 1]), (int8x16_t)weights);
    return (ivec)vpadalq_s16((int32x4_t)sum, products);
}
