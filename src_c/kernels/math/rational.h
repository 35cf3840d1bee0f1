// tanh and erf, each as a ratio of two polynomials.
#pragma once

#include "kernels/math/clamp.h"
#include "kernels/math/polynomial.h"

// An odd function that tends to -1 and 1, as x P(x^2) / Q(x^2). P and Q have `terms` coefficients
// each, fitted by least squares for |x| up to `limit`. Beyond that the function rounds to -1 or 1.
INLINE vec rational_odd(vec x, float limit, const splat_constant *p, const splat_constant *q,
                        int terms) {
    x = clamp(x, -limit, limit);
    vec square = x * x;
    vec numerator, denominator;
    polynomials(&numerator, &square, 1, p, terms);
    polynomials(&denominator, &square, 1, q, terms);
    return clamp(x * numerator / denominator, -1, 1);
}

INLINE vec vec_tanh(vec x) {
    static const splat_constant p[] = {SPLAT(1.3267146e-08f), SPLAT(2.0542406e-05f),
                                       SPLAT(0.003491398f), SPLAT(0.13377456f), SPLAT(1.0f)};
    static const splat_constant q[] = {SPLAT(7.7396777e-07f), SPLAT(0.00032788765f),
                                       SPLAT(0.025860911f), SPLAT(0.4671077f), SPLAT(1.0f)};
    return rational_odd(x, 9, p, q, 5);
}

INLINE vec vec_erf(vec x) {
    static const splat_constant p[] = {SPLAT(1.9889399e-06f), SPLAT(0.00028409102f),
                                       SPLAT(0.003865236f),   SPLAT(0.05304484f),
                                       SPLAT(0.19313268f),    SPLAT(1.1283791f)};
    static const splat_constant q[] = {SPLAT(3.741794e-05f), SPLAT(0.0011810713f),
                                       SPLAT(0.0151707465f), SPLAT(0.11517747f),
                                       SPLAT(0.504492f),     SPLAT(1.0f)};
    return rational_odd(x, 4, p, q, 6);
}
