// Functions that need a whole row of float32: softmax, normalization and reductions.
//
// To add one, list it in AG_ROWWISE_FUNCTIONS, and give it a case in apply_rowwise.
//
// Needs: a float32 vocabulary.
#pragma once

#include "kernels/f32_vectors.h"
#include "kernels/math/exp.h"
#include "kernels/rows/input.h"

// A float32 sum loses precision once it is much larger than its terms. So a row that is longer than
// this is summed in parts, which are added in float64.
enum { MAX_PART_WIDTH = 256 * LANES };

// The sum of x - centre, or of its squares. The last elements are added one by one, as the empty
// lanes of a partial vector would each count as 0 - centre.
INLINE float part_sum(const float *x, int64_t width, float centre, bool squares) {
    vec sums[4] = {0};
    int64_t i = 0;
    for (; i + 4 * LANES <= width; i += 4 * LANES) {
        EACH (v, 4) {
            vec term = vec_load(x + i + v * LANES) - centre;
            sums[v] += squares ? term * term : term;
        }
    }
    float sum = vec_sum((sums[0] + sums[1]) + (sums[2] + sums[3]));
    for (; i < width; i++) sum += (x[i] - centre) * (squares ? x[i] - centre : 1);
    return sum;
}

INLINE int64_t part_width(int64_t left) { return left < MAX_PART_WIDTH ? left : MAX_PART_WIDTH; }

INLINE double long_sum(const float *x, int64_t width, float centre, bool squares) {
    double sum = 0;
    for (int64_t i = 0; i < width; i += MAX_PART_WIDTH) {
        sum += part_sum(x + i, part_width(width - i), centre, squares);
    }
    return sum;
}

INLINE float row_sum(const float *x, int64_t width) {
    return width <= MAX_PART_WIDTH ? part_sum(x, width, 0, false)
                                   : (float)long_sum(x, width, 0, false);
}

// Each part is summed relative to its first element, so that the error is in proportion to the
// row's spread, however large its mean.
static double long_mean(const float *x, int64_t width) {
    double sum = 0;
    for (int64_t i = 0; i < width; i += MAX_PART_WIDTH) {
        int64_t count = part_width(width - i);
        sum += (double)count * x[i] + part_sum(x + i, count, x[i], false);
    }
    return sum / (double)width;
}

// NaN if any element is.
INLINE float row_maximum(const float *x, int64_t width) {
    float maximum = -INFINITY;
    float lanes[LANES];
    if (width >= LANES) {
        // Start with the last vector, which may overlap the one before it, and end with one vector
        // whose lanes are left to the loop below.
        vec largest = vec_load(x + width - LANES);
        for (int64_t i = 0; i + LANES < width; i += LANES) {
            largest = vec_max(largest, vec_load(x + i));
        }
        vec_store(lanes, largest);
        x = lanes;
        width = LANES;
    }
    for (int64_t i = 0; i < width; i++) maximum = x[i] > maximum || x[i] != x[i] ? x[i] : maximum;
    return maximum;
}

INLINE void exponent_step(int64_t offset, int lanes, char *out, const char *x, float maximum) {
    vec below = maximum - load_lanes(x + offset, lanes);
    vec power, factor;
    exp_negative(&power, &factor, &below, 1);
    store_lanes(out + offset, power * factor, lanes);
}

INLINE void scale_step(int64_t offset, int lanes, char *row, float scale) {
    store_lanes(row + offset, load_lanes(row + offset, lanes) * scale, lanes);
}

// The maximum is subtracted first, so that no exponential overflows.
static void softmax_row(char *out, const char *x, int64_t width) {
    float maximum = row_maximum((const float *)x, width);
    EACH_VECTOR(width, exponent_step, out, x, maximum);
    float scale = 1 / row_sum((const float *)out, width);
    EACH_VECTOR(width, scale_step, out, scale);
}

typedef struct normalized_row {
    char *out;
    const char *x;
    row_input gain;
    row_input bias;
} normalized_row;

