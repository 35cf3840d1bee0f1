// ivec_dot_lane of simd/scalar_bytes.h for elements of two int16 instead of four bytes, on ARMv8.0.
// The products of integer Winograd need it, as its transformed values outgrow a byte.
#pragma once

#include "simd/neon.h"

#define PROVIDES_DOT_BY_LANE

// The low four int16 of `weights` hold term 0 of each of four columns, and the high four term 1.
#define ADD_PAIR(lane)                                                                             \
    (ivec) vmlal_high_laneq_s16(                                                                   \
        vmlal_laneq_s16((int32x4_t)sum, vget_low_s16((int16x8_t)weights), (int16x8_t)x, 2 * lane), \
        (int16x8_t)weights, (int16x8_t)x, 2 * lane + 1)

INLINE ivec ivec_dot_lane(ivec sum, ivec weights, quad x, int lane) {
    switch (lane) {
    case 0: return ADD_PAIR(0);
    case 1: return ADD_PAIR(1);
    case 2: return ADD_PAIR(2);
    case 3: return ADD_PAIR(3);
    default: AG_UNREACHABLE();
    }
}
