// The arithmetic of the GEMM and depthwise tiles, in float32 or float16. A `word` is a vector of
// operands or of sums; integer_sums.h gives the same names.
#pragma once

#include "kernels/vectors.h"

typedef vec word;
enum { WHOLE_WORDS = false };  // whether inputs are always staged, with room after their end

INLINE word word_of(vec bits) { return bits; }
INLINE word word_fma(word sum, word x, word weights) { return vec_fma(sum, x, weights); }
INLINE word word_fma_lane(word sum, word weights, quad x, int lane) {
    return vec_fma_lane(sum, weights, x, lane);
}

typedef struct ending {
    const char *addend;
    clamping clamp;
#ifdef HAS_HALF_LANES
    const char *late_bias;  // or NULL if the sums start from the bias
#endif
} ending;

INLINE ending ending_of(const ag_epilogue *epilogue) {
    return (ending){epilogue->addend, .clamp = clamping_of(epilogue)};
}

#ifdef HAS_HALF_LANES
// A float16 sum that starts from a large bias may lose 2^-11 of it with each term. So a longer one
// than this starts from zeros, and gets its bias at the end.
enum { MOST_TERMS_ON_BIAS = 16 };
static const word zeros[4];  // for one row of a tile: loading them keeps off the vector pipes

INLINE void add_late_bias(word *sums, tile_shape shape, const char *bias) {
    EACH (v, shape.vectors) {
        word each = vec_load(bias + v * VECTOR_BYTES);
        EACH (r, shape.rows) sums[r * shape.vectors + v] += each;
    }
}
#endif

// Ends the sums of the channels from `channel` on, and stores row r at out + shift + offsets[r].
INLINE void end_tile(word *sums, tile_shape shape, const ending *how, char *out, int64_t shift,
                     const int64_t *offsets, int64_t channel) {
    shift += channel * ELEMENT;
#ifdef HAS_HALF_LANES
    if (how->late_bias) add_late_bias(sums, shape, how->late_bias + channel * ELEMENT);
#endif
    if (__builtin_expect(how->addend != NULL, 0)) {
        EACH (r, shape.rows) {
            const char *addend = opaque(how->addend + shift + offsets[r]);
            EACH (v, shape.vectors) {
                sums[r * shape.vectors + v] +=
                    load_lanes(addend + v * VECTOR_BYTES, lanes_of(shape, v));
            }
        }
    }
    clamp_all(sums, shape.rows * shape.vectors, &how->clamp);
    store_tile(sums, shape, (char *)opaque(out + shift), offsets);
}
