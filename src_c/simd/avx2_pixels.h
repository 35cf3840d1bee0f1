// The vocabulary of simd/scalar_pixels.h, on AVX2.
#pragma once

#include <stdbool.h>

#include "simd/avx2.h"
#include "simd/x86_pixels.h"

#define PROVIDES_PIXELS

enum { PIXELS = 16, PIXEL_VECTORS = 2, WINDOW_LANES = 8, WINDOW_BYTES = 32 };
typedef int16_t svec __attribute__((vector_size(32)));

INLINE svec svec_splat(int16_t x) { return (svec)_mm256_set1_epi16(x); }
INLINE svec svec_load(const int16_t *from) { return (svec)_mm256_loadu_si256((const void *)from); }
INLINE void svec_store(int16_t *to, svec x) { _mm256_storeu_si256((void *)to, (__m256i)x); }

INLINE svec svec_min(svec a, svec b) { return (svec)_mm256_min_epi16((__m256i)a, (__m256i)b); }
INLINE svec svec_max(svec a, svec b) { return (svec)_mm256_max_epi16((__m256i)a, (__m256i)b); }
INLINE svec svec_add_saturated(svec a, svec b) {
    return (svec)_mm256_adds_epi16((__m256i)a, (__m256i)b);
}
INLINE svec svec_scale(svec x, svec fraction) {
    return (svec)_mm256_mulhrs_epi16((__m256i)x, (__m256i)fraction);
}
INLINE svec svec_mean(svec a, svec b) { return (svec)_mm256_avg_epu16((__m256i)a, (__m256i)b); }
INLINE svec svec_over_64(svec x) { return svec_scale(x, svec_splat(512)); }
INLINE svec svec_select(svec mask, svec if_set, svec if_clear) {
    return (svec)_mm256_blendv_epi8((__m256i)if_clear, (__m256i)if_set, (__m256i)mask);
}

INLINE __m256i splat_eight_bytes(const char *from) {
    int64_t bytes;
    __builtin_memcpy(&bytes, from, sizeof bytes);
    return _mm256_set1_epi64x(bytes);
}

// Transposes 8 by 8 bytes in each half of the vectors: interleaves single bytes, then pairs of
// them, then fours. Plain loads are quicker than the gather instructions on most cores.
INLINE void svec_gather(svec bytes[8], const char *from, const uint32_t *offsets, bool times_64) {
    __m256i loaded[8], pairs[4];
    EACH (i, 8) {
        // One load gets two offsets, as loads are what this is short of.
        uint64_t low, high;
        __builtin_memcpy(&low, offsets + i / 2 * 2, sizeof low);
        __builtin_memcpy(&high, offsets + i / 2 * 2 + 8, sizeof high);
        const int shift = i % 2 * 32;
        loaded[i] = _mm256_blend_epi32(splat_eight_bytes(from + (uint32_t)(low >> shift)),
                                       splat_eight_bytes(from + (uint32_t)(high >> shift)), 0xF0);
    }
    EACH (i, 4) pairs[i] = _mm256_unpacklo_epi8(loaded[2 * i], loaded[2 * i + 1]);
    const __m256i first[] = {_mm256_unpacklo_epi16(pairs[0], pairs[1]),
                             _mm256_unpackhi_epi16(pairs[0], pairs[1])};
    const __m256i last[] = {_mm256_unpacklo_epi16(pairs[2], pairs[3]),
                            _mm256_unpackhi_epi16(pairs[2], pairs[3])};
    EACH (half, 2) {
        const __m256i eights[] = {_mm256_unpacklo_epi32(first[half], last[half]),
                                  _mm256_unpackhi_epi32(first[half], last[half])};
        EACH (i, 2) {
            const __m256i zeros = _mm256_setzero_si256();
            bytes[4 * half + 2 * i] = (svec)_mm256_unpacklo_epi8(eights[i], zeros);
            bytes[4 * half + 2 * i + 1] = (svec)_mm256_unpackhi_epi8(eights[i], zeros);
        }
    }
    if (times_64) {
        EACH (k, 8) bytes[k] <<= 6;
    }
}

