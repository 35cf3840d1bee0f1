// What the vocabularies of pixels on AVX2 and on AVX-512 share.
#pragma once

#include <immintrin.h>

#include "simd/compiler.h"

// The shuffle that takes four adjacent pixels of `n` bytes to four words, with their bytes k in
// word k.
INLINE __m128i bytes_by_channel(int n) {
    const int first = 0x03020100 * n;
    const int next = 0x01010101;
    return _mm_setr_epi32(first, first + next, first + 2 * next, first + 3 * next);
}
