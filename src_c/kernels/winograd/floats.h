// The transforms of Winograd convolution along one axis, in float32 or float16.
//
// A short convolution is, up to a transposition, a product of two polynomials. The Toom-Cook method
// finds that with one multiply at each of n points, which kernels/winograd_points.h lists:
//
// - The input transform makes a value for each point p from n inputs. It is their dot product with
//   the coefficients of the polynomial that has every finite point but p as a root.
// - The weight transform (`combine`) evaluates the kernel at p, and scales it.
// - The GEMM multiplies the two at each point, and sums over the channels.
// - The output transform makes output i as the sum over the points of p^i times their products.
//
// No matrix is written out. The loops below follow these definitions, and once they are unrolled,
// the compiler merges equal terms and drops unused ones. That leaves the shortest known sequences
// for the input transform: 12 operations for six points, and 26 for eight.
//
// Needs: a vector vocabulary.
#pragma once

#include "kernels/math/clamp.h"
#include "kernels/vectors.h"

enum { MAX_POINTS = LANES_ARE_F16 ? (int)AG_MAX_HALF_POINTS : AG_MAX_POINTS };

// ---- The input transform

// Multiplies the polynomial by x^2 - p^2, whose roots are +p and -p. Before and after, terms[i] is
// the dot product of the polynomial's coefficients with the inputs from i on. Each call leaves two
// fewer terms that mean anything, and the compiler drops the others.
INLINE void multiply_by_root_pair(vec *terms, int points, float p) {
    UNROLL
    for (int i = 0; i + 2 < points; i++) {
        terms[i] =
            p == 1 ? terms[i + 2] - terms[i] : vec_fma(terms[i + 2], terms[i], vec_splat(-p * p));
    }
}

