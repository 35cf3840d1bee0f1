// From floats to the bits of small integers.
#pragma once

#include "kernels/vectors.h"

// Rounds half to even within bounds of less than 2^22, leaving the integer in the lowest bits.
// Clamping first also keeps the compiler from fusing the caller's multiply with this add.
INLINE ivec round_within(vec x, float low, float high) {
    return vec_bits(vec_at_most(vec_at_least(x, vec_splat(low)), vec_splat(high)) + AG_ROUNDER);
}
