// The arithmetic of the GEMM and depthwise tiles on bytes, with the names of float_sums.h. Each
// 4-byte element of an operand is four terms of a sum.
#pragma once

#ifdef HAS_SATURATING_NARROWS
#include "kernels/requantize_neon.h"
#else
#include "kernels/requantize.h"
#endif

typedef ivec word;
enum { WHOLE_WORDS = true };

INLINE word word_of(vec bits) { return vec_bits(bits); }
#ifndef HAS_WIDENING_ONLY
INLINE word word_fma(word sum, word x, word weights) { return ivec_dot(sum, x, weights); }
#endif
INLINE word word_fma_lane(word sum, word weights, quad x, int lane) {
    return ivec_dot_lane(sum, weights, x, lane);
}

typedef struct ending {
    const float *multipliers;
    int32_t rectifies;  // a mask
    requantizer bytes;
} ending;

INLINE ending ending_of(const ag_epilogue *epilogue) {
    return (ending){epilogue->multipliers, epilogue->low == 0 ? -1 : 0, requantizer_of(epilogue)};
}

INLINE void end_tile(word *sums, tile_shape shape, const ending *how, char *out, int64_t shift,
                     const int64_t *offsets, int64_t channel) {
    if (__builtin_expect(!how->multipliers, 0)) {
        vec bits[AG_TILE_ROWS * 4];
        EACH (i, shape.rows * shape.vectors) {
            bits[i] = vec_of_bits(sums[i] & ~(sums[i] >> 31 & how->rectifies));
        }
        store_tile(bits, shape, out + shift + channel * 4, offsets);
        return;
    }
    vec multipliers[4];
    EACH (v, shape.vectors) multipliers[v] = vec_load(how->multipliers + channel + v * LANES);
    requantize(sums, shape, multipliers, &how->bytes, (char *)opaque(out + shift + channel),
               offsets);
}
