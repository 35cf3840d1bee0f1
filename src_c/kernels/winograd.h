// The input and output transforms of Winograd convolution along one axis, for any table of points.
// Once unrolled, the loops over points fold into the shortest known sequences (12 operations for
// six points, 26 for eight): the compiler merges equal terms and drops unused ones.
#pragma once

#include "kernels/vectors.h"

enum { MOST_POINTS = ELEMENT == 2 ? (int)AG_MOST_HALF_POINTS : AG_MAX_POINTS };

// The inputs are a polynomial's coefficients; this multiplies in the factor x^2 - p^2.
INLINE void deflate(vec *terms, int points, float p) {
    UNROLL
    for (int i = 0; i + 2 < points; i++) {
        terms[i] =
            p == 1 ? terms[i + 2] - terms[i] : vec_fma(terms[i + 2], terms[i], vec_splat(-p * p));
    }
}

INLINE void input_step(int64_t offset, int lanes, const ag_transform_args *args, int points,
                       const char *from, char *to) {
    const float *pair = ag_winograd_pairs[points];
    int pairs = (points - 1) / 2, zero = points % 2 == 0;
    vec inputs[AG_MAX_POINTS], results[AG_MAX_POINTS];
    from = opaque(from + offset), to = (char *)opaque(to + offset);
    EACH (i, points) inputs[i] = load_lanes(from + i * args->from_step, lanes);
    // A point's row has every other point as a root; the rows of zero and infinity have all pairs.
    UNROLL
    for (int j = 0; j <= pairs; j++) {
        vec terms[AG_MAX_POINTS];
        EACH (i, points) terms[i] = inputs[i];
        EACH (other, pairs) {
            if (other != j) deflate(terms, points, pair[other]);
        }
        if (j < pairs) {
            results[2 * j] = terms[zero + 1] + terms[zero] * vec_splat(pair[j]);
            results[2 * j + 1] = terms[zero + 1] - terms[zero] * vec_splat(pair[j]);
        } else {
            results[2 * j] = terms[0], results[points - 1] = terms[zero];
        }
    }
    EACH (i, points) store_lanes(to + i * args->to_step, results[i], lanes);
}

INLINE void input_loops(const ag_transform_args *args, int points) {
    for (int64_t i = 0; i < args->outer.count; i++) {
        const char *from = args->from + i * args->outer.from_stride;
        char *to = args->to + i * args->outer.to_stride;
        for (int64_t j = 0; j < args->inner.count; j++) {
            EACH_VECTOR(args->width, input_step, args, points, from + j * args->inner.from_stride,
                        to + j * args->inner.to_stride);
        }
    }
}

static void winograd_input(const ag_transform_args *given) {
    const ag_transform_args args = *given;  // which no store can alias
    WITH_CONSTANT(points, args.points, MOST_POINTS, input_loops(&args, points));
}

// Result i is the sum over the points of p^i times the point's product.
INLINE void evaluate(const vec *products, int points, vec *results, int outputs) {
    EACH (i, outputs) {
        vec sum = products[i == outputs - 1 ? points - 1 : points - 2];  // infinity's, or zero's
        bool started = i == outputs - 1 || (i == 0 && points % 2 == 0);
        EACH (j, (points - 1) / 2) {
            vec plus = products[2 * j], minus = products[2 * j + 1];
            vec term = i % 2 ? plus - minus : plus + minus;
            float power = 1;
            EACH (n, i) power *= ag_winograd_pairs[points][j];
            sum = !started     ? term * vec_splat(power)
                  : power == 1 ? sum + term
                               : vec_fma(sum, term, vec_splat(power));
            started = true;
        }
        results[i] = sum;
    }
}

// Scratch is padded, so the first of the two output transforms takes whole vectors. In float16 the
// stale lanes of the last are left out, as they could raise the flags of runtime/range_flags.h.
INLINE void output_loops(const ag_transform_args *args, int points, int outputs) {
    for (int64_t i = 0; i < args->outer.count; i++) {
        const char *from = args->from + i * args->outer.from_stride;
        char *to = args->to + i * args->outer.to_stride;
        for (int64_t j = 0; j < args->inner.count; j++) {
            for (int64_t offset = 0; offset < args->width * ELEMENT; offset += VECTOR_BYTES) {
                vec products[AG_MAX_POINTS], results[AG_MAX_POINTS];
                const char *source = opaque(from + j * args->inner.from_stride + offset);
                char *target = (char *)opaque(to + j * args->inner.to_stride + offset);
                int64_t left = ELEMENT == 2 ? args->width - offset / ELEMENT : LANES;
                if (__builtin_expect(left >= LANES, 1)) {
                    EACH (n, points) products[n] = vec_load(source + n * args->from_step);
                } else {
                    EACH (n, points) {
                        products[n] = vec_load_first(source + n * args->from_step, (int)left);
                    }
                }
                evaluate(products, points, results, outputs);
                EACH (n, outputs) vec_store(target + n * args->to_step, results[n]);
            }
        }
    }
}

