// The arithmetic of the GEMM and depthwise tiles on bytes, with the names of float_sums.h. Each
// 4-byte element of an operand is four terms of a sum.
#pragma once

#include "kernels/vectors.h"

typedef ivec word;
enum { WHOLE_WORDS = true };

INLINE word word_of(vec bits) { return vec_bits(bits); }
INLINE word word_fma(word sum, word x, word weights) { return ivec_dot(sum, x, weights); }
INLINE word word_fma_lane(word sum, word weights, quad x, int lane) {
    return ivec_dot_lane(sum, weights, x, lane);
}

typedef ag_epilogue ending;

INLINE ending ending_of(const ag_epilogue *epilogue) { return *epilogue; }

INLINE void end_tile(word *sums, tile_shape shape, const ending *given, char *out, int64_t shift,
                     const int64_t *offsets, int64_t channel) {
    const ending how = *given;
    if (__builtin_expect(!how.multipliers, 0)) {
        vec bits[AG_TILE_ROWS * 4];
        int32_t rectifies = how.low == 0 ? -1 : 0;
        EACH (i, shape.rows * shape.vectors) {
            bits[i] = vec_of_bits(sums[i] & ~(sums[i] >> 31 & rectifies));
        }
        store_tile(bits, shape, out + shift + channel * 4, offsets);
        return;
    }
    vec multipliers[4];
    out = (char *)opaque(out + shift + channel);
    EACH (v, shape.vectors) multipliers[v] = vec_load(how.multipliers + channel + v * LANES);
    EACH (turn, shape.rows) {
        int r = row_in_turn(shape, turn);
        ivec rounded[4];
        EACH (v, shape.vectors) {
            rounded[v] = round_within(vec_of_integers(sums[r * shape.vectors + v]) * multipliers[v],
                                      how.low, how.high);
        }
        ivec_store_bytes(out + offsets[r], rounded, shape.vectors, shape.last_lanes,
                         how.zero_point);
    }
}

static void interleave(char *to, const char *from, int64_t row_stride, int64_t bytes) {
    for (int64_t done = 0; done < bytes; done += VECTOR_BYTES) {
        ivec words[4];
        const char *rows[4];
        EACH (row, 4) rows[row] = from + row * row_stride + done;
        ivec_interleave(words, rows);
        EACH (v, 4) vec_store(to + 4 * done + v * VECTOR_BYTES, vec_of_bits(words[v]));
    }
}
