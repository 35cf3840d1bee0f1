// Activations as a pass of their own. Each gives NaN for NaN.
#pragma once

#include "kernels/vectors.h"

INLINE vec clamp(vec x, float low, float high) {
    return vec_at_most(vec_at_least(x, vec_splat(low)), vec_splat(high));
}

// Each function is one long chain of steps, so it takes a few vectors through each step together.
enum { CHAINS = 4 };

// NEON's FMA overwrites its addend. Loading a constant afresh, unlike copying it from a register,
// takes no vector pipe, so each is stored as wide as any vector.
typedef struct wide_constant {
    _Alignas(64) float lanes[16];
} wide_constant;
#define WIDE(x)                                            \
    {                                                      \
        {                                                  \
            x, x, x, x, x, x, x, x, x, x, x, x, x, x, x, x \
        }                                                  \
    }

// y = constant + a * b
INLINE void add_products(vec *y, const wide_constant *constant, const vec *a, const vec *b,
                         int count) {
    EACH (v, count) y[v] = vec_fma(*(const volatile vec *)constant, a[v], b[v]);
}

// Coefficients come highest power first.
INLINE void polynomials(vec *y, const vec *x, int count, const wide_constant *coefficients,
                        int terms) {
    coefficients = (const wide_constant *)opaque(coefficients);
    EACH (v, count) y[v] = vec_load(coefficients);
    EACH (i, terms - 1) add_products(y, coefficients + i + 1, y, x, count);
}

// e^-x within 2e-7, for |x| up to ln(2) / 2.
INLINE void exp_negative_near_zero(vec *y, const vec *x, int count) {
    static const wide_constant coefficients[] = {WIDE(-8.29029e-3f), WIDE(4.189812e-2f),
                                                 WIDE(-0.16667637f), WIDE(0.49999148f),
                                                 WIDE(-0.9999997f),  WIDE(1)};
    polynomials(y, x, count, coefficients, 6);
}

// e^-x as a power of two times a factor near 1. It is zero above 87.7, and infinite below -88.4,
// which suits a sigmoid or a softmax. The rounding of ln 2 costs 2e-9 for each doubling.
INLINE void decays(vec *power, vec *factor, const vec *x, int count) {
    // Adding this leaves the nearest integer, with the exponent's bias, in the lowest bits.
    static const wide_constant rounder = WIDE(0x1.8p23f + 127);
    vec rest[CHAINS], to_base_two[CHAINS];
    EACH (v, count) rest[v] = clamp(x[v], -89, 88), to_base_two[v] = vec_splat(-1.442695f);
    add_products(power, &rounder, rest, to_base_two, count);
    EACH (v, count) rest[v] = vec_fma(rest[v], power[v] - rounder.lanes[0], vec_splat(0.69314718f));
    EACH (v, count) power[v] = vec_bits_to_exponent(power[v]);
    exp_negative_near_zero(factor, rest, count);
}

INLINE void sigmoids(vec *y, const vec *x, int count) {
    static const wide_constant one = WIDE(1);
    vec power[CHAINS];
    decays(power, y, x, count);
    add_products(y, &one, y, power, count);
    EACH (v, count) y[v] = vec_reciprocal(y[v]);
}

// max(x, 0) - |x| erfc(|x| / sqrt 2) / 2, within 2e-7. The 16th root of that tail is nearly a
// polynomial, which spares an exponential and a division.
INLINE void gelus(vec *x, int count) {
    static const wide_constant root_of_tail[] = {
        WIDE(6.485253e-7f),   WIDE(-8.498534e-6f),  WIDE(-2.8687557e-6f), WIDE(5.870322e-4f),
        WIDE(-1.2608935e-3f), WIDE(-1.7855471e-2f), WIDE(-4.7754005e-2f), WIDE(0.9576033f)};
    vec size[CHAINS], tail[CHAINS], zero = vec_splat(0);
    EACH (v, count) size[v] = vec_at_most(vec_distance(x[v], zero), vec_splat(7));
    polynomials(tail, size, count, root_of_tail, 8);
    EACH (squaring, 4) {
        EACH (v, count) tail[v] *= tail[v];
    }
    EACH (v, count) x[v] = vec_fma(vec_at_least(x[v], zero), size[v], -tail[v]);
}

// In place, on up to CHAINS vectors.
INLINE void activate_vectors(vec *x, int count, ag_activation how) {
    vec gate[CHAINS], zero = vec_splat(0);
    switch (how.kind) {
    case AG_CLIP:
        EACH (v, count) x[v] = clamp(x[v], how.low, how.high);
        return;
    case AG_LEAKY_RELU:
        EACH (v, count) {
            x[v] = vec_fma(vec_at_least(x[v], zero), vec_at_most(x[v], zero), vec_splat(how.slope));
        }
        return;
    case AG_HARDSWISH:
        EACH (v, count) x[v] *= clamp(vec_fma(vec_splat(0.5f), x[v], vec_splat(1.0f / 6)), 0, 1);
        return;
    case AG_SILU:
    case AG_SIGMOID:
        sigmoids(gate, x, count);
        EACH (v, count) x[v] = how.kind == AG_SILU ? x[v] * gate[v] : gate[v];
        return;
    default: gelus(x, count);
    }
}

// `offset` counts as for float32.
INLINE void activate_step(int64_t offset, int lanes, ag_activation how, bool halves, int vectors,
                          char *row) {
    vec values[CHAINS];
    EACH (v, vectors) {
        int64_t at = offset + v * VECTOR_BYTES;
        values[v] = halves ? vec_load_halves(row + (at >> 1), lanes) : load_lanes(row + at, lanes);
    }
    activate_vectors(values, vectors, how);
    EACH (v, vectors) {
        int64_t at = offset + v * VECTOR_BYTES;
        halves ? vec_store_halves(row + (at >> 1), values[v], lanes)
               : store_lanes(row + at, values[v], lanes);
    }
}

INLINE void activate_rows(ag_activation how, ag_activation_kind kind, bool halves, char *row,
                          int64_t count, int64_t stride, int64_t width) {
    const int64_t item_bytes = halves ? 2 : 4;
    if (stride == width * item_bytes) width *= count, count = 1;
    int64_t bulk = width & -(CHAINS * LANES);
    if (kind < AG_CLIP) __builtin_unreachable();
    how.kind = kind;
    for (int64_t i = 0; i < count; i++) {
        for (int64_t offset = 0; offset < bulk * 4; offset += CHAINS * VECTOR_BYTES) {
            activate_step(offset, LANES, how, halves, CHAINS, row + i * stride);
        }
        EACH_VECTOR(width - bulk, activate_step, how, halves, 1,
                    row + i * stride + bulk * item_bytes);
    }
}

static void activate(const ag_activation *activation, char *rows, int64_t count, int64_t stride,
                     int64_t width) {
    WITH_CONSTANT(kind, (int)activation->kind, AG_GELU,
                  activate_rows(*activation, kind, false, rows, count, stride, width));
}

// In float32, whose range the exponentials need.
static void activate_halves(const ag_activation *activation, char *rows, int64_t count,
                            int64_t stride, int64_t width) {
    WITH_CONSTANT(kind, (int)activation->kind, AG_GELU,
                  activate_rows(*activation, kind, true, rows, count, stride, width));
}
