// As many float64 as a vector has lanes, for the few steps that need their precision. They fill two
// registers, so functions take them by address.
#pragma once

#include "kernels/f32_vectors.h"

typedef double doubles __attribute__((vector_size(2 * VECTOR_BYTES)));
// A vector even where `vec` is a plain float.
typedef float float_lanes __attribute__((vector_size(VECTOR_BYTES)));

INLINE void widen(doubles *to, vec x) {
    float_lanes lanes;
    __builtin_memcpy(&lanes, &x, sizeof x);
    *to = __builtin_convertvector(lanes, doubles);
}

INLINE vec narrowed(const doubles *from) {
    const float_lanes lanes = __builtin_convertvector(*from, float_lanes);
    vec x;
    __builtin_memcpy(&x, &lanes, sizeof x);
    return x;
}
