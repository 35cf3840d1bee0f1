// The vocabulary of simd/scalar_bytes.h, on ARMv8.2's SDOT.
#pragma once

#include "simd/neon.h"

#define PROVIDES_BYTE_DOT
#define PROVIDES_DOT_BY_LANE

#define DOT_INPUT AG_INT8
enum { DOT_K_INTERLEAVE = 4, DOT_MIN_WEIGHT = -128 };

// Given the intrinsics, GCC 12 copies and spills sums inside its loops. And Clang before 16
// declares them only if the command line enables them.
INLINE ivec ivec_dot(ivec sum, ivec x, ivec weights) {
    __asm__("sdot %0.4s, %1.16b, %2.16b" : "+w"(sum) : "w"(x), "w"(weights));
    return sum;
}

#define ADD_DOT(lane) \
    __asm__("sdot %0.4s, %1.16b, %2.4b[" #lane "]" : "+w"(sum) : "w"(weights), "w"(x))

INLINE ivec ivec_dot_lane(ivec sum, ivec weights, quad x, int lane) {
    switch (lane) {
    case 0: ADD_DOT(0); break;
    case 1: ADD_DOT(1); break;
    case 2: ADD_DOT(2); break;
    case 3: ADD_DOT(3); break;
    default: AG_UNREACHABLE();
    }
    return sum;
}

// ZIP interleaves the bytes of two rows, and ST2 interleaves the resulting pairs as it stores.
INLINE void store_interleaved(char *to, const ivec rows[4]) {
    uint8x16x2_t first = vzipq_u8((uint8x16_t)rows[0], (uint8x16_t)rows[1]);
    uint8x16x2_t last = vzipq_u8((uint8x16_t)rows[2], (uint8x16_t)rows[3]);
    EACH (i, 2) {
        vst2q_u16((void *)(to + 32 * i),
                  ((uint16x8x2_t){{(uint16x8_t)first.val[i], (uint16x8_t)last.val[i]}}));
    }
}