// A shuffle picks from 16 bytes, and gives 0 for an index whose top bit is set. So a window takes
// two. Each has that bit set for the places that the other has, and in the high byte of a lane.
INLINE void svec_pick(svec bytes[8], const char *from, const uint32_t *offsets, svec places) {
    __m256i windows[2];
    EACH (i, 2) {
        const __m128i low = _mm_loadu_si128((const void *)(from + offsets[0] + 16 * i));
        const __m128i high = _mm_loadu_si128((const void *)(from + offsets[8] + 16 * i));
        windows[i] = _mm256_inserti128_si256(_mm256_castsi128_si256(low), high, 1);
    }
    EACH (k, 8) {
        const svec early = places + svec_splat((int16_t)(INT16_MIN + 0x70 + k));
        bytes[k] = (svec)(_mm256_shuffle_epi8(windows[0], (__m256i)early) |
                          _mm256_shuffle_epi8(windows[1], (__m256i)(early ^ 0x80)));
    }
}

// Each half of a vector takes two pairs, whose bytes are put side by side and added. That leaves 4
// by 4 words to transpose.
INLINE void svec_add_pairs(svec sums[4], const char *from, int pixel_bytes) {
    const __m256i order = _mm256_broadcastsi128_si256(bytes_by_channel(pixel_bytes));
    __m256i added[4];
    EACH (i, 4) {
        const __m128i low = _mm_loadu_si128((const void *)(from + 4 * i * pixel_bytes));
        const __m128i high = _mm_loadu_si128((const void *)(from + 4 * (i + 4) * pixel_bytes));
        const __m256i pixels = _mm256_inserti128_si256(_mm256_castsi128_si256(low), high, 1);
        added[i] = _mm256_maddubs_epi16(_mm256_shuffle_epi8(pixels, order), _mm256_set1_epi8(1));
    }
    const __m256i first[] = {_mm256_unpacklo_epi32(added[0], added[1]),
                             _mm256_unpackhi_epi32(added[0], added[1])};
    const __m256i last[] = {_mm256_unpacklo_epi32(added[2], added[3]),
                            _mm256_unpackhi_epi32(added[2], added[3])};
    EACH (half, 2) {
        sums[2 * half] = (svec)_mm256_unpacklo_epi64(first[half], last[half]);
        sums[2 * half + 1] = (svec)_mm256_unpackhi_epi64(first[half], last[half]);
    }
}

INLINE void svec_to_floats(vec floats[PIXEL_VECTORS], svec x) {
    floats[0] = _mm256_cvtepi32_ps(_mm256_cvtepu16_epi32(_mm256_castsi256_si128((__m256i)x)));
    floats[1] = _mm256_cvtepi32_ps(_mm256_cvtepu16_epi32(_mm256_extracti128_si256((__m256i)x, 1)));
}

INLINE svec svec_of_floats(const vec floats[PIXEL_VECTORS]) {
    const __m256i by_halves =
        _mm256_packs_epi32(_mm256_cvtps_epi32(floats[0]), _mm256_cvtps_epi32(floats[1]));
    return (svec)_mm256_permute4x64_epi64(by_halves, 0xD8);
}

// As 3 and 8 have no common factor, the elements of one input go to eight different lanes. So each
// input is permuted once, and each output takes every third lane from each.
INLINE void vec_store_triples(float *to, vec a, vec b, vec c) {
    a = vec_permute(a, (ivec){0, 3, 6, 1, 4, 7, 2, 5});
    b = vec_permute(b, (ivec){5, 0, 3, 6, 1, 4, 7, 2});
    c = vec_permute(c, (ivec){2, 5, 0, 3, 6, 1, 4, 7});
    vec_store(to, _mm256_blend_ps(_mm256_blend_ps(a, b, 0x92), c, 0x24));
    vec_store(to + 8, _mm256_blend_ps(_mm256_blend_ps(c, a, 0x92), b, 0x24));
    vec_store(to + 16, _mm256_blend_ps(_mm256_blend_ps(b, c, 0x92), a, 0x24));
}
