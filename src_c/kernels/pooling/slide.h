// Pooling over small windows in one pass: see ag_slide_args.
//
// Small windows are bound by loads and stores, so the row between the two passes of `reduce` would
// be much of their cost. Here each input column is reduced once, and stays in registers for as long
// as the window covers it.
//
// Needs: a vector vocabulary.
#pragma once

#include "kernels/pooling/reduce.h"

enum { SLIDE_VECTORS = REGISTERS / 8 };

_Static_assert((AG_SLIDE_TAPS + 2) * SLIDE_VECTORS <= REGISTERS, "a window fits the registers");

// What tells one compiled variant of the loop from another.
typedef struct slide_shape {
    ag_reduction reduction;
    int taps, step, vectors, lanes;
} slide_shape;

// Takes in column `x`. Afterwards, recent[i] is the reduction of the last i + 1 columns.
INLINE void slide_column(const ag_slide_args *args, slide_shape shape, const char *from, int64_t x,
                         vec recent[][SLIDE_VECTORS]) {
    vec column[SLIDE_VECTORS];
    // As unsigned, a negative x is too large, so one comparison finds the padding on both sides.
    if (__builtin_expect((uint64_t)x < (uint64_t)args->width, 1)) {
        from = opaque(from + x * args->pixel_stride);
        EACH (v, shape.vectors) column[v] = load_lanes(from + v * VECTOR_BYTES, shape.lanes);
        for (int64_t row = args->rows; row > 1; row--) {
            vec next[SLIDE_VECTORS];
            from = opaque(from + args->row_stride);
            EACH (v, shape.vectors) next[v] = load_lanes(from + v * VECTOR_BYTES, shape.lanes);
            EACH (v, shape.vectors) column[v] = reduce_merge(shape.reduction, column[v], next[v]);
        }
    } else {
        EACH (v, shape.vectors) column[v] = reduce_start(shape.reduction);
    }
    EACH (v, shape.vectors) {
        EACH (i, shape.taps - 1) {
            int at = shape.taps - 1 - i;
            recent[at][v] = reduce_merge(shape.reduction, recent[at - 1][v], column[v]);
        }
        recent[0][v] = column[v];
    }
}

INLINE void slide_channels(const ag_slide_args *args, slide_shape shape, int64_t channel) {
    vec recent[AG_SLIDE_TAPS][SLIDE_VECTORS];
    const char *from = args->from + channel * ELEMENT_BYTES;
    EACH (i, shape.taps * shape.vectors) {
        recent[i / shape.vectors][i % shape.vectors] = vec_splat(0);
    }
    int64_t x = args->left;
    // Take in all of the first window but its last `step` columns. Each output then adds so many.
    while (x < args->left + shape.taps - shape.step) slide_column(args, shape, from, x++, recent);
    for (int64_t pixel = 0; pixel < args->pixels; pixel++) {
        EACH (i, shape.step) slide_column(args, shape, from, x++, recent);
        char *to = (char *)opaque(args->to + pixel * args->to_stride + channel * ELEMENT_BYTES);
        EACH (v, shape.vectors) {
            vec result = recent[shape.taps - 1][v];
            if (is_sum(shape.reduction)) result *= vec_splat(args->scales[pixel]);
            store_lanes(to + v * VECTOR_BYTES, result, shape.lanes);
        }
    }
}

INLINE void slide_row(const ag_slide_args *args, ag_reduction reduction, int taps, int step) {
    // This also keeps the compiler from generating code for windows of one tap.
    if (taps == 1) AG_UNREACHABLE();
    int64_t channel = 0;
    for (; channel + SLIDE_VECTORS * LANES <= args->channels; channel += SLIDE_VECTORS * LANES) {
        slide_shape whole = {.reduction = reduction,
                             .taps = taps,
                             .step = step,
                             .vectors = SLIDE_VECTORS,
                             .lanes = LANES};
        slide_channels(args, whole, channel);
    }
    for (; channel < args->channels; channel += LANES) {
        int lanes = args->channels - channel < LANES ? (int)(args->channels - channel) : LANES;
        slide_shape rest = {
            .reduction = reduction, .taps = taps, .step = step, .vectors = 1, .lanes = lanes};
        slide_channels(args, rest, channel);
    }
}

INLINE void slide_by_reduction(const ag_slide_args *args, int taps, int step) {
    switch (args->reduction) {
    case AG_MAXIMUM: slide_row(args, AG_MAXIMUM, taps, step); return;
    case AG_SUM: slide_row(args, AG_SUM, taps, step); return;
    case AG_SUM_OF_SQUARES:
    case AG_SUM_OF_HALVES: break;
    }
    AG_UNREACHABLE();
}

static void slide(const ag_slide_args *given) {
    AG_ASSERT(given->step == 1 || given->step == 2);
    AG_ASSERT(given->rows >= 1);
    const ag_slide_args args = *given;  // a copy, so that the stores cannot alias it
    WITH_CONSTANT(taps, args.taps, AG_SLIDE_TAPS, {
        if (args.step == 1) {
            slide_by_reduction(&args, taps, 1);
        } else {
            slide_by_reduction(&args, taps, 2);
        }
    });
}
