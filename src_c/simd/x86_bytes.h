// The vocabulary of simd/scalar_bytes.h, on AVX2 or AVX-512, whichever was included before.
#pragma once

#ifndef PROVIDES_F32_VECTORS
#error "include simd/avx2.h or simd/avx512.h first"
#endif

#define PROVIDES_BYTE_DOT

#define DOT_INPUT AG_UINT8
enum { DOT_K_INTERLEAVE = 4, DOT_MIN_WEIGHT = -128 };

// PMADDUBSW would multiply bytes directly, but it saturates its 16-bit sums. So the even bytes and
// the odd bytes are each widened to int16, and multiplied with PMADDWD, which is exact.
INLINE ivec ivec_dot(ivec sum, ivec x, ivec weights) {
    typedef int16_t shorts __attribute__((vector_size(sizeof(vec))));
    typedef uint16_t unsigned_shorts __attribute__((vector_size(sizeof(vec))));
    ivec even = (ivec)((shorts)((unsigned_shorts)weights << 8) >> 8);
    ivec odd = (ivec)((shorts)weights >> 8);
    ivec products =
        ivec_dot_shorts(x & 0xFF00FF, even) + ivec_dot_shorts((ivec)((unsigned_shorts)x >> 8), odd);
    return (ivec)((unsigned_ivec)sum + (unsigned_ivec)products);
}

#include "simd/bytes_in_memory.h"
#include "simd/x86_interleave.h"
