// The functions of kernels/rows/rowwise.h, but down the columns of a block, so that each lane has a
// column to itself. The rows are read in order, and what is known of each column so far stays in
// L1.
//
// Needs: a float32 vocabulary.
#pragma once

#include "kernels/f32_vectors.h"
#include "kernels/math/exp.h"
#include "kernels/math/masks.h"

enum {
    MAX_COLUMNS = 512,    // that are taken together
    MAX_PART_ROWS = 128,  // of a float32 sum; such parts are added in float64
    ROW_GROUP = 4,        // the rows that are folded in registers
};

// Up to MAX_COLUMNS columns.
typedef struct columns {
    char *out;
    const char *x;
    int64_t out_stride, x_stride;
    int64_t depth, width;
    const float *centres;  // one for each column, in whole vectors
    int32_t flip;          // the sign bit, to make minima of maxima, or 0
} columns;

typedef enum column_fold {
    FOLD_SUM,
    FOLD_SQUARED_ERROR,  // from the centres
    FOLD_EXPONENTIALS,   // of x less the centres, which are also stored as the result
    FOLD_PRODUCT,
    FOLD_MAXIMUM,
} column_fold;

INLINE vec fold_pair(column_fold fold, vec a, vec b) {
    return fold == FOLD_MAXIMUM ? vec_max(a, b) : fold == FOLD_PRODUCT ? a * b : a + b;
}

// Folds `count` rows, from `row` on, into `state`.
INLINE void fold_step(int64_t offset, int lanes, column_fold fold, const columns *c, int64_t row,
                      int count, float *state) {
    _Static_assert((int)ROW_GROUP <= (int)BATCH, "a group is one batch of exponentials");
    const char *centre = (const char *)c->centres + offset;
    vec terms[ROW_GROUP];
    EACH (r, count) {
        terms[r] = load_lanes(c->x + (row + r) * c->x_stride + offset, lanes);
        if (fold == FOLD_MAXIMUM) terms[r] = flipped(terms[r], c->flip);
        if (fold == FOLD_SQUARED_ERROR || fold == FOLD_EXPONENTIALS) {
            terms[r] = vec_load(centre) - terms[r];
        }
        if (fold == FOLD_SQUARED_ERROR) terms[r] *= terms[r];
    }
    if (fold == FOLD_EXPONENTIALS) {
        vec powers[BATCH];
        vec factors[BATCH];
        exp_negative(powers, factors, terms, count);
        EACH (r, count) {
            terms[r] = powers[r] * factors[r];
            store_lanes(c->out + (row + r) * c->out_stride + offset, terms[r], lanes);
        }
    }
    EACH (r, count - 1) terms[0] = fold_pair(fold, terms[0], terms[r + 1]);
    char *so_far = (char *)state + offset;
    vec_store(so_far, fold_pair(fold, vec_load(so_far), terms[0]));
}

INLINE void fold_rows(column_fold fold, const columns *given, int64_t row, int64_t end,
                      float *state) {
    const columns c = *given;  // a copy, so that the stores cannot alias it
    const float start = fold == FOLD_MAXIMUM ? -INFINITY : fold == FOLD_PRODUCT;
    for (int64_t i = 0; i < c.width; i += LANES) vec_store(state + i, vec_splat(start));
    for (; row + ROW_GROUP <= end; row += ROW_GROUP) {
        EACH_VECTOR(c.width, fold_step, fold, &c, row, ROW_GROUP, state);
    }
    for (; row < end; row++) EACH_VECTOR(c.width, fold_step, fold, &c, row, 1, state);
}

// Leaves the fold of some rows in `state`, which has room for whole vectors.
OUTLINE void fold_part(column_fold fold, const columns *c, int64_t row, int64_t end, float *state) {
    switch (fold) {
    case FOLD_SUM: fold_rows(FOLD_SUM, c, row, end, state); return;
    case FOLD_SQUARED_ERROR: fold_rows(FOLD_SQUARED_ERROR, c, row, end, state); return;
    case FOLD_EXPONENTIALS: fold_rows(FOLD_EXPONENTIALS, c, row, end, state); return;
    case FOLD_PRODUCT: fold_rows(FOLD_PRODUCT, c, row, end, state); return;
    case FOLD_MAXIMUM: fold_rows(FOLD_MAXIMUM, c, row, end, state); return;
    }
    AG_UNREACHABLE();
}

OUTLINE void sum_columns(column_fold fold, const columns *c, float *sums) {
    if (c->depth <= MAX_PART_ROWS) {
        fold_part(fold, c, 0, c->depth, sums);
        return;
    }
    double totals[MAX_COLUMNS];
    for (int64_t i = 0; i < c->width; i++) totals[i] = 0;
    for (int64_t row = 0; row < c->depth; row += MAX_PART_ROWS) {
        fold_part(fold, c, row, c->depth - row < MAX_PART_ROWS ? c->depth : row + MAX_PART_ROWS,
                  sums);
        for (int64_t i = 0; i < c->width; i++) totals[i] += sums[i];
    }
    for (int64_t i = 0; i < c->width; i++) sums[i] = (float)totals[i];
}

INLINE void scale_columns_step(int64_t offset, int lanes, char *row, const float *scales) {
    const vec scale = vec_load((const char *)scales + offset);
    store_lanes(row + offset, load_lanes(row + offset, lanes) * scale, lanes);
}

