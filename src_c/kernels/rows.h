// Operations that need a whole row: softmax, normalization and reductions.
#pragma once

#include "kernels/byte_sum.h"
#include "kernels/elementwise.h"

// A float32 sum drifts once it dwarfs its terms. So a longer row than this is summed in blocks,
// whose sums are added in float64.
enum { SUM_BLOCK = 256 * LANES };

// The sum of x - centre, or of its squares. A partial vector would count its empty lanes.
INLINE float block_sum(const float *x, int64_t width, float centre, bool squares) {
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

INLINE int64_t block_width(int64_t left) { return left < SUM_BLOCK ? left : SUM_BLOCK; }

INLINE double long_sum(const float *x, int64_t width, float centre, bool squares) {
    double sum = 0;
    for (int64_t i = 0; i < width; i += SUM_BLOCK) {
        sum += block_sum(x + i, block_width(width - i), centre, squares);
    }
    return sum;
}

INLINE float row_sum(const float *x, int64_t width) {
    return width <= SUM_BLOCK ? block_sum(x, width, 0, false) : (float)long_sum(x, width, 0, false);
}

// Each block is summed relative to its first element, so that the error is in proportion to the
// row's spread, however large its mean.
static double long_mean(const float *x, int64_t width) {
    double sum = 0;
    for (int64_t i = 0; i < width; i += SUM_BLOCK) {
        int64_t count = block_width(width - i);
        sum += (double)count * x[i] + block_sum(x + i, count, x[i], false);
    }
    return sum / (double)width;
}

INLINE float row_maximum(const float *x, int64_t width) {
    float most = -INFINITY, lanes[LANES];
    if (width >= LANES) {
        vec largest = vec_load(x + width - LANES);
        for (int64_t i = 0; i + LANES < width; i += LANES) {
            largest = vec_max(largest, vec_load(x + i));
        }
        vec_store(lanes, largest);
        x = lanes, width = LANES;
    }
    for (int64_t i = 0; i < width; i++) most = x[i] > most || x[i] != x[i] ? x[i] : most;
    return most;
}

INLINE void exponent_step(int64_t offset, int lanes, char *out, const char *x, float most) {
    vec below = most - load_lanes(x + offset, lanes);
    vec power, factor;
    decays(&power, &factor, &below, 1);
    store_lanes(out + offset, power * factor, lanes);
}

INLINE void scale_step(int64_t offset, int lanes, char *row, float scale) {
    store_lanes(row + offset, load_lanes(row + offset, lanes) * scale, lanes);
}

static void softmax_row(char *out, const char *x, int64_t width) {
    float most = row_maximum((const float *)x, width);
    EACH_VECTOR(width, exponent_step, out, x, most);
    float scale = 1 / row_sum((const float *)out, width);
    EACH_VECTOR(width, scale_step, out, scale);
}

// The mean is `mean + rest`. A constant `rest` of 0 costs nothing.
INLINE void normalize_step(int64_t offset, int lanes, char *const *at, float mean, float rest,
                           float scale) {
    vec standard = (load_lanes(at[1] + offset, lanes) - mean - rest) * scale;
    vec gain = load_lanes(at[2] + offset, lanes), bias = load_lanes(at[3] + offset, lanes);
    store_lanes(at[0] + offset, vec_fma(bias, standard, gain), lanes);
}

static void normalize_long_row(char *const *at, int64_t width, float epsilon) {
    const float *x = (const float *)at[1];
    double exact_mean = long_mean(x, width);
    float mean = (float)exact_mean;
    double rest = exact_mean - mean;
    double variance = long_sum(x, width, mean, true) / (double)width - rest * rest;
    float scale = (float)(1 / sqrt(variance + epsilon));
    EACH_VECTOR(width, normalize_step, at, mean, (float)rest, scale);
}

static void normalize_row(char *const *at, int64_t width, float epsilon) {
    if (width > SUM_BLOCK) {
        normalize_long_row(at, width, epsilon);
        return;
    }
    const float *x = (const float *)at[1];
    float mean = block_sum(x, width, 0, false) / (float)width;
    float scale = 1 / sqrtf(block_sum(x, width, mean, true) / (float)width + epsilon);
    EACH_VECTOR(width, normalize_step, at, mean, 0, scale);
}

// NaN counts as the largest, as in NumPy.
static int64_t index_of_maximum(const float *x, int64_t width, bool last) {
    float most = row_maximum(x, width);
    int64_t i = last ? width - 1 : 0;
    while (x[i] < most || (most != most && x[i] == x[i])) i += last ? -1 : 1;
    return i;
}

static void compute_rows(const ag_rows *rows) {
    if (rows->operation < AG_OP_SOFTMAX) {
        rows->bytes ? add_bytes(rows) : map_elements(rows);
        return;
    }
    for (int64_t row = 0; row < rows->count; row++) {
        char *at[AG_ROW_OPERANDS];
        EACH (i, AG_ROW_OPERANDS) {
            at[i] = rows->data[i] ? rows->data[i] + row * rows->strides[i] : 0;
        }
        const float *x = (const float *)at[1];
        switch (rows->operation) {
        case AG_OP_SOFTMAX: softmax_row(at[0], at[1], rows->width); break;
        case AG_OP_LAYER_NORM: normalize_row(at, rows->width, rows->epsilon); break;
        case AG_OP_SUM: *(float *)at[0] = row_sum(x, rows->width); break;
        default:
            *(int64_t *)at[0] =
                index_of_maximum(x, rows->width, rows->operation == AG_OP_LAST_ARGMAX);
        }
    }
}
