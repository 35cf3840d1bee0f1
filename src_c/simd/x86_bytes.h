// The vocabulary of simd/scalar_bytes.h, on AVX2 or AVX-512, whichever was included before.
#pragma once

#define BYTE_INPUT AG_UINT8
#define BYTE_ORDER_OF_WEIGHTS AG_BY_FOURS

// PMADDUBSW saturates, so the even and the odd bytes are widened and multiplied apart.
INLINE ivec ivec_dot(ivec sum, ivec x, ivec weights) {
    typedef int16_t shorts __attribute__((vector_size(sizeof(vec))));
    typedef uint16_t unsigned_shorts __attribute__((vector_size(sizeof(vec))));
    ivec even = (ivec)((shorts)((unsigned_shorts)weights << 8) >> 8),
         odd = (ivec)((shorts)weights >> 8);
    ivec products =
        ivec_dot_shorts(x & 0xFF00FF, even) + ivec_dot_shorts((ivec)((unsigned_shorts)x >> 8), odd);
    return (ivec)((unsigned_ivec)sum + (unsigned_ivec)products);
}

#include "simd/bytes_in_memory.h"
#include "simd/x86_interleave.h"
