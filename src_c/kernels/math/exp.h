// Exponentials. All reduce their argument in the usual way: e^x = 2^n e^(x - n ln 2), where n is
// the integer nearest to x / ln 2. The first factor is made by writing n into a float's exponent
// field, and the second is a polynomial.
#pragma once

#include "kernels/math/clamp.h"
#include "kernels/math/masks.h"
#include "kernels/math/polynomial.h"

// Adding this to a float rounds it to an integer n, and leaves n + 127 in the lowest bits, ready
// for vec_bits_to_exponent.
#define EXPONENT_ROUNDER (AG_ROUNDER + 127)

// e^-x within 2e-7, for |x| up to ln(2) / 2.
INLINE void exp_negative_near_zero(vec *y, const vec *x, int count) {
    static const splat_constant coefficients[] = {SPLAT(-8.29029e-3f), SPLAT(4.189812e-2f),
                                                  SPLAT(-0.16667637f), SPLAT(0.49999148f),
                                                  SPLAT(-0.9999997f),  SPLAT(1)};
    polynomials(y, x, count, coefficients, 6);
}

// Finds e^-x = power * e^-rest for up to BATCH vectors, and puts the rest in place of x. The power
// is zero for x from 87.7 to 88, and infinite from -88.4 to -89. Beyond those it means nothing.
INLINE void split_negative_exponent(vec *power, vec *x, int count) {
    static const splat_constant rounder = SPLAT(EXPONENT_ROUNDER);
    AG_ASSERT(count <= BATCH);
    vec minus_log2_e[BATCH];
    EACH (v, count) minus_log2_e[v] = vec_splat(-1.442695f);
    add_products(power, &rounder, x, minus_log2_e, count);
    EACH (v, count) x[v] = vec_fma(x[v], power[v] - rounder.lanes[0], vec_splat(0.69314718f));
    EACH (v, count) power[v] = vec_bits_to_exponent(power[v]);
}

// The quick exponential: e^-x = power * factor, for up to BATCH vectors. The caller multiplies the
// two, as it may be able to fuse that with an add.
//
// The result is zero for x above 87.7 and infinite below -88.4, a little short of float32's range,
// which is harmless in a sigmoid or a softmax. The rounding of ln 2 costs 2e-9 for each doubling.
// Without a fused multiply-add, as in the scalar kernels, the error reaches 4e-6.
INLINE void exp_negative(vec *power, vec *factor, const vec *x, int count) {
    vec rest[BATCH];
    EACH (v, count) rest[v] = clamp(x[v], -89, 88);
    split_negative_exponent(power, rest, count);
    exp_negative_near_zero(factor, rest, count);
}

// Splits x into n ln 2 - rest. Returns the rest.
INLINE vec reduce_exponent(vec x, vec *n) {
    const vec rounder = vec_splat(EXPONENT_ROUNDER);
    *n = vec_fma(rounder, x, vec_splat(1.442695f)) - rounder;
    // ln 2 is split in two terms. The first has so few bits that its product with n is exact.
    const vec rest = vec_fma(-x, *n, vec_splat(0.693359375f));
    return vec_fma(rest, *n, vec_splat(-2.1219444e-4f));
}

// Near both ends of the range, the result is a float but 2^n is not a normal one. So it is applied
// as two factors, each about 2^(n / 2).
INLINE vec times_power_of_two(vec factor, vec n) {
    const vec rounder = vec_splat(EXPONENT_ROUNDER);
    const vec first = vec_fma(rounder, n, vec_splat(0.5f));
    const vec second = (n - (first - rounder)) + rounder;
    return factor * vec_bits_to_exponent(first) * vec_bits_to_exponent(second);
}

// The accurate exponential: e^x over all of float32.
INLINE vec vec_exp(vec x) {
    vec n;
    const vec rest = reduce_exponent(clamp(x, -105, 89), &n);  // these give 0 and infinity
    vec factor;
    exp_negative_near_zero(&factor, &rest, 1);
    return times_power_of_two(factor, n);
}

// e^x - 1, within 3e-7 of its size.
INLINE vec vec_expm1(vec x) {
    static const splat_constant taylor[] = {SPLAT(1.0f / 5040), SPLAT(1.0f / 720),
                                            SPLAT(1.0f / 120),  SPLAT(1.0f / 24),
                                            SPLAT(1.0f / 6),    SPLAT(0.5f)};
    vec n;
    const vec rest = -reduce_exponent(clamp(x, -20, 89), &n);
    vec near;
    polynomials(&near, &rest, 1, taylor, 6);
    near = vec_fma(rest, rest * rest, near);
    // The result is 2^n near + (2^n - 1). It is made at half its size, as 2^128 is no float.
    const vec half = vec_bits_to_exponent(n + (EXPONENT_ROUNDER - 1));
    return select_lanes(MASK(n == 0.0f), near, 2.0f * vec_fma(half - 0.5f, half, near));
}
