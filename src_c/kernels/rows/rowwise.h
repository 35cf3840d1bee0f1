// Functions that need a whole row of float32: softmax, normalization and reductions.
//
// To add one, list it in AG_ROWWISE_FUNCTIONS, and give it a case in `rowwise`, and another in
// kernels/rows/columnwise.h.
//
// Needs: a float32 vocabulary.
#pragma once

#include "kernels/f32_vectors.h"
#include "kernels/math/exp.h"
#include "kernels/math/masks.h"
#include "kernels/rows/input.h"

// A float32 sum loses precision once it is much larger than its terms. So a row that is longer than
// this is summed in parts, which are added in float64.
enum { MAX_PART_WIDTH = 256 * LANES };

// The mask of the first lanes of a vector.
INLINE ivec leading_lanes(int lanes) { return MASK(lane_numbers() < lanes); }

INLINE void sum_step(int64_t offset, int lanes, vec *sum, const float *x, float centre,
                     bool squares) {
    vec term = load_lanes((const char *)x + offset, lanes) - centre;
    if (lanes < LANES) term = masked(term, leading_lanes(lanes));
    *sum = squares ? vec_fma(*sum, term, term) : *sum + term;
}

// The sum of x - centre, or of its squares.
INLINE float part_sum(const float *x, int64_t width, float centre, bool squares) {
    vec sums[4] = {0};
    const int64_t bulk = width & -(4 * LANES);
    for (int64_t i = 0; i < bulk; i += 4 * LANES) {
        EACH (v, 4) sum_step(v * VECTOR_BYTES, LANES, &sums[v], x + i, centre, squares);
    }
    vec sum = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    EACH_VECTOR(width - bulk, sum_step, &sum, x + bulk, centre, squares);
    return vec_sum(sum);
}

INLINE int64_t part_width(int64_t left) { return left < MAX_PART_WIDTH ? left : MAX_PART_WIDTH; }

INLINE double long_sum(const float *x, int64_t width, float centre, bool squares) {
    double sum = 0;
    for (int64_t i = 0; i < width; i += MAX_PART_WIDTH) {
        sum += part_sum(x + i, part_width(width - i), centre, squares);
    }
    return sum;
}

INLINE void product_step(int64_t offset, int lanes, vec *product, const float *x) {
    const vec factor = load_lanes((const char *)x + offset, lanes);
    *product *= lanes < LANES ? select_lanes(leading_lanes(lanes), factor, vec_splat(1)) : factor;
}

