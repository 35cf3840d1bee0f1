// Rounding floats to small integers with an add, which is cheaper than a conversion.
#pragma once

#include "kernels/f32_vectors.h"
#include "kernels/math/clamp.h"

// Clamps, and rounds half to even. Returns AG_ROUNDER_BITS plus the integer, so the low bits are
// those of the integer: see AG_ROUNDER. Both bounds must be within 2^22 of zero.
//
// The clamp also stands between the add and a multiply of the caller's. The compiler could
// otherwise fuse those two, and ties would round differently.
INLINE ivec round_within(vec x, float low, float high) {
    return vec_bits(clamp(x, low, high) + AG_ROUNDER);
}