INLINE void input_step(int64_t offset, int lanes, const ag_transform_args *args, int points,
                       const char *from, char *to) {
    const float *pair = ag_winograd_pairs[points];
    int pairs = (points - 1) / 2;
    // If 0 is a point, it is a root for all the others. That factor of x moves on by one term.
    int zero = points % 2 == 0;
    vec inputs[AG_MAX_POINTS];
    vec results[AG_MAX_POINTS];
    from = opaque(from + offset);
    to = (char *)opaque(to + offset);
    EACH (i, points) inputs[i] = load_lanes(from + i * args->from_step, lanes);
    // One round for each pair of points, and a last one for zero and infinity.
    UNROLL
    for (int j = 0; j <= pairs; j++) {
        vec terms[AG_MAX_POINTS];
        EACH (i, points) terms[i] = inputs[i];
        EACH (other, pairs) {
            if (other != j) multiply_by_root_pair(terms, points, pair[other]);
        }
        if (j < pairs) {
            // The factor that remains is x + p for the point +p, and x - p for the point -p.
            results[2 * j] = terms[zero + 1] + terms[zero] * vec_splat(pair[j]);
            results[2 * j + 1] = terms[zero + 1] - terms[zero] * vec_splat(pair[j]);
        } else {
            // Zero's result, then infinity's. If zero is not a point, these are one and the same.
            results[2 * j] = terms[0];
            results[points - 1] = terms[zero];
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
    const ag_transform_args args = *given;  // a copy, so that the stores cannot alias it
    WITH_CONSTANT(points, args.points, MAX_POINTS, input_loops(&args, points));
}

// ---- The output transform

// Result i is the sum over the points of p^i times the point's product. Zero counts only in the
// first result, and infinity only in the last. The points +p and -p share one multiply.
INLINE void evaluate(const vec *products, int points, vec *results, int outputs) {
    EACH (i, outputs) {
        // Start from the product of infinity or of zero, if this result has one.
        vec sum = products[i == outputs - 1 ? points - 1 : points - 2];
        bool started = i == outputs - 1 || (i == 0 && points % 2 == 0);
        EACH (j, (points - 1) / 2) {
            vec plus = products[2 * j];
            vec minus = products[2 * j + 1];
            vec term = i % 2 ? plus - minus : plus + minus;
            float power = 1;
            EACH (n, i) power *= ag_winograd_pairs[points][j];
            if (!started) {
                sum = term * vec_splat(power);
            } else if (power == 1) {
                sum = sum + term;
            } else {
                sum = vec_fma(sum, term, vec_splat(power));
            }
            started = true;
        }
        results[i] = sum;
    }
}

// The first of a tile's two output transforms goes from scratch to scratch, where there is room for
// whole vectors. But the lanes beyond `width` hold stale values. In float16 those are not loaded,
// as they could overflow and raise the flags of runtime/range_flags.h.
INLINE void output_loops(const ag_transform_args *args, int points, int outputs) {
    for (int64_t i = 0; i < args->outer.count; i++) {
        const char *from = args->from + i * args->outer.from_stride;
        char *to = args->to + i * args->outer.to_stride;
        for (int64_t j = 0; j < args->inner.count; j++) {
            for (int64_t offset = 0; offset < args->width * ELEMENT_BYTES; offset += VECTOR_BYTES) {
                vec products[AG_MAX_POINTS], results[AG_MAX_POINTS];
                const char *source = opaque(from + j * args->inner.from_stride + offset);
                char *target = (char *)opaque(to + j * args->inner.to_stride + offset);
                int64_t left = LANES_ARE_F16 ? args->width - offset / ELEMENT_BYTES : LANES;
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

// What the second output transform needs to apply the epilogue and store the results.
typedef struct finish_state {
    // The offset of each output. Those that are not kept point at the last one that is. They are
    // stored first, so that it overwrites them.
    int64_t rows[AG_MAX_OUTPUTS];
    const char *bias, *addend;
    clamp_bounds bounds;
    vec nan_unless_finite;  // zero for as long as every result has been finite
} finish_state;

INLINE void finish_step(int64_t offset, int lanes, const ag_transform_args *args, int points,
                        int outputs, finish_state *state, const char *from, int64_t to) {
    vec products[AG_MAX_POINTS];
    vec results[AG_MAX_POINTS];
    from = opaque(from + offset);
    to += offset;
    EACH (i, points) products[i] = load_lanes(from + i * args->from_step, lanes);
    // The first point is 1, whose product counts once in every result. So one add biases them all.
    products[0] += load_lanes(state->bias + offset, lanes);
    evaluate(products, points, results, outputs);
    // Every product feeds the first or the last result, so it is enough to test those two. Zero
    // times a finite number is zero, and zero times infinity or NaN is NaN.
    state->nan_unless_finite =
        vec_fma(state->nan_unless_finite, results[0] + results[outputs - 1], vec_splat(0));
    if (__builtin_expect(state->addend != NULL, 0)) {
        const char *addend = opaque(state->addend + to);
        EACH (i, outputs) results[i] += load_lanes(addend + state->rows[i], lanes);
    }
    clamp_all(results, outputs, &state->bounds);
    char *target = (char *)opaque(args->to + to);
    EACH (i, outputs) {
        store_lanes(target + state->rows[outputs - 1 - i], results[outputs - 1 - i], lanes);
    }
}

// Returns whether every result was finite.
INLINE bool finish_loop(const ag_transform_args *args, int points, int outputs) {
    AG_ASSERT(args->kept >= 1 && args->kept <= outputs && args->epilogue->bias);
    finish_state state = {
        .bias = args->epilogue->bias,
        .addend = args->epilogue->addend,
        .bounds = clamp_bounds_of(args->epilogue),
        .nan_unless_finite = vec_splat(0),
    };
    EACH (i, outputs) {
        state.rows[i] = opaque_offset((i < args->kept ? i : args->kept - 1) * args->to_step);
    }
    for (int64_t j = 0; j < args->inner.count; j++) {
        EACH_VECTOR(args->width, finish_step, args, points, outputs, &state,
                    args->from + j * args->inner.from_stride, j * args->inner.to_stride);
    }
    return vec_sum(state.nan_unless_finite) == 0;
}

INLINE bool output_transform(const ag_transform_args *args, int points, int outputs) {
    // This also keeps the compiler from generating code for transforms that do not exist.
    if (!ag_winograd_exists(points, outputs)) AG_UNREACHABLE();
    if (args->epilogue) return finish_loop(args, points, outputs);
    output_loops(args, points, outputs);
    return true;
}

static bool winograd_output(const ag_transform_args *given) {
    const ag_transform_args args = *given;  // a copy, so that the stores cannot alias it
    bool finite;
    WITH_CONSTANT(points, args.points, MAX_POINTS,
                  WITH_CONSTANT(outputs, args.outputs, AG_MAX_OUTPUTS,
                                finite = output_transform(&args, points, outputs)));
    return finite;
}

// ---- The weight transform: see ag_winograd_kernels.combine

INLINE void combine_terms(const float factors[][AG_MAX_POINTS], int terms, const char *from,
                          int64_t from_stride, char *const *to, int rows, int64_t width) {
    for (int row = 0; row < rows; row++) {
        vec factor[AG_MAX_POINTS];
        char *target = to[row];
        EACH (term, terms) factor[term] = vec_splat(factors[row][term]);
        for (int64_t offset = 0; offset < width * ELEMENT_BYTES; offset += VECTOR_BYTES) {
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
    AG_ASSERT(rows <= MAX_POINTS);
    WITH_CONSTANT(count, terms, MAX_POINTS - 1,
                  combine_terms(factors, count, from, from_stride, to, rows, width));
}

// The ag_winograd_kernels of a float target, which multiplies with its own GEMM.
#define WINOGRAD_KERNELS                     \
    {                                        \
        .gemm = GEMM_KERNEL,                 \
        .term_bytes = ELEMENT_BYTES,         \
        .max_points = MAX_POINTS,            \
        .transform_input = winograd_input,   \
        .transform_output = winograd_output, \
        .combine = combine,                  \
    }
