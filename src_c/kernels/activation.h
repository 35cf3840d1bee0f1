// Activations as a pass of their own. Each gives NaN for NaN.
#pragma once

#include "kernels/vectors.h"

INLINE vec clamp(vec x, float low, float high) {
    return vec_at_most(vec_at_least(x, vec_splat(low)), vec_splat(high));
}

// Coefficients come highest power first.
INLINE vec polynomial(vec x, const float *coefficients, int count) {
    vec sum = vec_splat(coefficients[0]);
    UNROLL
    for (int i = 1; i < count; i++) sum = vec_fma(vec_splat(coefficients[i]), sum, x);
    return sum;
}

// Within 3e-7 of e^x, relatively; zero below -88 and infinite above 88.4.
INLINE vec exponential(vec x) {
    static const float on_reduced_range[] = {8.297655e-3f, 4.191538e-2f, 0.16667575f,
                                             0.49998895f,  0.9999997f,   1};
    // Adding this leaves the nearest integer, with the exponent's bias, in the lowest bits.
    const float rounder = 0x1.8p23f + 127, log2_e = 1.442695f;
    const float ln2_high = 0.693359375f, ln2_low = -2.1219444e-4f;
    x = clamp(x, -88, 89);
    vec biased = vec_fma(vec_splat(rounder), x, vec_splat(log2_e)), power = biased - rounder;
    vec rest = vec_fma(vec_fma(x, power, vec_splat(-ln2_high)), power, vec_splat(-ln2_low));
    return polynomial(rest, on_reduced_range, 6) * vec_bits_to_exponent(biased);
}

INLINE vec sigmoid(vec x) { return vec_reciprocal(exponential(-x) + 1.0f); }

// max(x, 0) - |x| erfc(|x| / sqrt 2) / 2, with erfc from Abramowitz and Stegun 7.1.26.
INLINE vec gelu(vec x) {
    static const float half_erfc[] = {0.5307027145f, -0.7265760135f, 0.7107068705f, -0.142248368f,
                                      0.127414796f};
    vec size = vec_at_most(vec_distance(x, vec_splat(0)), vec_splat(14));
    vec t = vec_reciprocal(vec_fma(vec_splat(1), size, vec_splat(0.2316419f)));
    vec tail = polynomial(t, half_erfc, 5) * t * exponential(size * size * -0.5f);
    return vec_fma(vec_at_least(x, vec_splat(0)), size, -tail);
}

INLINE vec activated(vec x, ag_activation how) {
    vec zero = vec_splat(0);
    switch (how.kind) {
    case AG_CLIP: return clamp(x, how.low, how.high);
    case AG_LEAKY_RELU:
        return vec_fma(vec_at_least(x, zero), vec_at_most(x, zero), vec_splat(how.slope));
    case AG_HARDSWISH: return x * clamp(vec_fma(vec_splat(0.5f), x, vec_splat(1.0f / 6)), 0, 1);
    case AG_SILU: return x * sigmoid(x);
    case AG_SIGMOID: return sigmoid(x);
    default: return gelu(x);
    }
}

INLINE void activate_step(int64_t offset, int lanes, ag_activation how, int vectors, char *row) {
    vec values[4];
    EACH (v, vectors) {
        values[v] = activated(load_lanes(row + offset + v * VECTOR_BYTES, lanes), how);
    }
    EACH (v, vectors) {
        store_lanes(row + offset + v * VECTOR_BYTES, values[v], lanes);
    }
}

INLINE void activate_rows(ag_activation how, ag_activation_kind kind, char *row, int64_t count,
                          int64_t stride, int64_t width) {
    int64_t bulk = width & -(4 * LANES);  // four at a time, as each is one long chain
    if (kind < AG_CLIP) __builtin_unreachable();
    how.kind = kind;
    for (int64_t i = 0; i < count; i++) {
        for (int64_t offset = 0; offset < bulk * 4; offset += 4 * VECTOR_BYTES) {
            activate_step(offset, LANES, how, 4, row + i * stride);
        }
        EACH_VECTOR(width - bulk, activate_step, how, 1, row + i * stride + bulk * 4);
    }
}

static void activate(const ag_activation *activation, char *rows, int64_t count, int64_t stride,
                     int64_t width) {
    if (stride == width * 4) width *= count, count = 1;
    WITH_CONSTANT(kind, (int)activation->kind, AG_GELU,
                  activate_rows(*activation, kind, rows, count, stride, width));
}
