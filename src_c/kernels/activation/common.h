// What activation/f32.h and activation/f16.h share: the simple functions, and the loops.
//
// A function works in place on `count` vectors, at most BATCH. It must give NaN for NaN.
#pragma once

#include "kernels/math/clamp.h"
#include "kernels/math/polynomial.h"

// ---- Functions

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

// GELU and SiLU are x times a distribution function, and so are max(x, 0) - |x| tail(|x|), where
// `tail` is the upper tail of that distribution. A root of the tail is nearly a polynomial, so a
// few squarings take the place of an exponential and a division. Beyond `limit` the tail is
// negligible.
INLINE void gate_by_tail(vec *x, int count, float limit, const splat_constant *root_of_tail,
                         int terms, int squarings) {
    const vec zero = vec_splat(0);
    vec magnitude[BATCH];
    vec tail[BATCH];
    EACH (v, count) magnitude[v] = vec_at_most(vec_distance(x[v], zero), vec_splat(limit));
    polynomials(tail, magnitude, count, root_of_tail, terms);
    EACH (squaring, squarings) {
        EACH (v, count) tail[v] *= tail[v];
    }
    EACH (v, count) x[v] = vec_fma(vec_at_least(x[v], zero), magnitude[v], -tail[v]);
}

// ---- Loops

// The rows to be activated, whose elements are as the lanes unless they are `halves` under lanes of
// float32.
typedef struct activated_rows {
    char *data;
    int64_t count, stride, width;
    bool halves;
} activated_rows;

// Rows with no gaps between them are as good as one long row.
INLINE activated_rows rows_to_activate(char *data, int64_t count, int64_t stride, int64_t width,
                                       bool halves) {
    const bool has_gaps = stride != width * (halves ? 2 : ELEMENT_BYTES);
    return (activated_rows){.data = data,
                            .count = has_gaps ? count : 1,
                            .stride = stride,
                            .width = has_gaps ? width : width * count,
                            .halves = halves};
}

// In these two, `offset` counts bytes as if the elements were as wide as the lanes.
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
            EACH_VECTOR(                                                                        \
                (rows).width - bulk, ACTIVATE_STEP, function, how, 1,                           \
                (rows).data + i * (rows).stride + bulk * ((rows).halves ? 2 : ELEMENT_BYTES),   \
                (rows).halves);                                                                 \
        }                                                                                       \
    } while (0)
