// The vocabulary of simd/scalar_bytes.h, on AVX-512 VNNI.
#pragma once

#include "simd/avx512.h"

#define BYTE_INPUT AG_UINT8
#define BYTE_ORDER_OF_WEIGHTS AG_BY_FOURS

INLINE ivec ivec_dot(ivec sum, ivec x, ivec weights) {
    return (ivec)_mm512_dpbusd_epi32((__m512i)sum, (__m512i)x, (__m512i)weights);
}

#include "simd/bytes_in_memory.h"
#include "simd/x86_interleave.h"
