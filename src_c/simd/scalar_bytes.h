// Products of bytes, with one lane. This header also defines that part of the vocabulary. A lane
// holds four bytes, which are consecutive terms of one sum.
#pragma once

#include "simd/scalar.h"

// The type of the bytes of `x`, where weights are int8, and how the GEMM's weights are ordered.
#define BYTE_INPUT AG_INT8
#define BYTE_ORDER_OF_WEIGHTS AG_BY_FOURS

// Adds four products to each lane, wrapping on overflow.
INLINE ivec ivec_dot(ivec sum, ivec x, ivec weights) {
    int32_t total = 0;
    EACH (i, 4) total += (int8_t)(x >> 8 * i) * (int8_t)(weights >> 8 * i);
    return (ivec)((uint32_t)sum + (uint32_t)total);
}

#include "simd/bytes_in_memory.h"

// Stores four vectors for ivec_dot: lane i of them all has byte i of each of the four rows.
INLINE void store_interleaved(char *to, const ivec rows[4]) {
    EACH (i, 16) to[i] = ((const char *)&rows[i % 4])[i / 4];
}
