// store_interleaved of simd/scalar_bytes.h, on AVX2 or AVX-512, whichever was included before.
#pragma once

#define X86(name, ...) _Generic((vec){0}, __m256: _mm256_##name, __m512: _mm512_##name)(__VA_ARGS__)

// Unpacking stays within each 128 bits, so the words are first dealt out to where they are needed.
INLINE void store_interleaved(char *to, const ivec rows[4]) {
    typedef long long bits __attribute__((vector_size(sizeof(vec))));
    ivec order;
    bits dealt[4];
    EACH (i, LANES) order[i] = i % 4 * (LANES / 4) + i / 4;
    EACH (row, 4) dealt[row] = (bits)ivec_permute(rows[row], order);
    bits first[] = {X86(unpacklo_epi8, dealt[0], dealt[1]), X86(unpackhi_epi8, dealt[0], dealt[1])};
    bits last[] = {X86(unpacklo_epi8, dealt[2], dealt[3]), X86(unpackhi_epi8, dealt[2], dealt[3])};
    EACH (half, 2) {
        vec_store(to + 2 * half * sizeof(vec), (vec)X86(unpacklo_epi16, first[half], last[half]));
        vec_store(to + (2 * half + 1) * sizeof(vec),
                  (vec)X86(unpackhi_epi16, first[half], last[half]));
    }
}
