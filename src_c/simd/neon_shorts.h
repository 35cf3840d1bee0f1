// The vocabulary of simd/scalar_bytes.h where a lane holds two 16-bit terms, on ARMv8.0.
#pragma once

#include "simd/neon.h"

#define HAS_WIDENING_ONLY
#define GEMM_ROWS 4  // enough to keep the one multiplier busy

// The weights hold the first term of each lane, and then the second.
#define ADD_PAIR(lane)                                                                             \
    (ivec) vmlal_high_laneq_s16(                                                                   \
        vmlal_laneq_s16((int32x4_t)sum, vget_low_s16((int16x8_t)weights), (int16x8_t)x, 2 * lane), \
        (int16x8_t)weights, (int16x8_t)x, 2 * lane + 1)

INLINE ivec ivec_dot_lane(ivec sum, ivec weights, quad x, int lane) {
    switch (lane) {
    case 0: return ADD_PAIR(0);
    case 1: return ADD_PAIR(1);
    case 2: return ADD_PAIR(2);
    default: return ADD_PAIR(3);
    }
}
