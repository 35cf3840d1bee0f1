// Arithmetic on rows of float32, element by element.
//
// To add a function, list it in AG_ELEMENTWISE_FUNCTIONS, and give it a case in apply_elementwise.
//
// Needs: a float32 vocabulary.
#pragma once

#include "kernels/f32_vectors.h"
#include "kernels/math/doubles.h"
#include "kernels/math/exp.h"
#include "kernels/math/log.h"
#include "kernels/math/masks.h"
#include "kernels/math/rational.h"
#include "kernels/math/sine.h"
#include "kernels/rows/map.h"

// Zeros give +0.
INLINE vec vec_sign(vec x) {
    return select_lanes(MASK(x == x), truth(MASK(x > 0.0f)) - truth(MASK(x < 0.0f)), x);
}

INLINE vec quantized_level(vec x, vec scale, vec zero_point) {
    const vec level = vec_round(x / scale);
    return masked(level, MASK(level == level)) + zero_point;
}

// A quotient in float64 is never rounded as far as the next integer. Dividing by 0 gives 0. That
// and -1, by which the lowest integer overflows, are done by multiplying.
INLINE ivec int32_quotient(ivec a, ivec b) {
    typedef int32_t signed_lanes __attribute__((vector_size(VECTOR_BYTES)));
    typedef uint32_t unsigned_lanes __attribute__((vector_size(VECTOR_BYTES)));
    signed_lanes dividend;
    signed_lanes divisor;
    __builtin_memcpy(&dividend, &a, sizeof a);
    __builtin_memcpy(&divisor, &b, sizeof b);
    const signed_lanes multiplies = (divisor == 0) | (divisor == -1);
    const doubles exact = __builtin_convertvector(dividend, doubles) /
                          __builtin_convertvector((divisor & ~multiplies) - multiplies, doubles);
    const unsigned_lanes factor = (unsigned_lanes)((divisor & multiplies) | (1 & ~multiplies));
    const unsigned_lanes quotient =
        (unsigned_lanes) __builtin_convertvector(exact, signed_lanes) * factor;
    return ivec_load(&quotient);
}

// `function` is a constant, so the switch folds away.
INLINE vec apply_elementwise(ag_elementwise function, const vec x[AG_MAX_ROW_INPUTS]) {
    switch (function) {
    case AG_ELEMENTWISE_ABS: return vec_abs(x[0]);
    case AG_ELEMENTWISE_NEGATE: return -x[0];
    case AG_ELEMENTWISE_ROUND: return vec_round(x[0]);
    case AG_ELEMENTWISE_SQRT: return vec_sqrt(x[0]);
    case AG_ELEMENTWISE_EXP: return vec_exp(x[0]);
    case AG_ELEMENTWISE_SIGN: return vec_sign(x[0]);
    case AG_ELEMENTWISE_FLOOR: return vec_floor(x[0]);
    case AG_ELEMENTWISE_CEIL: return -vec_floor(-x[0]);
    case AG_ELEMENTWISE_EXPM1: return vec_expm1(x[0]);
    case AG_ELEMENTWISE_LOG: return vec_log(x[0]);
    case AG_ELEMENTWISE_SIN: return vec_sine(x[0], false);
    case AG_ELEMENTWISE_COS: return vec_sine(x[0], true);
    case AG_ELEMENTWISE_SOFTPLUS: return vec_softplus(x[0]);
    case AG_ELEMENTWISE_MISH: return vec_mish(x[0]);
    case AG_ELEMENTWISE_ERF: return vec_erf(x[0]);
    case AG_ELEMENTWISE_TANH: return vec_tanh(x[0]);
    case AG_ELEMENTWISE_RELU: return vec_at_least(x[0], vec_splat(0));
    case AG_ELEMENTWISE_ADD: return x[0] + x[1];
    case AG_ELEMENTWISE_SUBTRACT: return x[0] - x[1];
    case AG_ELEMENTWISE_MULTIPLY: return x[0] * x[1];
    case AG_ELEMENTWISE_DIVIDE: return x[0] / x[1];
    case AG_ELEMENTWISE_INT32_QUOTIENT:
        return vec_of_bits(int32_quotient(vec_bits(x[0]), vec_bits(x[1])));
    case AG_ELEMENTWISE_MINIMUM: return vec_min(x[0], x[1]);
    case AG_ELEMENTWISE_MAXIMUM: return vec_max(x[0], x[1]);
    case AG_ELEMENTWISE_POWER: return vec_pow(x[0], x[1]);
    case AG_ELEMENTWISE_PRELU: return select_lanes(MASK(x[0] < 0.0f), x[0] * x[1], x[0]);
    case AG_ELEMENTWISE_EQUAL: return truth(MASK(x[0] == x[1]));
    case AG_ELEMENTWISE_NOT_EQUAL: return truth(MASK(x[0] != x[1]));
    case AG_ELEMENTWISE_LESS: return truth(MASK(x[0] < x[1]));
    case AG_ELEMENTWISE_LESS_EQUAL: return truth(MASK(x[0] <= x[1]));
    case AG_ELEMENTWISE_MULTIPLY_ADD: return vec_fma(x[2], x[0], x[1]);
    case AG_ELEMENTWISE_LEVEL: return quantized_level(x[0], x[1], x[2]);
    case AG_ELEMENTWISE_CLIP: return vec_min(vec_max(x[0], x[1]), x[2]);
    case AG_ELEMENTWISE_WHERE: return select_lanes(MASK(x[0] != 0.0f), x[1], x[2]);
    }
    AG_UNREACHABLE();
}

#define ELEMENTWISE_CASE(name, inputs) \
    case AG_ELEMENTWISE_##name: map_rows(rows, AG_ELEMENTWISE_##name, inputs); return;

static void elementwise(ag_elementwise function, const ag_rows *rows) {
    switch (function) { AG_ELEMENTWISE_FUNCTIONS(ELEMENTWISE_CASE) }
    AG_UNREACHABLE();
}
