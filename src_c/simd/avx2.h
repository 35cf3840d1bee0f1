// The vector vocabulary of simd/scalar.h, on AVX2 with FMA.
#pragma once

#include <immintrin.h>

#include "simd/compiler.h"

#define PROVIDES_VECTORS
#define PROVIDES_F32_VECTORS

enum { LANES = 8, REGISTERS = 16 };
typedef float vec __attribute__((vector_size(32)));

#include "simd/integer_lanes.h"

// A mask that selects the first `count` lanes.
INLINE __m256i first_lanes(int count) {
    return _mm256_cmpgt_epi32(_mm256_set1_epi32(count), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}

INLINE vec vec_splat(float x) { return _mm256_set1_ps(x); }
INLINE vec vec_zero(void) { return vec_splat(0); }
INLINE vec vec_load(const void *from) { return _mm256_loadu_ps(from); }
INLINE void vec_store(void *to, vec x) { _mm256_storeu_ps(to, x); }
INLINE vec vec_load_first(const void *from, int count) {
    return _mm256_maskload_ps(from, first_lanes(count));
}
INLINE void vec_store_first(void *to, vec x, int count) {
    // A masked store is microcoded on AMD before Zen 4, so it is worth a branch to avoid one.
    if (count == LANES) {
        vec_store(to, x);
    } else {
        _mm256_maskstore_ps(to, first_lanes(count), x);
    }
}

INLINE vec vec_fma(vec sum, vec a, vec b) { return _mm256_fmadd_ps(a, b, sum); }
INLINE vec vec_reciprocal(vec x) { return vec_splat(1) / x; }
INLINE vec vec_quotient(vec x, vec divisor) { return x / divisor; }
INLINE vec vec_sqrt(vec x) { return _mm256_sqrt_ps(x); }
INLINE vec vec_distance(vec a, vec b) { return _mm256_andnot_ps(vec_splat(-0.0f), a - b); }
// x86's maximum and minimum return their second operand when either is NaN. That decides the order
// of the operands here, and vec_max has to put back a NaN in `a`.
INLINE vec vec_max(vec a, vec b) {
    return _mm256_or_ps(_mm256_max_ps(a, b), _mm256_cmp_ps(a, a, _CMP_UNORD_Q));
}
INLINE vec vec_at_least(vec x, vec low) { return _mm256_max_ps(low, x); }
INLINE vec vec_at_most(vec x, vec high) { return _mm256_min_ps(high, x); }

INLINE vec vec_permute(vec x, ivec sources) {
    return _mm256_permutevar8x32_ps(x, (__m256i)sources);
}

INLINE floats4 vec_sum4(const vec x[4]) {
    vec sums = _mm256_hadd_ps(_mm256_hadd_ps(x[0], x[1]), _mm256_hadd_ps(x[2], x[3]));
    return _mm256_castps256_ps128(sums) + _mm256_extractf128_ps(sums, 1);
}
INLINE float vec_sum(vec x) { return vec_sum4((vec[]){x, x, x, x})[0]; }

// Interleaves single elements, then pairs of them, then fours.
INLINE void vec_transpose(vec rows[LANES]) {
    vec pairs[8], fours[8];
    UNROLL
    for (int i = 0; i < 8; i += 2) {
        pairs[i] = _mm256_unpacklo_ps(rows[i], rows[i + 1]);
        pairs[i + 1] = _mm256_unpackhi_ps(rows[i], rows[i + 1]);
    }
    EACH (i, 4) {
        int first = i / 2 * 4 + i % 2;
        fours[2 * i] = _mm256_shuffle_ps(pairs[first], pairs[first + 2], 0x44);
        fours[2 * i + 1] = _mm256_shuffle_ps(pairs[first], pairs[first + 2], 0xEE);
    }
    EACH (i, 4) {
        rows[i] = _mm256_permute2f128_ps(fours[i], fours[i + 4], 0x20);
        rows[i + 4] = _mm256_permute2f128_ps(fours[i], fours[i + 4], 0x31);
    }
}

INLINE vec vec_load_halves(const void *from, int count) {
    __m128i halves = _mm_setzero_si128();
    move_first(&halves, from, 2 * count, 16);
    return _mm256_cvtph_ps(halves);
}

INLINE void vec_store_halves(void *to, vec x, int count) {
    __m128i halves = _mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT);
    move_first(to, &halves, 2 * count, 16);
}

// Not in simd/scalar.h: this and ivec_permute serve x86's vocabularies of bytes. Each lane of the
// result is the sum of two products of int16.
INLINE ivec ivec_dot_shorts(ivec a, ivec b) {
    return (ivec)_mm256_madd_epi16((__m256i)a, (__m256i)b);
}

INLINE ivec ivec_load_bytes(const void *from, int count) {
    int64_t bytes = 0;
    move_first(&bytes, from, count, 8);
    return (ivec)_mm256_cvtepu8_epi32(_mm_cvtsi64_si128(bytes));
}

INLINE ivec ivec_permute(ivec x, ivec order) {
    return (ivec)_mm256_permutevar8x32_epi32((__m256i)x, (__m256i)order);
}

INLINE void ivec_store_bytes(void *to, const ivec *x, int vectors, int count, int offset) {
    EACH (v, vectors) {
        __m256i lows = _mm256_shuffle_epi8((__m256i)(x[v] + offset), _mm256_set1_epi32(0x0C080400));
        int64_t bytes = _mm_cvtsi128_si64(
            _mm_unpacklo_epi32(_mm256_castsi256_si128(lows), _mm256_extracti128_si256(lows, 1)));
        move_first((char *)to + 8 * v, &bytes, v == vectors - 1 ? count : 8, 8);
    }
}

INLINE vec vec_floor(vec x) { return _mm256_floor_ps(x); }
INLINE vec vec_round(vec x) {
    return _mm256_round_ps(x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
}
INLINE bool ivec_any(ivec mask) { return _mm256_movemask_ps((vec)mask) != 0; }

INLINE float vec_largest(vec x) {
    x = vec_max(x, _mm256_permute2f128_ps(x, x, 1));
    x = vec_max(x, _mm256_permute_ps(x, 0x4E));
    return vec_max(x, _mm256_permute_ps(x, 0xB1))[0];
}

INLINE vec vec_gather(const float *from, ivec indices) {
    return _mm256_i32gather_ps(from, (__m256i)indices, 4);
}

INLINE vec vec_pick(vec first, vec second, ivec indices) {
    return _mm256_blendv_ps((vec)ivec_permute((ivec)first, indices),
                            (vec)ivec_permute((ivec)second, indices), (vec)(indices >= LANES));
}

// A shuffle reaches 16 entries, and gives zero for an index with its top bit set. The saturating
// add sets that bit in the indices that belong to other entries.
INLINE ivec ivec_look_up(const uint8_t *table, ivec indices) {
    __m256i found = _mm256_setzero_si256();
    __m256i rest = (__m256i)indices;
    EACH (part, 16) {
        const __m256i entries =
            _mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)(table + 16 * part)));
        found |= _mm256_shuffle_epi8(entries, _mm256_adds_epu8(rest, _mm256_set1_epi8(0x70)));
        rest = _mm256_sub_epi8(rest, _mm256_set1_epi8(16));
    }
    return (ivec)found;
}

#include "simd/quad_in_memory.h"
