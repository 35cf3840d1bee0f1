// Exact sums of integer products in int32, with the names that sums/f32.h defines. An element of an
// operand is four bytes (or two int16), and so adds that many terms to a sum.
//
// Needs: a vocabulary of bytes, and a requantizer.
#pragma once

#ifndef PROVIDES_DOT_BY_LANE
#error "include a vocabulary of bytes first, such as simd/dot_bytes.h"
#endif
#ifndef PROVIDES_REQUANTIZE
#error "include kernels/sums/requantize_portable.h or requantize_neon.h first"
#endif
#ifdef PROVIDES_SUMS
#error "a target has one kind of sums"
#endif
#define PROVIDES_SUMS
#define PROVIDES_I32_SUMS

#include "kernels/f32_vectors.h"
#include "kernels/sums/tile.h"

#define SUMS_DEPTH_BLOCK INT64_MAX
#define SUMS_ADD_BIAS_LAST false

typedef ivec sum_vec;

// The depthwise input comes from `interleave`, which pads each pixel to whole vectors.
enum { INPUTS_ARE_PADDED = true };

INLINE sum_vec as_sum_vec(vec bits) { return vec_bits(bits); }

// ARMv8.0 has no ivec_dot. Its depthwise kernel is depthwise/tap_list.h, which does without.
#ifdef PROVIDES_BYTE_DOT
#define PROVIDES_SUM_FMA
INLINE sum_vec sum_fma(sum_vec sum, sum_vec x, sum_vec weights) {
    return ivec_dot(sum, x, weights);
}
#endif

INLINE sum_vec sum_fma_lane(sum_vec sum, sum_vec weights, quad x, int lane) {
    return ivec_dot_lane(sum, weights, x, lane);
}

typedef struct epilogue_state {
    const float *multipliers;  // NULL if the results are the int32 sums themselves
    bool resumes, rectifies;   // for int32 results: add what the output holds, and apply ReLU
    requantizer to_bytes;
    const int32_t *input_sums, *excesses;
    const int64_t *first_c_row;
} epilogue_state;

INLINE epilogue_state epilogue_state_of(const ag_epilogue *epilogue) {
    AG_ASSERT(!epilogue->addend || !epilogue->multipliers);
    return (epilogue_state){
        .multipliers = epilogue->multipliers,
        .resumes = epilogue->addend != NULL,
        .rectifies = epilogue->low == 0,
        .to_bytes = requantizer_of(epilogue),
        .input_sums = epilogue->input_sums,
        .excesses = epilogue->excesses,
        .first_c_row = epilogue->first_c_row,
    };
}

// The sums are exact, so they always start from their bias.
INLINE void place_bias(epilogue_state *state, const char *bias, int64_t terms) {
    (void)state;
    (void)bias;
    (void)terms;
}

// The addend is the output, and so moves with it.
INLINE void move_addend(epilogue_state *state, const char *addend) {
    (void)state;
    (void)addend;
}

INLINE const char *initial_sums(const epilogue_state *state, const char *bias) {
    (void)state;
    return bias;
}

// Adds a row of vectors in memory. Here and below, sums wrap, as their products do.
INLINE void add_sums(sum_vec *sums, int vectors, const char *row) {
    EACH (v, vectors) {
        const unsigned_ivec more = (unsigned_ivec)vec_bits(vec_load(row + v * VECTOR_BYTES));
        sums[v] = (sum_vec)((unsigned_ivec)sums[v] + more);
    }
}

// A resumed row is read by whole vectors.
INLINE void store_sums(sum_vec *sums, tile_shape shape, const epilogue_state *state, char *out,
                       const int64_t *offsets) {
    if (state->resumes) {
        EACH (r, shape.rows) {
            add_sums(sums + r * shape.vectors, shape.vectors, opaque(out + offsets[r]));
        }
    }
    if (state->rectifies) {
        // Shifting by 31 gives all ones where a sum is negative.
        EACH (i, shape.rows * shape.vectors) sums[i] &= ~(sums[i] >> 31);
    }
    vec bits[AG_TILE_ROWS * MAX_TILE_VECTORS];
    EACH (i, shape.rows * shape.vectors) bits[i] = vec_of_bits(sums[i]);
    store_tile(bits, shape, out, offsets);
}

// Adds what centred weights lack.
INLINE void add_excesses(sum_vec *sums, tile_shape shape, const int32_t *input_sums,
                         const int32_t *excesses) {
    EACH (v, shape.vectors) {
        const unsigned_ivec excess = (unsigned_ivec)vec_bits(vec_load(excesses + v * LANES));
        EACH (r, shape.rows) {
            sum_vec *sum = sums + r * shape.vectors + v;
            *sum = (sum_vec)((unsigned_ivec)*sum + excess * (uint32_t)input_sums[r]);
        }
    }
}

INLINE void apply_epilogue(sum_vec *sums, tile_shape shape, const epilogue_state *state, char *out,
                           int64_t shift, const int64_t *offsets, int64_t channel) {
    AG_ASSERT(shape.vectors <= MAX_TILE_VECTORS);
    AG_ASSERT(shape.rows * shape.vectors <= AG_TILE_ROWS * MAX_TILE_VECTORS);
    if (__builtin_expect(state->input_sums != NULL, 0)) {
        add_excesses(sums, shape, state->input_sums + (offsets - state->first_c_row),
                     state->excesses + channel);
    }
    if (__builtin_expect(!state->multipliers, 0)) {
        store_sums(sums, shape, state, out + shift + channel * ELEMENT_BYTES, offsets);
        return;
    }
    requantize(sums, shape, state->multipliers, channel, &state->to_bytes,
               (char *)opaque(out + shift + channel), offsets);
}
