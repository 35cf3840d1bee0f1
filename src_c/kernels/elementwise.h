// Arithmetic on rows, element by element.
#pragma once

#include "kernels/activation.h"

// e^x = 2^n e^(x - n ln 2), over all of float32. At both ends 2^n is not a normal number though the
// result can be held, so it is applied as two factors.
INLINE vec exponential(vec x) {
    // Adding this leaves the nearest integer, with the exponent's bias, in the lowest bits.
    const vec rounder = vec_splat(0x1.8p23f + 127);
    x = clamp(x, -105, 89);  // which give 0 and infinity
    vec n = vec_fma(rounder, x, vec_splat(1.442695f)) - rounder;
    // The first part of ln 2 has so few bits that its product with n is exact.
    vec rest = vec_fma(-x, n, vec_splat(0.693359375f));
    rest = vec_fma(rest, n, vec_splat(-2.1219444e-4f));
    vec factor;
    exp_negative_near_zero(&factor, &rest, 1);
    vec first = vec_fma(rounder, n, vec_splat(0.5f));
    vec second = (n - (first - rounder)) + rounder;
    return factor * vec_bits_to_exponent(first) * vec_bits_to_exponent(second);
}

// Selects by the sign bit, so that an infinite or NaN slope does not reach a positive x.
INLINE vec prelu(vec x, vec slope) {
    ivec negative = vec_bits(x + 0.0f) >> 31;  // the sum turns -0 into 0
    return vec_of_bits((vec_bits(x * slope) & negative) | (vec_bits(x) & ~negative));
}

// x P(x^2) / Q(x^2), fitted by least squares up to `reach`, beyond which the function is +-1.
INLINE vec saturating(vec x, float reach, const wide_constant *p, const wide_constant *q,
                      int terms) {
    x = clamp(x, -reach, reach);
    vec square = x * x, above, below;
    polynomials(&above, &square, 1, p, terms), polynomials(&below, &square, 1, q, terms);
    return clamp(x * above / below, -1, 1);
}

INLINE vec hyperbolic_tangent(vec x) {
    static const wide_constant p[] = {WIDE(1.3267146e-08f), WIDE(2.0542406e-05f),
                                      WIDE(0.003491398f), WIDE(0.13377456f), WIDE(1.0f)};
    static const wide_constant q[] = {WIDE(7.7396777e-07f), WIDE(0.00032788765f),
                                      WIDE(0.025860911f), WIDE(0.4671077f), WIDE(1.0f)};
    return saturating(x, 9, p, q, 5);
}

INLINE vec error_function(vec x) {
    static const wide_constant p[] = {WIDE(1.9889399e-06f), WIDE(0.00028409102f),
                                      WIDE(0.003865236f),   WIDE(0.05304484f),
                                      WIDE(0.19313268f),    WIDE(1.1283791f)};
    static const wide_constant q[] = {WIDE(3.741794e-05f), WIDE(0.0011810713f), WIDE(0.0151707465f),
                                      WIDE(0.11517747f),   WIDE(0.504492f),     WIDE(1.0f)};
    return saturating(x, 4, p, q, 6);
}

INLINE vec raised(vec base, vec exponent) {
    float bases[LANES], exponents[LANES];
    vec_store(bases, base), vec_store(exponents, exponent);
    for (int i = 0; i < LANES; i++) bases[i] = powf(bases[i], exponents[i]);
    return vec_load(bases);
}

INLINE vec applied(ag_operation operation, const vec x[3]) {
    vec a = x[0], zero = vec_splat(0);
    switch (operation) {
    case AG_OP_ABS: return vec_distance(a, zero);
    case AG_OP_SQRT: return vec_sqrt(a);
    case AG_OP_EXP: return exponential(a);
    case AG_OP_ERF: return error_function(a);
    case AG_OP_TANH: return hyperbolic_tangent(a);
    case AG_OP_ADD: return a + x[1];
    case AG_OP_SUBTRACT: return a - x[1];
    case AG_OP_MULTIPLY: return a * x[1];
    case AG_OP_DIVIDE: return a / x[1];
    case AG_OP_MINIMUM: return -vec_max(-a, -x[1]);
    case AG_OP_MAXIMUM: return vec_max(a, x[1]);
    case AG_OP_POWER: return raised(a, x[1]);
    case AG_OP_PRELU: return prelu(a, x[1]);
    case AG_OP_MULTIPLY_ADD: return vec_fma(x[2], a, x[1]);
    default: return a;
    }
}

// A repeated input is a step's worth of copies, with a mask that keeps every offset at its start.
typedef struct row_input {
    const char *at;
    int64_t mask;
} row_input;

INLINE void map_step(int64_t offset, int lanes, ag_operation operation, int inputs, int vectors,
                     const row_input *in, char *out) {
    vec x[CHAINS][3] = {0};
    EACH (i, inputs) {
        const char *at = in[i].at + (offset & in[i].mask);
        EACH (v, vectors) x[v][i] = load_lanes(at + v * VECTOR_BYTES, lanes);
    }
    EACH (v, vectors) store_lanes(out + offset + v * VECTOR_BYTES, applied(operation, x[v]), lanes);
}

INLINE void map_rows(const ag_rows *rows, ag_operation operation) {
    const int inputs = 1 + (operation >= AG_OP_ADD) + (operation == AG_OP_MULTIPLY_ADD);
    // These are so short that the loop around a single vector would cost more than they do.
    const bool unrolls =
        operation == AG_OP_ADD || operation == AG_OP_MULTIPLY || operation == AG_OP_MULTIPLY_ADD;
    const ag_rows given = *rows;  // which no store can alias
    const int64_t bulk = unrolls ? given.width & -(CHAINS * LANES) : 0;
    for (int64_t row = 0; row < given.count; row++) {
        vec copies[3][CHAINS];
        row_input in[3];
        EACH (i, inputs) {
            in[i] = (row_input){given.data[i + 1] + row * given.strides[i + 1], -1};
            if (!given.repeated[i + 1]) continue;
            EACH (v, CHAINS) copies[i][v] = vec_splat(*(const float *)in[i].at);
            in[i] = (row_input){(const char *)copies[i], 0};
        }
        char *out = given.data[0] + row * given.strides[0];
        for (int64_t offset = 0; offset < bulk * 4; offset += CHAINS * VECTOR_BYTES) {
            map_step(offset, LANES, operation, inputs, CHAINS, in, out);
        }
        EACH (i, inputs) in[i].at += bulk * 4 & in[i].mask;
        EACH_VECTOR(given.width - bulk, map_step, operation, inputs, 1, in, out + bulk * 4);
    }
}

static void map_elements(const ag_rows *rows) {
    EACH (operation, AG_OP_MULTIPLY_ADD + 1) {
        if (operation == (int)rows->operation) map_rows(rows, (ag_operation)operation);
    }
}
