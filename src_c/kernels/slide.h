// Pooling over small windows, which are bound by loads and stores: one pass, with no row between.
#pragma once

#include "kernels/reduce.h"

enum { SLIDE_VECTORS = REGISTERS / 8 };

typedef struct slide_shape {
    ag_reduction reduction;
    int taps, step, vectors, lanes;
} slide_shape;

// Takes in column `x`. Afterwards, recent[i] is the reduction of the last i + 1 columns.
INLINE void slide_column(const ag_slide_args *args, slide_shape shape, const char *from, int64_t x,
                         vec recent[][SLIDE_VECTORS]) {
    vec column[SLIDE_VECTORS];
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
    const char *from = args->from + channel * ELEMENT;
    EACH (i, shape.taps * shape.vectors) {
        recent[i / shape.vectors][i % shape.vectors] = vec_splat(0);
    }
    int64_t x = args->left;
    while (x < args->left + shape.taps - shape.step) slide_column(args, shape, from, x++, recent);
    for (int64_t pixel = 0; pixel < args->pixels; pixel++) {
        EACH (i, shape.step) slide_column(args, shape, from, x++, recent);
        char *to = (char *)opaque(args->to + pixel * args->to_stride + channel * ELEMENT);
        EACH (v, shape.vectors) {
            vec result = recent[shape.taps - 1][v];
            if (shape.reduction == AG_SUM) result *= vec_splat(args->scales[pixel]);
            store_lanes(to + v * VECTOR_BYTES, result, shape.lanes);
        }
    }
}

INLINE void slide_row(const ag_slide_args *args, ag_reduction reduction, int taps, int step) {
    if (taps == 1) __builtin_unreachable();
    int64_t channel = 0;
    for (; channel + SLIDE_VECTORS * LANES <= args->channels; channel += SLIDE_VECTORS * LANES) {
        slide_channels(args, (slide_shape){reduction, taps, step, SLIDE_VECTORS, LANES}, channel);
    }
    for (; channel < args->channels; channel += LANES) {
        int lanes = args->channels - channel < LANES ? (int)(args->channels - channel) : LANES;
        slide_channels(args, (slide_shape){reduction, taps, step, 1, lanes}, channel);
    }
}

INLINE void slide_window(const ag_slide_args *args, int taps, int step) {
    ELEMENT == 2 || args->reduction == AG_MAXIMUM ? slide_row(args, AG_MAXIMUM, taps, step)
                                                  : slide_row(args, AG_SUM, taps, step);
}

static void slide(const ag_slide_args *given) {
    const ag_slide_args args = *given;  // which no store can alias
    WITH_CONSTANT(taps, args.taps, AG_SLIDE_TAPS,
                  args.step == 1 ? slide_window(&args, taps, 1) : slide_window(&args, taps, 2));
}
