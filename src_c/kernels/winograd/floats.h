// The transforms of Winograd convolution along one axis, in float32 or float16.
//
// A short convolution is, up to a transposition, a product of two polynomials. The Toom-Cook method
// finds that with one multiply at each of n points, which kernels/winograd_points.h lists:
//
// - The input transform makes a value for each point p from n inputs. It is their dot product with
//   the coefficients of the polynomial that has every finite point but p as a root.
// - The weight transform (winograd/weights.h) evaluates the kernel at p, which is then scaled.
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
#include "kernels/winograd/energy.h"
#include "kernels/winograd/steps.h"
#include "kernels/winograd/weights.h"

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

INLINE void transform_inputs(const vec *inputs, int points, vec *results) {
    const int pairs = (points - 1) / 2;
    // If 0 is a point, it is a root for all the others. That factor of x moves on by one term.
    const int zero = points % 2 == 0;
    // One round for each pair of points, and a last one for zero and infinity.
    UNROLL
    for (int j = 0; j <= pairs; j++) {
        vec terms[AG_MAX_POINTS];
        EACH (i, points) terms[i] = inputs[i];
        EACH (other, pairs) {
            if (other != j) multiply_by_root_pair(terms, points, pair_of(points, other));
        }
        if (j < pairs) {
            // The factor that remains is x + p for the point +p, and x - p for the point -p.
            const vec scaled = terms[zero] * vec_splat(pair_of(points, j));
            results[2 * j] = terms[zero + 1] + scaled;
            results[2 * j + 1] = terms[zero + 1] - scaled;
        } else {
            // Zero's result, then infinity's. If zero is not a point, these are one and the same.
            results[2 * j] = terms[0];
            results[points - 1] = terms[zero];
        }
    }
}

INLINE void input_step(int64_t offset, int lanes, int vectors, const ag_transform_args *args,
                       int points, const char *from, char *to) {
    step_values inputs, results;
    load_step(inputs, points, vectors, lanes, from + offset, args->from_step);
    EACH (v, vectors) transform_inputs(inputs[v], points, results[v]);
    store_step(results, points, vectors, lanes, to + offset, args->to_step);
}

INLINE void input_loops(const ag_transform_args *args, int points) {
    for (int64_t i = 0; i < args->outer.count; i++) {
        const char *from = args->from + i * args->outer.from_stride;
        char *to = args->to + i * args->outer.to_stride;
        for (int64_t j = 0; j < args->inner.count; j++) {
            EACH_STEP(args->width, input_step, args, points, from + j * args->inner.from_stride,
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
            EACH (n, i) power *= pair_of(points, j);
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

// The first of a tile's two output transforms goes from scratch to scratch.
INLINE void output_step(int64_t offset, int lanes, int vectors, const ag_transform_args *args,
                        int points, int outputs, const char *from, char *to) {
    step_values products, results;
    load_step(products, points, vectors, lanes, from + offset, args->from_step);
    EACH (v, vectors) evaluate(products[v], points, results[v], outputs);
    store_step(results, outputs, vectors, LANES, to + offset, args->to_step);
}

// Scratch has room for whole vectors, but the lanes beyond `width` hold stale values. In float16
// those are not loaded, as they could overflow and raise the flags of runtime/range_flags.h.
INLINE void output_loops(const ag_transform_args *args, int points, int outputs) {
    const int64_t width = LANES_ARE_F16 ? args->width : (args->width + LANES - 1) & -LANES;
    for (int64_t i = 0; i < args->outer.count; i++) {
        const char *from = args->from + i * args->outer.from_stride;
        char *to = args->to + i * args->outer.to_stride;
        for (int64_t j = 0; j < args->inner.count; j++) {
            EACH_STEP(width, output_step, args, points, outputs, from + j * args->inner.from_stride,
                      to + j * args->inner.to_stride);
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

// The point 1 has a product that counts once in every result. With that, one add biases them all.
INLINE void evaluate_with_bias(vec *products, int points, vec bias, vec *results, int outputs) {
    const bool starts_with_one = points == 1 || pair_of(points, 0) == 1;
    if (starts_with_one) products[0] += bias;
    evaluate(products, points, results, outputs);
    if (starts_with_one) return;
    EACH (i, outputs) results[i] += bias;
}

INLINE void finish_step(int64_t offset, int lanes, int vectors, const ag_transform_args *args,
                        int points, int outputs, finish_state *state, const char *from,
                        int64_t to) {
    step_values products, results;
    to += offset;
    load_step(products, points, vectors, lanes, from + offset, args->from_step);
    EACH (v, vectors) {
        const vec bias = load_lanes(state->bias + offset + v * VECTOR_BYTES, lanes);
        evaluate_with_bias(products[v], points, bias, results[v], outputs);
        // Every product feeds the first or the last result, so it is enough to test those two.
        // Zero times a finite number is zero, and zero times infinity or NaN is NaN.
        const vec ends = results[v][0] + results[v][outputs - 1];
        state->nan_unless_finite = vec_fma(state->nan_unless_finite, ends, vec_splat(0));
    }
    if (__builtin_expect(state->addend != NULL, 0)) {
        EACH (i, outputs) {
            const char *addend = opaque(state->addend + to + state->rows[i]);
            EACH (v, vectors) results[v][i] += load_lanes(addend + v * VECTOR_BYTES, lanes);
        }
    }
    EACH (v, vectors) clamp_all(results[v], outputs, &state->bounds);
    EACH (turn, outputs) {
        const int i = outputs - 1 - turn;
        store_element(results, i, vectors, lanes, (char *)opaque(args->to + to) + state->rows[i]);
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
        EACH_STEP(args->width, finish_step, args, points, outputs, &state,
                  args->from + j * args->inner.from_stride, j * args->inner.to_stride);
    }
    return vec_sum(state.nan_unless_finite) == 0;
}

INLINE bool output_transform(const ag_transform_args *args, int points, int outputs) {
    // This also keeps the compiler from generating code for transforms that do not exist.
    if (!ag_winograd_exists(points, outputs) || outputs > MAX_OUTPUTS) AG_UNREACHABLE();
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

// The ag_winograd_kernels of a float target, which multiplies with its own GEMM.
#define WINOGRAD_KERNELS                       \
    {                                          \
        .gemm = GEMM_KERNEL,                   \
        .term_bytes = ELEMENT_BYTES,           \
        .max_points = MAX_POINTS,              \
        .transform_input = winograd_input,     \
        .transform_output = winograd_output,   \
        .pairs = &POINT_PAIRS,                 \
        .transform_weights = winograd_weights, \
        .scale = winograd_scale,               \
        .energies = energies_in_lanes,         \
    }
