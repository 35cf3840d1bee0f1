// Operations that need a whole row: softmax, normalization and reductions.
#pragma once

#include "kernels/byte_sum.h"
#include "kernels/elementwise.h"

// The sum of x - centre, or of its squares. A partial vector would count its empty lanes.
INLINE float row_sum(const float *x, int64_t width, float centre, bool squares) {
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
    store_lanes(out + offset, exponential(load_lanes(x + offset, lanes) - most), lanes);
}

INLINE void scale_step(int64_t offset, int lanes, char *row, float scale) {
    store_lanes(row + offset, load_lanes(row + offset, lanes) * scale, lanes);
}

static void softmax_row(char *out, const char *x, int64_t width) {
    float most = row_maximum((const float *)x, width);
    EACH_VECTOR(width, exponent_step, out, x, most);
    float scale = 1 / row_sum((const float *)out, width, 0, false);
    EACH_VECTOR(width, scale_step, out, scale);
}

INLINE void normalize_step(int64_t offset, int lanes, char *const *at, float mean, float scale) {
    vec standard = (load_lanes(at[1] + offset, lanes) - mean) * scale;
    vec gain = load_lanes(at[2] + offset, lanes), bias = load_lanes(at[3] + offset, lanes);
    store_lanes(at[0] + offset, vec_fma(bias, standard, gain), lanes);
}

static void normalize_row(char *const *at, int64_t width, float epsilon) {
    const float *x = (const float *)at[1];
    float mean = row_sum(x, width, 0, false) / (float)width;
    float scale = 1 / sqrtf(row_sum(x, width, mean, true) / (float)width + epsilon);
    EACH_VECTOR(width, normalize_step, at, mean, scale);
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
        case AG_OP_SUM: *(float *)at[0] = row_sum(x, rows->width, 0, false); break;
        default:
            *(int64_t *)at[0] =
                index_of_maximum(x, rows->width, rows->operation == AG_OP_LAST_ARGMAX);
        }
    }
}
