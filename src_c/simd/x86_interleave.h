// store_interleaved of simd/scalar_bytes.h, on AVX2 or AVX-512, whichever was included before.
#pragma once

#ifndef PROVIDES_F32_VECTORS
#error "include simd/avx2.h or simd/avx512.h first"
#endif

// Calls the intrinsic of this name that suits the width of `vec`.
#define X86(name, ...) _Generic((vec){0}, __m256: _mm256_##name, __m512: _mm512_##name)(__VA_ARGS__)

// x86's unpack instructions interleave within each 128 bits of a vector, never across them. So the
// 32-bit lanes of each row are first permuted such that the results come out in order.
INLINE void store_interleaved(char *to, const ivec rows[4]) {
    typedef long long bits __attribute__((vector_size(sizeof(vec))));
    ivec order;
    bits permuted[4];
    EACH (i, LANES) order[i] = i % 4 * (LANES / 4) + i / 4;
    EACH (row, 4) permuted[row] = (bits)ivec_permute(rows[row], order);
    bits first[] = {X86(unpacklo_epi8, permuted[0], permuted[1]),
                    X86(unpackhi_epi8, permuted[0], permuted[1])};
    bits last[] = {X86(unpacklo_epi8, permuted[2], permuted[3]),
                   X86(unpackhi_epi8, permuted[2], permuted[3])};
    EACH (i, 2) {
        vec_store(to + 2 * i * sizeof(vec), (vec)X86(unpacklo_epi16, first[i], last[i]));
        vec_store(to + (2 * i + 1) * sizeof(vec), (vec)X86(unpackhi_epi16, first[i], last[i]));
    }
}
