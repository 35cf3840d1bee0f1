// Sums in float32.
//
// The "sums" component tells the GEMM and depthwise tiles how to start a sum, how to add a product
// to it, and what epilogue turns it into a result. This header, with sums/floats.h, is also its
// definition: sums/f16.h and sums/i32.h give the same names.
//
// Needs: a float32 vocabulary.
#pragma once

#ifdef PROVIDES_SUMS
#error "a target has one kind of sums"
#endif
#define PROVIDES_SUMS

#include "kernels/f32_vectors.h"
#include "kernels/sums/floats.h"

// For the fields of ag_gemm_kernel with these names.
#define SUMS_DEPTH_BLOCK AG_DEPTH_BLOCK
#define SUMS_ADD_BIAS_LAST false

// What a kernel works out from its ag_epilogue once, for all of its tiles.
typedef float_epilogue epilogue_state;

INLINE epilogue_state epilogue_state_of(const ag_epilogue *epilogue) {
    return float_epilogue_of(epilogue);
}

// Decides whether sums of so many terms start from their bias, or get it in the epilogue. In
// float32 they always start from it, which costs no add.
INLINE void place_bias(epilogue_state *state, const char *bias, int64_t terms) {
    (void)state;
    (void)bias;
    (void)terms;
}

// Gives the tiles that follow another addend.
INLINE void move_addend(epilogue_state *state, const char *addend) { state->addend = addend; }

// Where a row of a tile loads its first values from, given the bias of its columns.
INLINE const char *initial_sums(const epilogue_state *state, const char *bias) {
    (void)state;
    return bias;
}

// Turns a tile of sums into results and stores them. The tile's first column is `channel`, and
// channel 0 of its row r is at out + shift + offsets[r].
INLINE void apply_epilogue(sum_vec *sums, tile_shape shape, const epilogue_state *state, char *out,
                           int64_t shift, const int64_t *offsets, int64_t channel) {
    add_clamp_and_store(sums, shape, state, out, shift + channel * ELEMENT_BYTES, offsets);
}
