// Logarithms, and the functions that are made of one and an exponential.
//
// All rest on log((1 + s) / (1 - s)) = 2s (1 + s^2 / 3 + s^4 / 5 + ...), which converges quickly.
#pragma once

#include <float.h>

#include "kernels/math/doubles.h"
#include "kernels/math/exp.h"
#include "kernels/math/masks.h"

#define LN_2 0.6931471805599453

// 1 / first + square / (first + 2) + ..., as far as the term with 1 / last. Both are odd, from 3
// to 13.
INLINE vec log_series(vec square, int first, int last) {
    static const splat_constant coefficients[] = {SPLAT(1.0f / 13), SPLAT(1.0f / 11),
                                                  SPLAT(1.0f / 9),  SPLAT(1.0f / 7),
                                                  SPLAT(1.0f / 5),  SPLAT(1.0f / 3)};
    vec sum;
    polynomials(&sum, &square, 1, coefficients + (13 - last) / 2, (last - first) / 2 + 1);
    return sum;
}

// Splits a positive number into 2^exponent times the result, which is from sqrt(1/2) to sqrt(2).
INLINE vec split_exponent(vec x, vec *exponent) {
    enum { ROOT_HALF_BITS = 0x3F3504F3, FRACTION_BITS = 23 };
    const ivec is_subnormal = MASK(x < FLT_MIN);
    const vec normal = x * select_lanes(is_subnormal, vec_splat(0x1p23f), vec_splat(1));
    const ivec above = (vec_bits(normal) & INT32_MAX) - ROOT_HALF_BITS;
    *exponent = vec_of_integers((above >> FRACTION_BITS) - (is_subnormal & FRACTION_BITS));
    return vec_of_bits((above & ((1 << FRACTION_BITS) - 1)) + ROOT_HALF_BITS);
}

// Within 2e-7 of the result's size.
INLINE vec vec_log(vec x) {
    vec exponent;
    const vec f = split_exponent(x, &exponent) - 1.0f;
    const vec s = f / (f + 2.0f);
    // As 2s is f - s f, the rounding of s reaches only a small correction.
    const vec correction = s * (f - 2.0f * (s * s) * log_series(s * s, 3, 9));
    const vec y = vec_fma(f - correction, exponent, vec_splat(0.69314718f));
    const vec of_others = select_lanes(MASK(x == 0.0f), vec_splat(-INFINITY), vec_splat(NAN));
    return select_lanes(MASK(x > 0.0f), select_lanes(MASK(x < INFINITY), y, x), of_others);
}

// log(1 + e^x), within 6e-7 of the result's size.
INLINE vec vec_softplus(vec x) {
    const vec small = vec_exp(-vec_abs(x));
    const vec twice_s = small / vec_fma(vec_splat(1), small, vec_splat(0.5f));
    const vec square = 0.25f * twice_s * twice_s;
    return vec_at_least(x, vec_splat(0)) +
           vec_fma(twice_s, twice_s * square, log_series(square, 3, 13));
}

// x tanh(softplus(x)), in which the logarithm cancels. Within 6e-7 of the result's size, unless e^x
// is subnormal.
INLINE vec vec_mish(vec x) {
    const vec power = vec_exp(vec_at_most(x, vec_splat(20)));
    const vec n = power * (power + 2.0f);
    return x * (n / (n + 2.0f));
}

// base^exponent, for a finite positive base and a finite exponent. An error in the logarithm is
// multiplied by the exponent, so all but the small terms of each series are in float64.
// A result that float32 can hold, such as 10^3, is thus exact.
INLINE vec positive_power(vec base, vec exponent) {
    vec k;
    const vec m = split_exponent(base, &k);
    doubles s;
    doubles t;
    doubles y;
    widen(&s, m);
    widen(&t, k);
    widen(&y, exponent);
    s = (s - 1.0) / (s + 1.0);
    const doubles square = s * s;
    doubles series;
    widen(&series, log_series(narrowed(&square), 5, 13));
    series = (series * square + 1.0 / 3) * square + 1.0;
    t = y * (t + s * series * (2 / LN_2));

    // 2^t = 2^n e^rest
    const vec rough = narrowed(&t);
    const vec n = vec_round(clamp(rough, -160, 130));
    doubles rest;
    widen(&rest, n);
    rest = (t - rest) * LN_2;
    static const splat_constant taylor[] = {SPLAT(1.0f / 40320), SPLAT(1.0f / 5040),
                                            SPLAT(1.0f / 720),   SPLAT(1.0f / 120),
                                            SPLAT(1.0f / 24),    SPLAT(1.0f / 6)};
    const vec rough_rest = narrowed(&rest);
    vec tail;
    polynomials(&tail, &rough_rest, 1, taylor, 6);
    doubles factor;
    widen(&factor, tail);
    factor = ((factor * rest + 0.5) * rest + 1.0) * rest + 1.0;
    const ivec is_in_range = MASK(vec_distance(rough, n) < 1.0f);
    return times_power_of_two(select_lanes(is_in_range, narrowed(&factor), vec_splat(1)), n);
}

OUTLINE vec library_powers(vec base, vec exponent) {
    float bases[LANES];
    float exponents[LANES];
    vec_store(bases, base);
    vec_store(exponents, exponent);
    for (int i = 0; i < LANES; i++) bases[i] = powf(bases[i], exponents[i]);
    return vec_load(bases);
}

// Within 7e-8 of the result's size. The C library gets the lanes with an infinity or NaN.
OUTLINE vec vec_pow(vec base, vec exponent) {
    if (LANES == 1) return library_powers(base, exponent);
    const ivec is_zero = MASK(base == 0.0f);
    const vec of_zero =
        select_lanes(MASK(exponent < 0.0f), vec_splat(INFINITY), truth(MASK(exponent == 0.0f)));
    vec y = select_lanes(is_zero, of_zero, positive_power(vec_abs(base), exponent));
    const ivec is_whole = MASK(vec_round(exponent) == exponent);
    const ivec is_odd = is_whole & MASK(vec_round(0.5f * exponent) * 2.0f != exponent);
    y = vec_of_bits(vec_bits(y) | (vec_bits(base) & is_odd & INT32_MIN));
    y = select_lanes(MASK(base < 0.0f) & ~is_whole, vec_splat(NAN), y);
    const ivec is_special = ~(MASK(vec_abs(base) < INFINITY) & MASK(vec_abs(exponent) < INFINITY));
    return ivec_any(is_special) ? select_lanes(is_special, library_powers(base, exponent), y) : y;
}