static float row_product(const float *x, int64_t width) {
    vec products = vec_splat(1);
    EACH_VECTOR(width, product_step, &products, x);
    float lanes[LANES];
    vec_store(lanes, products);
    for (int half = LANES / 2; half; half /= 2) {
        for (int i = 0; i < half; i++) lanes[i] *= lanes[half + i];
    }
    return lanes[0];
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

// The largest of the elements, after `flipped`. NaN if any is.
INLINE float row_maximum(const float *x, int64_t width, int32_t flip) {
    if (width < LANES) {
        const vec all = flipped(vec_load_first(x, (int)width), flip);
        return vec_largest(select_lanes(leading_lanes((int)width), all, vec_splat(-INFINITY)));
    }
    // Start with the last vector, which may overlap the one before it.
    vec largest[4];
    EACH (v, 4) largest[v] = flipped(vec_load(x + width - LANES), flip);
    int64_t i = 0;
    for (; i + 4 * LANES <= width; i += 4 * LANES) {
        EACH (v, 4) largest[v] = vec_max(largest[v], flipped(vec_load(x + i + v * LANES), flip));
    }
    if (i) largest[0] = vec_max(vec_max(largest[0], largest[1]), vec_max(largest[2], largest[3]));
    for (; i + LANES < width; i += LANES) {
        largest[0] = vec_max(largest[0], flipped(vec_load(x + i), flip));
    }
    return vec_largest(largest[0]);
}

// Stores `count` vectors of exponentials, and adds them to `sums`.
INLINE void exponent_step(int64_t offset, int lanes, int count, vec *sums, float *out,
                          const float *x, float maximum) {
    vec below[BATCH];
    vec powers[BATCH];
    vec factors[BATCH];
    EACH (v, count) below[v] = maximum - load_lanes((const char *)(x + v * LANES) + offset, lanes);
    exp_negative(powers, factors, below, count);
    EACH (v, count) {
        const vec term = powers[v] * factors[v];
        store_lanes((char *)(out + v * LANES) + offset, term, lanes);
        sums[v] += lanes < LANES ? masked(term, leading_lanes(lanes)) : term;
    }
}

INLINE float part_exponentials(float *out, const float *x, int64_t width, float maximum) {
    _Static_assert(BATCH == 4, "the sums are added in pairs");
    vec sums[BATCH] = {0};
    const int64_t bulk = width & -(BATCH * LANES);
    for (int64_t i = 0; i < bulk; i += BATCH * LANES) {
        exponent_step(0, LANES, BATCH, sums, out + i, x + i, maximum);
    }
    vec sum = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    EACH_VECTOR(width - bulk, exponent_step, 1, &sum, out + bulk, x + bulk, maximum);
    return vec_sum(sum);
}

INLINE void scale_step(int64_t offset, int lanes, int count, float *row, float scale) {
    EACH (v, count) {
        char *at = (char *)(row + v * LANES) + offset;
        store_lanes(at, load_lanes(at, lanes) * scale, lanes);
    }
}

// Each stage of a row has to wait for the sum or the maximum of the one before. So a few rows go
// through each stage together, and the CPU can start one while it waits on another.
enum { STAGED_ROWS = 8, STAGED_ELEMENTS = 2048 };

INLINE int64_t rows_together(const ag_rows *rows, int64_t first) {
    const int64_t most = rows->width * STAGED_ROWS <= STAGED_ELEMENTS ? STAGED_ROWS : 1;
    return rows->count - first < most ? rows->count - first : most;
}

INLINE float *row_at(const ag_rows *rows, int operand, int64_t row) {
    return (float *)(rows->data[operand] + row * rows->strides[operand]);
}

// The maximum is subtracted first, so that no exponential overflows. It may work in place.
OUTLINE void softmax_rows(const ag_rows *given) {
    const ag_rows rows = *given;  // a copy, so that the stores cannot alias it
    const int64_t width = rows.width;
    const int64_t bulk = width & -(BATCH * LANES);
    for (int64_t first = 0; first < rows.count; first += rows_together(&rows, first)) {
        const int64_t count = rows_together(&rows, first);
        float maxima[STAGED_ROWS];
        float scales[STAGED_ROWS];
        for (int64_t r = 0; r < count; r++) {
            maxima[r] = row_maximum(row_at(&rows, 1, first + r), width, 0);
        }
        for (int64_t r = 0; r < count; r++) {
            double sum = 0;
            for (int64_t i = 0; i < width; i += MAX_PART_WIDTH) {
                sum += part_exponentials(row_at(&rows, 0, first + r) + i,
                                         row_at(&rows, 1, first + r) + i, part_width(width - i),
                                         maxima[r]);
            }
            scales[r] = 1 / (float)sum;
        }
        for (int64_t r = 0; r < count; r++) {
            float *out = row_at(&rows, 0, first + r);
            const float scale = scales[r];
            for (int64_t i = 0; i < bulk; i += BATCH * LANES) {
                scale_step(0, LANES, BATCH, out + i, scale);
            }
            EACH_VECTOR(width - bulk, scale_step, 1, out + bulk, scale);
        }
    }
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

// `copies` has room for two vectors.
INLINE normalized_row normalized_row_at(const ag_rows *rows, int64_t row, vec *copies) {
    return (normalized_row){
        .out = (char *)row_at(rows, 0, row),
        .x = (const char *)row_at(rows, 1, row),
        .gain = row_input_at((const char *)row_at(rows, 2, row), rows->repeated[2], &copies[0], 1),
        .bias = row_input_at((const char *)row_at(rows, 3, row), rows->repeated[3], &copies[1], 1)};
}

OUTLINE void normalize_rows(const ag_rows *given) {
    const ag_rows rows = *given;
    const int64_t width = rows.width;
    vec copies[2];
    if (width > MAX_PART_WIDTH) {
        for (int64_t row = 0; row < rows.count; row++) {
            normalize_long_row(normalized_row_at(&rows, row, copies), width, rows.epsilon);
        }
        return;
    }
    for (int64_t first = 0; first < rows.count; first += rows_together(&rows, first)) {
        const int64_t count = rows_together(&rows, first);
        float means[STAGED_ROWS];
        float scales[STAGED_ROWS];
        for (int64_t r = 0; r < count; r++) {
            means[r] = part_sum(row_at(&rows, 1, first + r), width, 0, false) / (float)width;
        }
        for (int64_t r = 0; r < count; r++) {
            const float squares = part_sum(row_at(&rows, 1, first + r), width, means[r], true);
            scales[r] = 1 / sqrtf(squares / (float)width + rows.epsilon);
        }
        for (int64_t r = 0; r < count; r++) {
            const normalized_row row = normalized_row_at(&rows, first + r, copies);
            const float mean = means[r];
            const float scale = scales[r];
            EACH_VECTOR(width, normalize_step, row, mean, 0, scale);
        }
    }
}

// Each lane keeps the highest rank at which it has met the extreme. A rank is an index, times
// `direction`.
INLINE void rank_step(int64_t offset, int lanes, vec *ranks, const float *x, vec extreme,
                      float direction) {
    const vec elements = load_lanes((const char *)x + offset, lanes);
    ivec matches = MASK(elements == extreme) | MASK(elements != elements);
    if (lanes < LANES) matches &= leading_lanes(lanes);
    const vec rank = vec_of_integers(lane_numbers() + (int32_t)offset / ELEMENT_BYTES) * direction;
    *ranks = vec_at_least(select_lanes(matches, rank, vec_splat(-INFINITY)), *ranks);
}

// It searches a part at a time, and within that has no branch for the CPU to guess wrongly.
static int64_t index_of_extreme(const float *x, int64_t width, int32_t flip, bool takes_last) {
    const vec extreme = flipped(vec_splat(row_maximum(x, width, flip)), flip);
    const float direction = takes_last ? 1 : -1;
    for (int64_t done = 0;; done += MAX_PART_WIDTH) {
        AG_ASSERT(done < width);
        const int64_t count = part_width(width - done);
        const int64_t start = takes_last ? width - done - count : done;
        vec ranks = vec_splat(-INFINITY);
        EACH_VECTOR(count, rank_step, &ranks, x + start, extreme, direction);
        const float rank = vec_largest(ranks);
        if (rank > -INFINITY) return start + (int64_t)(rank * direction);
        // Only an input that another thread is changing can lack its own extreme.
        if (done + count == width) return 0;
    }
}

// Stores `value`, which is an expression of the row `x`, for each row.
#define REDUCE_ROWS(type, value)                        \
    for (int64_t row = 0; row < rows.count; row++) {    \
        const float *x = row_at(&rows, 1, row);         \
        *(type *)row_at(&rows, 0, row) = (type)(value); \
    }

static void rowwise(ag_rowwise function, const ag_rows *given) {
    const ag_rows rows = *given;
    const int64_t width = rows.width;
    const int32_t flip = ag_seeks_minimum(function) ? INT32_MIN : 0;
    const float sign = flip ? -1 : 1;
    AG_ASSERT(width >= 1 && !rows.repeated[1]);
    switch (function) {
    case AG_ROWWISE_SOFTMAX: softmax_rows(given); return;
    case AG_ROWWISE_LAYER_NORM: normalize_rows(given); return;
    case AG_ROWWISE_SUM: REDUCE_ROWS(float, long_sum(x, width, 0, false) / rows.divisor) return;
    case AG_ROWWISE_SQUARED_ERROR:
        REDUCE_ROWS(float, long_sum(x, width, *row_at(&rows, 2, row), true) / rows.divisor)
        return;
    case AG_ROWWISE_PRODUCT: REDUCE_ROWS(float, row_product(x, width)) return;
    case AG_ROWWISE_MAXIMUM:
    case AG_ROWWISE_MINIMUM: REDUCE_ROWS(float, sign *row_maximum(x, width, flip)) return;
    case AG_ROWWISE_ARGMAX:
    case AG_ROWWISE_ARGMIN: REDUCE_ROWS(int64_t, index_of_extreme(x, width, flip, false)) return;
    case AG_ROWWISE_LAST_ARGMAX:
    case AG_ROWWISE_LAST_ARGMIN:
        REDUCE_ROWS(int64_t, index_of_extreme(x, width, flip, true)) return;
    }
    AG_UNREACHABLE();
}
