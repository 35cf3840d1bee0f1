// The vector vocabulary of simd/scalar.h, on AVX-512.
#pragma once

#include <immintrin.h>

#include "simd/compiler.h"

#define PROVIDES_VECTORS
#define PROVIDES_F32_VECTORS

enum { LANES = 16, REGISTERS = 32 };
typedef float vec __attribute__((vector_size(64)));

#include "simd/integer_lanes.h"

// A mask that selects the first `count` lanes.
INLINE __mmask16 first_lanes(int count) { return (__mmask16)((1u << count) - 1); }

INLINE vec vec_splat(float x) { return _mm512_set1_ps(x); }
INLINE vec vec_zero(void) { return vec_splat(0); }
INLINE vec vec_load(const void *from) { return _mm512_loadu_ps(from); }
INLINE void vec_store(void *to, vec x) { _mm512_storeu_ps(to, x); }
INLINE vec vec_load_first(const void *from, int count) {
    return _mm512_maskz_loadu_ps(first_lanes(count), from);
}
INLINE void vec_store_first(void *to, vec x, int count) {
    _mm512_mask_storeu_ps(to, first_lanes(count), x);
}

INLINE vec vec_fma(vec sum, vec a, vec b) { return _mm512_fmadd_ps(a, b, sum); }
INLINE vec vec_reciprocal(vec x) { return vec_splat(1) / x; }
INLINE vec vec_quotient(vec x, vec divisor) { return x / divisor; }
INLINE vec vec_sqrt(vec x) { return _mm512_sqrt_ps(x); }
INLINE vec vec_distance(vec a, vec b) { return _mm512_abs_ps(a - b); }
// x86's maximum and minimum return their second operand when either is NaN. That decides the order
// of the operands here, and vec_max has to put back a NaN in `a`.
INLINE vec vec_max(vec a, vec b) {
    return _mm512_mask_max_ps(a, _mm512_cmp_ps_mask(a, a, _CMP_ORD_Q), a, b);
}
INLINE vec vec_at_least(vec x, vec low) { return _mm512_max_ps(low, x); }
INLINE vec vec_at_most(vec x, vec high) { return _mm512_min_ps(high, x); }

INLINE vec vec_permute(vec x, ivec sources) { return _mm512_permutexvar_ps((__m512i)sources, x); }

INLINE float vec_sum(vec x) { return _mm512_reduce_add_ps(x); }
INLINE floats4 vec_sum4(const vec x[4]) {
    vec low = _mm512_unpacklo_ps(x[0], x[1]) + _mm512_unpackhi_ps(x[0], x[1]);
    vec high = _mm512_unpacklo_ps(x[2], x[3]) + _mm512_unpackhi_ps(x[2], x[3]);
    vec sums = _mm512_shuffle_ps(low, high, 0x44) + _mm512_shuffle_ps(low, high, 0xEE);
    __m256 folded = _mm512_castps512_ps256(sums) + _mm512_extractf32x8_ps(sums, 1);
    return _mm256_castps256_ps128(folded) + _mm256_extractf128_ps(folded, 1);
}

// Each round interleaves row i with row i + 8, which rotates the eight bits of an element's index
// (row, column) by one place. After four rounds, row and column have changed places.
INLINE void vec_transpose(vec rows[LANES]) {
    __m512i low = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
    __m512i high = _mm512_add_epi32(low, _mm512_set1_epi32(8));
    EACH (round, 4) {
        vec mixed[LANES];
        EACH (i, 8) {
            mixed[2 * i] = _mm512_permutex2var_ps(rows[i], low, rows[i + 8]);
            mixed[2 * i + 1] = _mm512_permutex2var_ps(rows[i], high, rows[i + 8]);
        }
        EACH (i, LANES) rows[i] = mixed[i];
    }
}

INLINE vec vec_load_halves(const void *from, int count) {
    return _mm512_cvtph_ps(_mm256_maskz_loadu_epi16(first_lanes(count), from));
}

INLINE void vec_store_halves(void *to, vec x, int count) {
    _mm256_mask_storeu_epi16(to, first_lanes(count), _mm512_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT));
}

// Not in simd/scalar.h: this and ivec_permute serve x86's vocabularies of bytes. Each lane of the
// result is the sum of two products of int16.
INLINE ivec ivec_dot_shorts(ivec a, ivec b) {
    return (ivec)_mm512_madd_epi16((__m512i)a, (__m512i)b);
}

INLINE ivec ivec_load_bytes(const void *from, int count) {
    return (ivec)_mm512_cvtepu8_epi32(_mm_maskz_loadu_epi8(first_lanes(count), from));
}

INLINE ivec ivec_permute(ivec x, ivec order) {
    return (ivec)_mm512_permutexvar_epi32((__m512i)order, (__m512i)x);
}

INLINE void ivec_store_bytes(void *to, const ivec *x, int vectors, int count, int offset) {
    EACH (v, vectors) {
        __m128i bytes =
            _mm_add_epi8(_mm512_cvtepi32_epi8((__m512i)x[v]), _mm_set1_epi8((char)offset));
        _mm_mask_storeu_epi8((char *)to + 16 * v, first_lanes(v == vectors - 1 ? count : 16),
                             bytes);
    }
}

INLINE vec vec_floor(vec x) { return _mm512_floor_ps(x); }
INLINE vec vec_round(vec x) {
    return _mm512_roundscale_ps(x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
}
INLINE bool ivec_any(ivec mask) { return _mm512_movepi32_mask((__m512i)mask) != 0; }
INLINE float vec_largest(vec x) {
    return _mm512_cmp_ps_mask(x, x, _CMP_UNORD_Q) ? __builtin_nanf("") : _mm512_reduce_max_ps(x);
}

INLINE vec vec_gather(const float *from, ivec indices) {
    return _mm512_i32gather_ps((__m512i)indices, from, 4);
}

INLINE vec vec_pick(vec first, vec second, ivec indices) {
    return _mm512_permutex2var_ps(first, (__m512i)indices, second);
}

// A shuffle reaches 16 entries, so each serves the indices that have its upper four bits.
INLINE ivec ivec_look_up(const uint8_t *table, ivec indices) {
    const __m512i lower = (__m512i)indices & _mm512_set1_epi8(15);
    const __m512i upper = _mm512_srli_epi16((__m512i)indices, 4) & _mm512_set1_epi8(15);
    __m512i found = _mm512_setzero_si512();
    EACH (part, 16) {
        const __m512i entries =
            _mm512_broadcast_i32x4(_mm_loadu_si128((const void *)(table + 16 * part)));
        const __mmask64 served = _mm512_cmpeq_epi8_mask(upper, _mm512_set1_epi8((char)part));
        found = _mm512_mask_shuffle_epi8(found, served, entries, lower);
    }
    return (ivec)found;
}

#include "simd/quad_in_memory.h"