static void softmax_columns(columns c) {
    float maxima[MAX_COLUMNS];
    float scales[MAX_COLUMNS];
    fold_part(FOLD_MAXIMUM, &c, 0, c.depth, maxima);
    c.centres = maxima;
    sum_columns(FOLD_EXPONENTIALS, &c, scales);
    for (int64_t i = 0; i < c.width; i += LANES) vec_store(scales + i, 1.0f / vec_load(scales + i));
    // The last rows are the likeliest to be still in cache.
    for (int64_t row = c.depth - 1; row >= 0; row--) {
        EACH_VECTOR(c.width, scale_columns_step, c.out + row * c.out_stride, scales);
    }
}

// Only a larger element takes the lead, and NaN counts as larger than any number.
INLINE void search_step(int64_t offset, int lanes, const columns *c, int64_t row, int count,
                        float *leaders, int32_t *places) {
    const int64_t i = (int64_t)((uint64_t)offset / ELEMENT_BYTES);
    vec leader = vec_load(leaders + i);
    ivec place = ivec_load(places + i);
    EACH (r, count) {
        const vec x = flipped(load_lanes(c->x + (row + r) * c->x_stride + offset, lanes), c->flip);
        const ivec leads = ~MASK(x <= leader) & MASK(leader == leader);
        place = select_integers(leads, ivec_splat((int32_t)(row + r)), place);
        leader = vec_max(leader, x);
    }
    vec_store(leaders + i, leader);
    ivec_store(places + i, place);
}

// The last of equal maxima is the first from the bottom.
OUTLINE void search_columns(columns c, bool takes_last) {
    AG_ASSERT(c.depth <= INT32_MAX);
    if (takes_last) {
        c.x += (c.depth - 1) * c.x_stride;
        c.x_stride = -c.x_stride;
    }
    float leaders[MAX_COLUMNS];
    int32_t places[MAX_COLUMNS];
    for (int64_t i = 0; i < c.width; i += LANES) {
        vec_store(leaders + i, vec_splat(-INFINITY));
        ivec_store(places + i, ivec_splat(0));
    }
    int64_t row = 0;
    for (; row + ROW_GROUP <= c.depth; row += ROW_GROUP) {
        EACH_VECTOR(c.width, search_step, &c, row, ROW_GROUP, leaders, places);
    }
    for (; row < c.depth; row++) EACH_VECTOR(c.width, search_step, &c, row, 1, leaders, places);
    for (int64_t i = 0; i < c.width; i++) {
        ((int64_t *)c.out)[i] = takes_last ? c.depth - 1 - places[i] : places[i];
    }
}

INLINE void store_fold_step(int64_t offset, int lanes, const columns *c, const float *state,
                            float divisor) {
    vec result = flipped(vec_load((const char *)state + offset), c->flip);
    if (divisor != 1) result /= divisor;
    store_lanes(c->out + offset, result, lanes);
}

static void apply_columnwise(ag_rowwise function, columns c, float divisor) {
    float state[MAX_COLUMNS];
    switch (function) {
    case AG_ROWWISE_SOFTMAX: softmax_columns(c); return;
    case AG_ROWWISE_ARGMAX:
    case AG_ROWWISE_ARGMIN: search_columns(c, false); return;
    case AG_ROWWISE_LAST_ARGMAX:
    case AG_ROWWISE_LAST_ARGMIN: search_columns(c, true); return;
    case AG_ROWWISE_SUM: sum_columns(FOLD_SUM, &c, state); break;
    case AG_ROWWISE_SQUARED_ERROR: sum_columns(FOLD_SQUARED_ERROR, &c, state); break;
    case AG_ROWWISE_PRODUCT: fold_part(FOLD_PRODUCT, &c, 0, c.depth, state); break;
    case AG_ROWWISE_MAXIMUM:
    case AG_ROWWISE_MINIMUM: fold_part(FOLD_MAXIMUM, &c, 0, c.depth, state); break;
    case AG_ROWWISE_LAYER_NORM: AG_UNREACHABLE();
    }
    EACH_VECTOR(c.width, store_fold_step, &c, state, divisor);
}

static void columnwise(ag_rowwise function, const ag_rows *rows) {
    AG_ASSERT(rows->count >= 1 && !rows->repeated[1]);
    const int64_t result_bytes = ag_gives_indices(function) ? sizeof(int64_t) : ELEMENT_BYTES;
    for (int64_t first = 0; first < rows->width; first += MAX_COLUMNS) {
        float centres[MAX_COLUMNS];
        const columns c = {
            .out = rows->data[0] + first * result_bytes,
            .x = rows->data[1] + first * ELEMENT_BYTES,
            .out_stride = rows->strides[0],
            .x_stride = rows->strides[1],
            .depth = rows->count,
            .width = rows->width - first < MAX_COLUMNS ? rows->width - first : MAX_COLUMNS,
            .centres = centres,
            .flip = ag_seeks_minimum(function) ? INT32_MIN : 0};
        for (int64_t i = 0; function == AG_ROWWISE_SQUARED_ERROR && i < c.width; i += LANES) {
            const float *given = (const float *)rows->data[2];
            const int lanes = c.width - i < LANES ? (int)(c.width - i) : LANES;
            vec_store(centres + i, rows->repeated[2] ? vec_splat(*given)
                                                     : vec_load_first(given + first + i, lanes));
        }
        apply_columnwise(function, c, rows->divisor);
    }
}
