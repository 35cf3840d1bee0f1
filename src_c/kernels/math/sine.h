// The sine and the cosine, within 2e-7 of the result's size, or 2e-11 where that is more.
#pragma once

#include "kernels/math/doubles.h"
#include "kernels/math/masks.h"
#include "kernels/math/polynomial.h"

OUTLINE vec library_sines(vec x, bool is_cosine) {
    float lanes[LANES];
    vec_store(lanes, x);
    for (int i = 0; i < LANES; i++) lanes[i] = is_cosine ? cosf(lanes[i]) : sinf(lanes[i]);
    return vec_load(lanes);
}

// x is split into quarter turns and a rest, in float64. Both functions of the rest are their Taylor
// series, and the quarter turns choose one of them and a sign.
INLINE vec vec_sine(vec x, bool is_cosine) {
    static const splat_constant of_sine[] = {SPLAT(1.0f / 362880), SPLAT(-1.0f / 5040),
                                             SPLAT(1.0f / 120), SPLAT(-1.0f / 6)};
    static const splat_constant of_cosine[] = {SPLAT(-1.0f / 3628800), SPLAT(1.0f / 40320),
                                               SPLAT(-1.0f / 720),     SPLAT(1.0f / 24),
                                               SPLAT(-0.5f),           SPLAT(1)};
    const vec size = vec_abs(x);
    const ivec is_near = MASK(size < 0x1p17f);
    const vec turns = vec_round(masked(size, is_near) * 0.63661977f);
    doubles wide_rest;
    doubles wide_turns;
    widen(&wide_rest, size);
    widen(&wide_turns, turns);
    wide_rest -= wide_turns * 1.5707963267948966;
    const vec rest = narrowed(&wide_rest);
    const vec square = rest * rest;
    vec sine;
    vec cosine;
    polynomials(&sine, &square, 1, of_sine, 4);
    polynomials(&cosine, &square, 1, of_cosine, 6);
    sine = vec_fma(rest, rest * square, sine);
    const ivec quarter = ivec_of_reals(turns) + (int32_t)is_cosine;
    ivec sign = MASK((quarter & 2) != 0);
    if (!is_cosine) sign ^= vec_bits(x);
    const vec unsigned_y = select_lanes(MASK((quarter & 1) != 0), cosine, sine);
    const vec y = vec_of_bits(vec_bits(unsigned_y) ^ (sign & INT32_MIN));
    return ivec_any(~is_near) ? select_lanes(is_near, y, library_sines(x, is_cosine)) : y;
}
