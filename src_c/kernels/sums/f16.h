// Sums in float16, with the names that sums/f32.h defines.
//
// Each add rounds to 11 bits of the sum so far, so a sum that starts from a large bias may lose
// 2^-11 of that bias with every term. All but short sums therefore start from zero, and get their
// bias in the epilogue: a "late bias".
//
// Needs: a float16 vocabulary.
#pragma once

#ifndef PROVIDES_F16_VECTORS
#error "include a float16 vocabulary first, such as simd/neon_f16.h"
#endif
#ifdef PROVIDES_SUMS
#error "a target has one kind of sums"
#endif
#define PROVIDES_SUMS
#define PROVIDES_F16_SUMS

#include "kernels/sums/floats.h"

#define SUMS_DEPTH_BLOCK AG_HALF_DEPTH_BLOCK
#define SUMS_ADD_BIAS_LAST true

enum { MAX_TERMS_WITH_EARLY_BIAS = 16 };

// One row of a tile. Loading zeros, unlike making them, leaves the vector pipes to the multiplies.
static const sum_vec zero_sums[MAX_TILE_VECTORS];

typedef struct epilogue_state {
    float_epilogue after_bias;
    const char *late_bias;  // NULL if the sums start from the bias, or have none
} epilogue_state;

INLINE epilogue_state epilogue_state_of(const ag_epilogue *epilogue) {
    return (epilogue_state){.after_bias = float_epilogue_of(epilogue)};
}

INLINE void place_bias(epilogue_state *state, const char *bias, int64_t terms) {
    if (terms > MAX_TERMS_WITH_EARLY_BIAS) state->late_bias = bias;
}

INLINE void move_addend(epilogue_state *state, const char *addend) {
    state->after_bias.addend = addend;
}

INLINE const char *initial_sums(const epilogue_state *state, const char *bias) {
    return state->late_bias ? (const char *)zero_sums : bias;
}

INLINE void add_late_bias(sum_vec *sums, tile_shape shape, const char *bias) {
    EACH (v, shape.vectors) {
        sum_vec each = vec_load(bias + v * VECTOR_BYTES);
        EACH (r, shape.rows) sums[r * shape.vectors + v] += each;
    }
}

INLINE void apply_epilogue(sum_vec *sums, tile_shape shape, const epilogue_state *state, char *out,
                           int64_t shift, const int64_t *offsets, int64_t channel) {
    shift += channel * ELEMENT_BYTES;
    if (state->late_bias) add_late_bias(sums, shape, state->late_bias + channel * ELEMENT_BYTES);
    add_clamp_and_store(sums, shape, &state->after_bias, out, shift, offsets);
}
