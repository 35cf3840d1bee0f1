// The transform of float weights: see ag_weight_transform_args. A layer with few tiles does this in
// every run, so it takes as few operations as it can.
//
// Needs: a vector vocabulary.
#pragma once

#include "kernels/winograd/steps.h"

// The polynomial at +p and -p, which share its even terms and its odd terms.
INLINE void evaluate_at_pair(const vec *taps, int count, float p, vec results[2]) {
    vec sums[2] = {taps[0], taps[count > 1]};
    float power = 1;
    UNROLL
    for (int tap = 2; tap < count; tap++) {
        if (tap % 2 == 0) power *= p * p;
        vec *sum = &sums[tap % 2];
        *sum = p == 1 ? *sum + taps[tap] : vec_fma(*sum, taps[tap], vec_splat(power));
    }
    const vec odd = sums[1] * vec_splat(p);
    results[0] = count > 1 ? sums[0] + odd : sums[0];
    results[1] = count > 1 ? sums[0] - odd : sums[0];
}

// The pointer is opaque, or the compiler would work it out from those of the other points.
INLINE void store_next(step_values values, int index, int vectors, char **to) {
    store_element(values, index, vectors, LANES, *to);
    *to = (char *)opaque(*to + vectors * VECTOR_BYTES);
}

INLINE void transform_across(int points, int taps, int vectors, step_values sums, char **to) {
    // At infinity the polynomial is its last coefficient, and at zero its first.
    store_next(sums, taps - 1, vectors, &to[points - 1]);
    if (points % 2 == 0) store_next(sums, 0, vectors, &to[points - 2]);
    EACH (pair, (points - 1) / 2) {
        step_values results;
        EACH (v, vectors) evaluate_at_pair(sums[v], taps, pair_of(points, pair), results[v]);
        EACH (sign, 2) store_next(results, sign, vectors, &to[2 * pair + sign]);
    }
}

// `powers` are those of p.
INLINE void transform_down(const ag_weight_transform_args *args, const vec *powers, int64_t rows,
                           int vectors, const char *from, step_values sums[2], int tap) {
    step_values terms;  // the sums of the even rows and of the odd, and then the next row
    EACH (row, 2) load_element(terms, row, vectors, LANES, from + row * args->row_stride);
    EACH (v, vectors) terms[v][1] *= powers[1];
    for (int64_t row = 2; row < rows; row++) {
        load_element(terms, 2, vectors, LANES, from + row * args->row_stride);
        EACH (v, vectors) {
            if (row % 2) {
                terms[v][1] = vec_fma(terms[v][1], terms[v][2], powers[row]);
            } else {
                terms[v][0] = vec_fma(terms[v][0], terms[v][2], powers[row]);
            }
        }
    }
    EACH (v, vectors) {
        sums[0][v][tap] = terms[v][0] + terms[v][1];
        sums[1][v][tap] = terms[v][0] - terms[v][1];
    }
}

typedef struct weight_shape {
    int points, taps;
    int64_t rows;
    bool has_pair;  // as there are several rows
} weight_shape;

// Goes on from `offset` in whole steps, and returns where they end.
INLINE int64_t weight_steps(const ag_weight_transform_args *args, const vec *powers,
                            weight_shape shape, int vectors, int64_t offset) {
    const int64_t step = vectors * VECTOR_BYTES;
    char *to[2][AG_MAX_POINTS];
    EACH (sign, 1 + shape.has_pair) {
        EACH (point, shape.points) to[sign][point] = args->to[sign][point] + offset;
    }
    for (; offset + step <= args->width * ELEMENT_BYTES; offset += step) {
        const char *from = opaque(args->from + offset);
        step_values sums[2];
        if (shape.has_pair) {
            EACH (tap, shape.taps) {
                transform_down(args, powers, shape.rows, vectors, from + tap * args->tap_stride,
                               sums, tap);
            }
        } else {
            load_step(sums[0], shape.taps, vectors, LANES, from, args->tap_stride);
        }
        EACH (sign, 1 + shape.has_pair) {
            transform_across(shape.points, shape.taps, vectors, sums[sign], to[sign]);
        }
    }
    return offset;
}

// The usual windows get loops of their own, with whole steps and no loop over the rows.
INLINE void weight_loops(const ag_weight_transform_args *args, const vec *powers, int points,
                         int taps) {
    // This also keeps the compiler from generating code for transforms that do not exist.
    if (taps > 1 && taps >= points) AG_UNREACHABLE();
    const bool is_usual = taps <= 3;
    int64_t done = 0;
    if (args->rows == 1) {
        const weight_shape one_row = {points, taps, 1, false};
        if (is_usual) done = weight_steps(args, powers, one_row, STEP_VECTORS, done);
        weight_steps(args, powers, one_row, 1, done);
        return;
    }
    const int usual_rows = taps < 2 ? 2 : taps;
    if (is_usual && args->rows == usual_rows) {
        const vec in_registers[] = {powers[0], powers[1], powers[usual_rows - 1]};
        done = weight_steps(args, in_registers, (weight_shape){points, taps, usual_rows, true},
                            STEP_VECTORS, done);
    }
    weight_steps(args, powers, (weight_shape){points, taps, args->rows, true}, 1, done);
}

static void winograd_weights(const ag_weight_transform_args *given) {
    const ag_weight_transform_args args = *given;  // a copy, so that the stores cannot alias it
    AG_ASSERT(args.width % LANES == 0 && args.rows >= 1 && args.rows < AG_MAX_POINTS);
    vec powers[AG_MAX_POINTS];
    float power = 1;
    for (int64_t row = 0; row < args.rows; row++) {
        powers[row] = vec_splat(power);
        power *= args.p;
    }
    WITH_CONSTANT(
        points, args.points, MAX_POINTS,
        WITH_CONSTANT(taps, args.taps, MAX_POINTS - 1, weight_loops(&args, powers, points, taps)));
}

INLINE void point_scale_step(int64_t offset, int lanes, int vectors, char *row, vec factor) {
    step_values values;
    load_step(values, 1, vectors, lanes, row + offset, 0);
    EACH (v, vectors) values[v][0] *= factor;
    store_step(values, 1, vectors, lanes, row + offset, 0);
}

static void winograd_scale(char *data, const int64_t *rows, int64_t count, int64_t width,
                           float factor) {
    const vec factors = vec_splat(factor);
    for (int64_t i = 0; i < count; i++) EACH_STEP(width, point_scale_step, data + rows[i], factors);
}