// The mean is `mean + rest`, for more precision than one float has. A constant `rest` of 0 costs
// nothing.
INLINE void normalize_step(int64_t offset, int lanes, normalized_row row, float mean, float rest,
                           float scale) {
    vec standard = (load_lanes(row.x + offset, lanes) - mean - rest) * scale;
    vec gain = load_lanes(row.gain.at + (offset & row.gain.mask), lanes);
    vec bias = load_lanes(row.bias.at + (offset & row.bias.mask), lanes);
    store_lanes(row.out + offset, vec_fma(bias, standard, gain), lanes);
}

static void normalize_long_row(normalized_row row, int64_t width, float epsilon) {
    const float *x = (const float *)row.x;
    double exact_mean = long_mean(x, width);
    float mean = (float)exact_mean;
    double rest = exact_mean - mean;
    double variance = long_sum(x, width, mean, true) / (double)width - rest * rest;
    float scale = (float)(1 / sqrt(variance + epsilon));
    EACH_VECTOR(width, normalize_step, row, mean, (float)rest, scale);
}

// `at` has the rows of the result, x, the scale and the bias.
static void normalize_row(char *const *at, const ag_rows *rows) {
    vec copies[2];
    const normalized_row row = {.out = at[0],
                                .x = at[1],
                                .gain = row_input_at(at[2], rows->repeated[2], &copies[0], 1),
                                .bias = row_input_at(at[3], rows->repeated[3], &copies[1], 1)};
    const int64_t width = rows->width;
    if (width > MAX_PART_WIDTH) {
        normalize_long_row(row, width, rows->epsilon);
        return;
    }
    const float *x = (const float *)row.x;
    float mean = part_sum(x, width, 0, false) / (float)width;
    float scale = 1 / sqrtf(part_sum(x, width, mean, true) / (float)width + rows->epsilon);
    EACH_VECTOR(width, normalize_step, row, mean, 0, scale);
}

// NaN counts as the largest, as in NumPy.
static int64_t index_of_maximum(const float *x, int64_t width, bool last) {
    float maximum = row_maximum(x, width);
    int64_t i = last ? width - 1 : 0;
    while (x[i] < maximum || (maximum != maximum && x[i] == x[i])) i += last ? -1 : 1;
    return i;
}

// Computes one row. `at` has the row of the result, and then those of the inputs.
INLINE void apply_rowwise(ag_rowwise function, char *const *at, const ag_rows *rows) {
    const float *x = (const float *)at[1];
    const int64_t width = rows->width;
    switch (function) {
    case AG_ROWWISE_SOFTMAX: softmax_row(at[0], at[1], width); return;
    case AG_ROWWISE_LAYER_NORM: normalize_row(at, rows); return;
    case AG_ROWWISE_SUM: *(float *)at[0] = row_sum(x, width); return;
    case AG_ROWWISE_ARGMAX:
    case AG_ROWWISE_LAST_ARGMAX:
        *(int64_t *)at[0] = index_of_maximum(x, width, function == AG_ROWWISE_LAST_ARGMAX);
        return;
    }
    AG_UNREACHABLE();
}

#define ROWWISE_CASE(name, inputs) \
    case AG_ROWWISE_##name: return inputs;

INLINE int rowwise_inputs(ag_rowwise function) {
    switch (function) { AG_ROWWISE_FUNCTIONS(ROWWISE_CASE) }
    AG_UNREACHABLE();
}

static void rowwise(ag_rowwise function, const ag_rows *rows) {
    AG_ASSERT(rows->width >= 1 && rows->data[rowwise_inputs(function)]);
    for (int64_t row = 0; row < rows->count; row++) {
        char *at[AG_ROW_OPERANDS];
        EACH (i, AG_ROW_OPERANDS) {
            at[i] = rows->data[i] ? rows->data[i] + row * rows->strides[i] : NULL;
        }
        apply_rowwise(function, at, rows);
    }
}