typedef struct finishing {
    int64_t rows[AG_MAX_OUTPUTS];  // those past the last that is kept land on it, and go first
    const char *bias, *addend;
    clamping clamp;
    vec poison;
} finishing;

INLINE void finish_step(int64_t offset, int lanes, const ag_transform_args *args, int points,
                        int outputs, finishing *how, const char *from, int64_t to) {
    vec products[AG_MAX_POINTS], results[AG_MAX_POINTS];
    from = opaque(from + offset), to += offset;
    EACH (i, points) products[i] = load_lanes(from + i * args->from_step, lanes);
    products[0] += load_lanes(how->bias + offset, lanes);  // the point 1 counts once in each result
    evaluate(products, points, results, outputs);
    // Every product feeds the first or the last result, and zero times infinity is NaN.
    how->poison = vec_fma(how->poison, results[0] + results[outputs - 1], vec_splat(0));
    if (__builtin_expect(how->addend != NULL, 0)) {
        const char *addend = opaque(how->addend + to);
        EACH (i, outputs) results[i] += load_lanes(addend + how->rows[i], lanes);
    }
    clamp_all(results, outputs, &how->clamp);
    char *target = (char *)opaque(args->to + to);
    EACH (i, outputs) {
        store_lanes(target + how->rows[outputs - 1 - i], results[outputs - 1 - i], lanes);
    }
}

INLINE bool finish_loop(const ag_transform_args *args, int points, int outputs) {
    finishing how = {.bias = args->epilogue->bias,
                     .addend = args->epilogue->addend,
                     .clamp = clamping_of(args->epilogue),
                     .poison = vec_splat(0)};
    EACH (i, outputs) {
        how.rows[i] = opaque_offset((i < args->kept ? i : args->kept - 1) * args->to_step);
    }
    for (int64_t j = 0; j < args->inner.count; j++) {
        EACH_VECTOR(args->width, finish_step, args, points, outputs, &how,
                    args->from + j * args->inner.from_stride, j * args->inner.to_stride);
    }
    return vec_sum(how.poison) == 0;
}

INLINE bool output_transform(const ag_transform_args *args, int points, int outputs) {
    if (!ag_winograd_exists(points, outputs)) __builtin_unreachable();
    if (args->epilogue) return finish_loop(args, points, outputs);
    output_loops(args, points, outputs);
    return true;
}

static bool winograd_output(const ag_transform_args *given) {
    const ag_transform_args args = *given;
    bool finite;
    WITH_CONSTANT(points, args.points, MOST_POINTS,
                  WITH_CONSTANT(outputs, args.outputs, (points == 1 ? 1 : points - 1),
                                finite = output_transform(&args, points, outputs)));
    return finite;
}

INLINE void combine_terms(const float factors[][AG_MAX_POINTS], int terms, const char *from,
                          int64_t from_stride, char *const *to, int rows, int64_t width) {
    for (int row = 0; row < rows; row++) {
        vec factor[AG_MAX_POINTS];
        char *target = to[row];
        EACH (term, terms) factor[term] = vec_splat(factors[row][term]);
        for (int64_t offset = 0; offset < width * ELEMENT; offset += VECTOR_BYTES) {
            vec sum = vec_load(from + offset) * factor[0];
            UNROLL
            for (int term = 1; term < terms; term++) {
                sum = vec_fma(sum, vec_load(from + term * from_stride + offset), factor[term]);
            }
            vec_store(target + offset, sum);
        }
    }
}

static void combine(const float factors[][AG_MAX_POINTS], int terms, const char *from,
                    int64_t from_stride, char *const *to, int rows, int64_t width) {
    WITH_CONSTANT(count, terms, MOST_POINTS - 1,
                  combine_terms(factors, count, from, from_stride, to, rows, width));
}
