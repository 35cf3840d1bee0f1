// Arithmetic on rows of float32, element by element.
//
// To add a function, list it in AG_ELEMENTWISE_FUNCTIONS, and give it a case in apply_elementwise.
//
// Needs: a float32 vocabulary.
#pragma once

#include "kernels/f32_vectors.h"
#include "kernels/math/exp.h"
#include "kernels/math/rational.h"

// x where it is positive, and else x * slope. It selects by the sign bit rather than adding the two
// sides, so that an infinite or NaN slope does not reach a positive x.
INLINE vec prelu(vec x, vec slope) {
    ivec negative = vec_bits(x + 0.0f) >> 31;  // adding 0 turns -0 into 0
    return vec_of_bits((vec_bits(x * slope) & negative) | (vec_bits(x) & ~negative));
}

// One lane at a time, through the C library, which gets all of the special cases right.
INLINE vec vec_pow(vec base, vec exponent) {
    float bases[LANES];
    float exponents[LANES];
    vec_store(bases, base);
    vec_store(exponents, exponent);
    for (int i = 0; i < LANES; i++) bases[i] = powf(bases[i], exponents[i]);
    return vec_load(bases);
}

// `x` has a vector of each input. `function` is a constant, so the switch folds away.
INLINE vec apply_elementwise(ag_elementwise function, const vec x[AG_MAX_ROW_INPUTS]) {
    switch (function) {
    case AG_ELEMENTWISE_IDENTITY: return x[0];
    case AG_ELEMENTWISE_ABS: return vec_distance(x[0], vec_splat(0));
    case AG_ELEMENTWISE_SQRT: return vec_sqrt(x[0]);
    case AG_ELEMENTWISE_EXP: return vec_exp(x[0]);
    case AG_ELEMENTWISE_ERF: return vec_erf(x[0]);
    case AG_ELEMENTWISE_TANH: return vec_tanh(x[0]);
    case AG_ELEMENTWISE_ADD: return x[0] + x[1];
    case AG_ELEMENTWISE_SUBTRACT: return x[0] - x[1];
    case AG_ELEMENTWISE_MULTIPLY: return x[0] * x[1];
    case AG_ELEMENTWISE_DIVIDE: return x[0] / x[1];
    case AG_ELEMENTWISE_MINIMUM: return -vec_max(-x[0], -x[1]);
    case AG_ELEMENTWISE_MAXIMUM: return vec_max(x[0], x[1]);
    case AG_ELEMENTWISE_POWER: return vec_pow(x[0], x[1]);
    case AG_ELEMENTWISE_PRELU: return prelu(x[0], x[1]);
    case AG_ELEMENTWISE_MULTIPLY_ADD: return vec_fma(x[2], x[0], x[1]);
    }
    AG_UNREACHABLE();
}

// An input is read at `at + (offset & mask)`. The mask is all ones for an ordinary row. For a
// repeated element it is 0, and `at` points to copies of the element. One loop then serves both.
typedef struct row_input {
    const char *at;
    int64_t mask;
} row_input;

INLINE void map_step(int64_t offset, int lanes, ag_elementwise function, int inputs, int vectors,
                     const row_input *in, char *out) {
    vec x[BATCH][AG_MAX_ROW_INPUTS] = {0};
    EACH (i, inputs) {
        const char *at = in[i].at + (offset & in[i].mask);
        EACH (v, vectors) x[v][i] = load_lanes(at + v * VECTOR_BYTES, lanes);
    }
    EACH (v, vectors) {
        store_lanes(out + offset + v * VECTOR_BYTES, apply_elementwise(function, x[v]), lanes);
    }
}

INLINE void map_rows(const ag_rows *given, ag_elementwise function, int inputs) {
    AG_ASSERT(given->data[inputs]);
    // These are common, and so short that a loop around one vector would cost more than they do.
    const bool in_batches = function == AG_ELEMENTWISE_ADD || function == AG_ELEMENTWISE_MULTIPLY ||
                            function == AG_ELEMENTWISE_MULTIPLY_ADD;
    const ag_rows rows = *given;  // a copy, so that the stores cannot alias it
    const int64_t bulk = in_batches ? rows.width & -(BATCH * LANES) : 0;
    for (int64_t row = 0; row < rows.count; row++) {
        vec copies[AG_MAX_ROW_INPUTS][BATCH];
        row_input in[AG_MAX_ROW_INPUTS];
        EACH (i, inputs) {
            in[i] = (row_input){.at = rows.data[i + 1] + row * rows.strides[i + 1], .mask = -1};
            if (!rows.repeated[i + 1]) continue;
            EACH (v, BATCH) copies[i][v] = vec_splat(*(const float *)in[i].at);
            in[i] = (row_input){.at = (const char *)copies[i], .mask = 0};
        }
        char *out = rows.data[0] + row * rows.strides[0];
        for (int64_t offset = 0; offset < bulk * ELEMENT_BYTES; offset += BATCH * VECTOR_BYTES) {
            map_step(offset, LANES, function, inputs, BATCH, in, out);
        }
        EACH (i, inputs) in[i].at += bulk * ELEMENT_BYTES & in[i].mask;
        EACH_VECTOR(rows.width - bulk, map_step, function, inputs, 1, in,
                    out + bulk * ELEMENT_BYTES);
    }
}

#define ELEMENTWISE_CASE(name, inputs) \
    case AG_ELEMENTWISE_##name: map_rows(rows, AG_ELEMENTWISE_##name, inputs); return;

static void elementwise(ag_elementwise function, const ag_rows *rows) {
    switch (function) { AG_ELEMENTWISE_FUNCTIONS(ELEMENTWISE_CASE) }
    AG_UNREACHABLE();
}
