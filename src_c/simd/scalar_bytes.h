// The vocabulary of bytes in plain C, which adds integer products to simd/scalar.h. This header is
// also its definition.
//
// A 32-bit lane of an operand holds four bytes, which are consecutive terms of one sum. The kernels
// treat those as one element, and so the tiles of float32 serve bytes unchanged.
#pragma once

#include "simd/scalar.h"

// Announces ivec_dot and store_interleaved, for the depthwise kernel. The GEMM needs only
// ivec_dot_lane, which is announced by PROVIDES_DOT_BY_LANE.
#define PROVIDES_BYTE_DOT

// What the products require of their operands, for the fields of ag_kernels with these names.
#define DOT_INPUT AG_INT8
enum { DOT_K_INTERLEAVE = 4, DOT_MIN_WEIGHT = -128 };

// Adds four products to each lane, wrapping on overflow. The bytes of `x` have the type DOT_INPUT,
// and those of `weights` are int8.
INLINE ivec ivec_dot(ivec sum, ivec x, ivec weights) {
    int32_t total = 0;
    EACH (i, 4) total += (int8_t)(x >> 8 * i) * (int8_t)(weights >> 8 * i);
    return (ivec)((uint32_t)sum + (uint32_t)total);
}

#include "simd/bytes_in_memory.h"

// Interleaves four vectors of bytes a, b, c and d, and stores a0 b0 c0 d0 a1 b1 c1 d1 and so on.
INLINE void store_interleaved(char *to, const ivec rows[4]) {
    EACH (i, 16) to[i] = ((const char *)&rows[i % 4])[i / 4];
}
