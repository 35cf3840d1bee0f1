// The vocabulary of simd/scalar_bytes.h, on ARMv8.2's SDOT.
#pragma once

#include "simd/neon.h"

#define BYTE_INPUT AG_INT8
#define BYTE_ORDER_OF_WEIGHTS AG_BY_FOURS

INLINE ivec ivec_dot(ivec sum, ivec x, ivec weights) {
    return (ivec)vdotq_s32((int32x4_t)sum, (int8x16_t)x, (int8x16_t)weights);
}

INLINE ivec ivec_dot_lane(ivec sum, ivec weights, quad x, int lane) {
    switch (lane) {
    case 0: return (ivec)vdotq_laneq_s32((int32x4_t)sum, (int8x16_t)weights, (int8x16_t)x, 0);
    case 1: return (ivec)vdotq_laneq_s32((int32x4_t)sum, (int8x16_t)weights, (int8x16_t)x, 1);
    case 2: return (ivec)vdotq_laneq_s32((int32x4_t)sum, (int8x16_t)weights, (int8x16_t)x, 2);
    default: return (ivec)vdotq_laneq_s32((int32x4_t)sum, (int8x16_t)weights, (int8x16_t)x, 3);
    }
}
