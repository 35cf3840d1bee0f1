// Comparing and choosing, lane by lane.
#pragma once

#include "kernels/f32_vectors.h"

// All ones in the lanes where a comparison holds. C gives that for vectors, but 1 for a scalar.
#define MASK(comparison) (LANES == 1 ? -(ivec)(comparison) : (ivec)(comparison))

INLINE ivec select_integers(ivec mask, ivec chosen, ivec other) {
    return (chosen & mask) | (other & ~mask);
}

INLINE vec select_lanes(ivec mask, vec chosen, vec other) {
    return vec_of_bits(select_integers(mask, vec_bits(chosen), vec_bits(other)));
}

// Zero in the lanes that the mask leaves out.
INLINE vec masked(vec x, ivec mask) { return vec_of_bits(vec_bits(x) & mask); }
INLINE vec truth(ivec mask) { return masked(vec_splat(1), mask); }

// `flip` is 0, or the sign bit to negate.
INLINE vec flipped(vec x, int32_t flip) { return vec_of_bits(vec_bits(x) ^ flip); }
INLINE vec vec_abs(vec x) { return vec_of_bits(vec_bits(x) & INT32_MAX); }
// NaN in either gives NaN.
INLINE vec vec_min(vec a, vec b) { return -vec_max(-a, -b); }

INLINE ivec ivec_splat(int32_t x) { return (ivec){0} + x; }

INLINE ivec ivec_load(const void *from) {
    ivec x;
    __builtin_memcpy(&x, from, sizeof x);
    return x;
}

INLINE void ivec_store(void *to, ivec x) { __builtin_memcpy(to, &x, sizeof x); }

// 0, 1, 2 and so on.
INLINE ivec lane_numbers(void) {
    static const int32_t numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    _Static_assert(sizeof numbers >= sizeof(ivec), "each lane has a number");
    return ivec_load(numbers);
}
