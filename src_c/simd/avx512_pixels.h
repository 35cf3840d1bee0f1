// The vocabulary of simd/scalar_pixels.h, on AVX-512.
#pragma once

#include <stdbool.h>

#include "simd/avx512.h"
#include "simd/x86_pixels.h"

#define PROVIDES_PIXELS

enum { PIXELS = 32, PIXEL_VECTORS = 2, WINDOW_LANES = 32, WINDOW_BYTES = 256 };
typedef int16_t svec __attribute__((vector_size(64)));

INLINE svec svec_splat(int16_t x) { return (svec)_mm512_set1_epi16(x); }
INLINE svec svec_load(const int16_t *from) { return (svec)_mm512_loadu_si512(from); }
INLINE void svec_store(int16_t *to, svec x) { _mm512_storeu_si512(to, (__m512i)x); }

INLINE svec svec_min(svec a, svec b) { return (svec)_mm512_min_epi16((__m512i)a, (__m512i)b); }
INLINE svec svec_max(svec a, svec b) { return (svec)_mm512_max_epi16((__m512i)a, (__m512i)b); }
INLINE svec svec_add_saturated(svec a, svec b) {
    return (svec)_mm512_adds_epi16((__m512i)a, (__m512i)b);
}
INLINE svec svec_scale(svec x, svec fraction) {
    return (svec)_mm512_mulhrs_epi16((__m512i)x, (__m512i)fraction);
}
INLINE svec svec_mean(svec a, svec b) { return (svec)_mm512_avg_epu16((__m512i)a, (__m512i)b); }
INLINE svec svec_over_64(svec x) { return svec_scale(x, svec_splat(512)); }
INLINE svec svec_select(svec mask, svec if_set, svec if_clear) {
    return (mask & if_set) | (~mask & if_clear);
}

// Loads the eight bytes at offsets[8q + i] into quarter q of vector i. One load gets two offsets,
// as loads are what this is short of.
INLINE void load_quarters(__m512i quarters[2], const char *from, const uint32_t *offsets) {
    EACH (q, 4) {
        uint64_t two;
        __builtin_memcpy(&two, offsets + 8 * q, sizeof two);
        EACH (i, 2) {
            int64_t bytes;
            __builtin_memcpy(&bytes, from + (uint32_t)(two >> 32 * i), sizeof bytes);
            quarters[i] = q ? _mm512_mask_set1_epi64(quarters[i], (__mmask8)(3 << 2 * q), bytes)
                            : _mm512_set1_epi64(bytes);
        }
    }
}

// Transposes 8 by 8 bytes in each quarter of the vectors, as simd/avx2_pixels.h does in each half.
INLINE void svec_gather(svec bytes[8], const char *from, const uint32_t *offsets, bool times_64) {
    __m512i pairs[4];
    EACH (i, 4) {
        __m512i loaded[2];
        load_quarters(loaded, from, offsets + 2 * i);
        pairs[i] = _mm512_unpacklo_epi8(loaded[0], loaded[1]);
    }
    const __m512i first[] = {_mm512_unpacklo_epi16(pairs[0], pairs[1]),
                             _mm512_unpackhi_epi16(pairs[0], pairs[1])};
    const __m512i last[] = {_mm512_unpacklo_epi16(pairs[2], pairs[3]),
                            _mm512_unpackhi_epi16(pairs[2], pairs[3])};
    EACH (half, 2) {
        const __m512i eights[] = {_mm512_unpacklo_epi32(first[half], last[half]),
                                  _mm512_unpackhi_epi32(first[half], last[half])};
        EACH (i, 2) {
            const __m512i zeros = _mm512_setzero_si512();
            bytes[4 * half + 2 * i] = (svec)_mm512_unpacklo_epi8(eights[i], zeros);
            bytes[4 * half + 2 * i + 1] = (svec)_mm512_unpackhi_epi8(eights[i], zeros);
        }
    }
    if (times_64) {
        EACH (k, 8) bytes[k] <<= 6;
    }
}

// Picks 16-bit words from the first two vectors of a window, or if `is_wide`, from all four.
INLINE __m512i pick_words(const char *window, __m512i indices, bool is_wide) {
    const __m512i early = _mm512_permutex2var_epi16(_mm512_loadu_si512(window), indices,
                                                    _mm512_loadu_si512(window + 64));
    if (!is_wide) return early;
    const __m512i late = _mm512_permutex2var_epi16(_mm512_loadu_si512(window + 128), indices,
                                                   _mm512_loadu_si512(window + 192));
    return _mm512_mask_blend_epi16(_mm512_test_epi16_mask(indices, _mm512_set1_epi16(64)), early,
                                   late);
}

