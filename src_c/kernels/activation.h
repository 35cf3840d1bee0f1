// Activations, as a pass of their own over results that are still in cache.
//
// To add one, write a function like those below, and give it a case in activate_any. It must give
// NaN for NaN.
//
// Needs: a float32 vocabulary.
#pragma once

#include "kernels/f32_vectors.h"
#include "kernels/math/clamp.h"
#include "kernels/math/exp.h"
#include "kernels/math/polynomial.h"

// ---- The functions. Each works in place on `count` vectors, at most BATCH.

INLINE void clip(vec *x, int count, ag_activation how) {
    EACH (v, count) x[v] = clamp(x[v], how.low, how.high);
}

INLINE void leaky_relu(vec *x, int count, ag_activation how) {
    const vec zero = vec_splat(0);
    EACH (v, count) {
        x[v] = vec_fma(vec_at_least(x[v], zero), vec_at_most(x[v], zero), vec_splat(how.slope));
    }
}

INLINE void hardswish(vec *x, int count, ag_activation how) {
    (void)how;
    EACH (v, count) x[v] *= clamp(vec_fma(vec_splat(0.5f), x[v], vec_splat(1.0f / 6)), 0, 1);
}

// 1 / (1 + e^-x)
INLINE void sigmoid(vec *x, int count, ag_activation how) {
    (void)how;
    static const splat_constant one = SPLAT(1);
    vec power[BATCH];
    vec factor[BATCH];
    exp_negative(power, factor, x, count);
    add_products(x, &one, factor, power, count);
    EACH (v, count) x[v] = vec_reciprocal(x[v]);
}

// x sigmoid(x)
INLINE void silu(vec *x, int count, ag_activation how) {
    vec gate[BATCH];
    EACH (v, count) gate[v] = x[v];
    sigmoid(gate, count, how);
    EACH (v, count) x[v] = x[v] * gate[v];
}

// GELU is max(x, 0) - |x| tail(|x|), where tail(t) = erfc(t / sqrt 2) / 2 is the upper tail of the
// normal distribution. The 16th root of the tail is nearly a polynomial, so four squarings take the
// place of an exponential and a division. The result is within 2e-7.
INLINE void gelu(vec *x, int count, ag_activation how) {
    (void)how;
    static const splat_constant root_of_tail[] = {
        SPLAT(6.485253e-7f),   SPLAT(-8.498534e-6f),  SPLAT(-2.8687557e-6f), SPLAT(5.870322e-4f),
        SPLAT(-1.2608935e-3f), SPLAT(-1.7855471e-2f), SPLAT(-4.7754005e-2f), SPLAT(0.9576033f)};
    const vec zero = vec_splat(0);
    vec magnitude[BATCH];
    vec tail[BATCH];
    EACH (v, count) magnitude[v] = vec_at_most(vec_distance(x[v], zero), vec_splat(7));
    polynomials(tail, magnitude, count, root_of_tail, 8);
    EACH (squaring, 4) {
        EACH (v, count) tail[v] *= tail[v];
    }
    EACH (v, count) x[v] = vec_fma(vec_at_least(x[v], zero), magnitude[v], -tail[v]);
}

// ---- The loops around them

// The rows to be activated, which are float16 if `halves`, and else float32.
typedef struct activated_rows {
    char *data;
    int64_t count, stride, width;
    bool halves;
} activated_rows;

// In these two, `offset` counts bytes as if the row were float32.
INLINE void load_batch(vec *x, int vectors, const char *row, int64_t offset, int lanes,
                       bool halves) {
    EACH (v, vectors) {
        int64_t at = offset + v * VECTOR_BYTES;
        x[v] = halves ? vec_load_halves(row + (at >> 1), lanes) : load_lanes(row + at, lanes);
    }
}

INLINE void store_batch(const vec *x, int vectors, char *row, int64_t offset, int lanes,
                        bool halves) {
    EACH (v, vectors) {
        int64_t at = offset + v * VECTOR_BYTES;
        if (halves) {
            vec_store_halves(row + (at >> 1), x[v], lanes);
        } else {
            store_lanes(row + at, x[v], lanes);
        }
    }
}

#define ACTIVATE_STEP(offset, lanes, function, how, vectors, row, halves) \
    do {                                                                  \
        vec x[BATCH];                                                     \
        load_batch(x, vectors, row, offset, lanes, halves);               \
        function(x, vectors, how);                                        \
        store_batch(x, vectors, row, offset, lanes, halves);              \
    } while (0)

// Applies `function` along each row, in whole batches and then a vector at a time. This is a macro
// because the function must be inlined, which compilers do not promise through a pointer.
#define ACTIVATE_ROWS(function, how, rows)                                                      \
    do {                                                                                        \
        const int64_t bulk = (rows).width & -(BATCH * LANES);                                   \
        for (int64_t i = 0; i < (rows).count; i++) {                                            \
            for (int64_t at = 0; at < bulk * ELEMENT_BYTES; at += BATCH * VECTOR_BYTES) {       \
                ACTIVATE_STEP(at, LANES, function, how, BATCH, (rows).data + i * (rows).stride, \
                              (rows).halves);                                                   \
            }                                                                                   \
            EACH_VECTOR((rows).width - bulk, ACTIVATE_STEP, function, how, 1,                   \
                        (rows).data + i * (rows).stride + bulk * ((rows).halves ? 2 : 4),       \
                        (rows).halves);                                                         \
        }                                                                                       \
    } while (0)

INLINE void activate_any(ag_activation how, activated_rows rows) {
    // Rows with no gaps between them are as good as one long row.
    if (rows.stride == rows.width * (rows.halves ? 2 : 4)) {
        rows.width *= rows.count;
        rows.count = 1;
    }
    switch (how.kind) {
    case AG_CLIP: ACTIVATE_ROWS(clip, how, rows); return;
    case AG_LEAKY_RELU: ACTIVATE_ROWS(leaky_relu, how, rows); return;
    case AG_HARDSWISH: ACTIVATE_ROWS(hardswish, how, rows); return;
    case AG_SILU: ACTIVATE_ROWS(silu, how, rows); return;
    case AG_SIGMOID: ACTIVATE_ROWS(sigmoid, how, rows); return;
    case AG_GELU: ACTIVATE_ROWS(gelu, how, rows); return;
    // Drivers skip the identity, and ag_resolve_activation restates the other two as AG_CLIP.
    case AG_IDENTITY:
    case AG_RELU:
    case AG_RELU6: break;
    }
    AG_UNREACHABLE();
}

static void activate(const ag_activation *activation, char *rows, int64_t count, int64_t stride,
                     int64_t width) {
    const activated_rows floats = {.data = rows, .count = count, .stride = stride, .width = width};
    activate_any(*activation, floats);
}

// The arithmetic is still float32, as the exponentials need its range.
static void activate_halves(const ag_activation *activation, char *rows, int64_t count,
                            int64_t stride, int64_t width) {
    const activated_rows halves = {
        .data = rows,
        .count = count,
        .stride = stride,
        .width = width,
        .halves = true,
    };
    activate_any(*activation, halves);
}
