// The vocabulary of simd/scalar_bytes.h, on AVX-512 VNNI.
#pragma once

#include "simd/avx512.h"

#define PROVIDES_BYTE_DOT

#define DOT_INPUT AG_UINT8
enum { DOT_K_INTERLEAVE = 4, DOT_MIN_WEIGHT = -128 };

INLINE ivec ivec_dot(ivec sum, ivec x, ivec weights) {
    return (ivec)_mm512_dpbusd_epi32((__m512i)sum, (__m512i)x, (__m512i)weights);
}

#include "simd/bytes_in_memory.h"
#include "simd/x86_interleave.h"