// Without VBMI only pairs of bytes can be picked. A pair at an odd place is shifted out of two.
INLINE void svec_pick(svec bytes[8], const char *from, const uint32_t *offsets, svec places) {
    const char *window = from + offsets[0];
    const svec shift = (places & 1) << 3;
    __m512i indices[5], even_pairs[5];
    EACH (i, 5) indices[i] = (__m512i)((places >> 1) + svec_splat((int16_t)i));
    if (offsets[PIXELS - 1] - offsets[0] + 8 > WINDOW_BYTES / 2) {
        EACH (i, 5) even_pairs[i] = pick_words(window, indices[i], true);
    } else {
        EACH (i, 5) even_pairs[i] = pick_words(window, indices[i], false);
    }
    EACH (i, 4) {
        const __m512i pair = _mm512_srlv_epi16(even_pairs[i], (__m512i)shift) |
                             _mm512_sllv_epi16(even_pairs[i + 1], (__m512i)(16 - shift));
        bytes[2 * i] = (svec)pair & 255;
        bytes[2 * i + 1] = (svec)_mm512_srli_epi16(pair, 8);
    }
}

// Each quarter of a vector takes two pairs, whose bytes are put side by side and added. Word k of
// each quarter then belongs to sums[k].
INLINE void svec_add_pairs(svec sums[4], const char *from, int pixel_bytes) {
    const ivec quarter = {0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 3, 3};
    const ivec word = {0, 1, 2, 3, 0, 1, 2, 3, 0, 1, 2, 3, 0, 1, 2, 3};
    const __m512i order = _mm512_broadcast_i32x4(bytes_by_channel(pixel_bytes));
    __m512i added[4];
    EACH (i, 4) {
        const __m512i pixels =
            _mm512_permutexvar_epi32((__m512i)(quarter * pixel_bytes + word),
                                     _mm512_loadu_si512(from + 16 * i * pixel_bytes));
        added[i] = _mm512_maddubs_epi16(_mm512_shuffle_epi8(pixels, order), _mm512_set1_epi8(1));
    }
    EACH (k, pixel_bytes) {
        const __m512i words = (__m512i)(quarter * 16 + word * 4 + k);
        sums[k] = (svec)_mm512_mask_blend_epi32(
            0xFF00, _mm512_permutex2var_epi32(added[0], words, added[1]),
            _mm512_permutex2var_epi32(added[2], words, added[3]));
    }
}

INLINE void svec_to_floats(vec floats[PIXEL_VECTORS], svec x) {
    const __m256i halves[] = {_mm512_castsi512_si256((__m512i)x),
                              _mm512_extracti64x4_epi64((__m512i)x, 1)};
    EACH (v, 2) floats[v] = _mm512_cvtepi32_ps(_mm512_cvtepu16_epi32(halves[v]));
}

INLINE svec svec_of_floats(const vec floats[PIXEL_VECTORS]) {
    const __m512i by_quarters =
        _mm512_packs_epi32(_mm512_cvtps_epi32(floats[0]), _mm512_cvtps_epi32(floats[1]));
    return (svec)_mm512_permutexvar_epi64(_mm512_setr_epi64(0, 2, 4, 6, 1, 3, 5, 7), by_quarters);
}

// Each output is picked from `a` and `b`, which are lanes 0 to 15 and 16 to 31. Every third lane is
// then picked again, from `c`.
INLINE void vec_store_triples(float *to, vec a, vec b, vec c) {
    const ivec sources[] = {{0, 16, 0, 1, 17, 1, 2, 18, 2, 3, 19, 3, 4, 20, 4, 5},
                            {21, 5, 6, 22, 6, 7, 23, 7, 8, 24, 8, 9, 25, 9, 10, 26},
                            {10, 11, 27, 11, 12, 28, 12, 13, 29, 13, 14, 30, 14, 15, 31, 15}};
    const __mmask16 from_c[] = {0x4924, 0x2492, 0x9249};
    EACH (i, 3) {
        const vec two = _mm512_permutex2var_ps(a, (__m512i)sources[i], b);
        vec_store(to + i * LANES,
                  _mm512_mask_permutexvar_ps(two, from_c[i], (__m512i)sources[i], c));
    }
}
