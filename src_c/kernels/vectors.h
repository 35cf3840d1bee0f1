// What all kernels share: partial vectors and the epilogue.
#pragma once

#include <math.h>

#include "kernels/table.h"

enum { VECTOR_BYTES = sizeof(vec), ELEMENT = VECTOR_BYTES / LANES };

// With a constant `lanes`, as on every hot path, the choice folds away.
INLINE vec load_lanes(const char *from, int lanes) {
    return __builtin_constant_p(lanes) && lanes == LANES ? vec_load(from)
                                                         : vec_load_first(from, lanes);
}

INLINE void store_lanes(char *to, vec x, int lanes) {
    __builtin_constant_p(lanes) && lanes == LANES ? vec_store(to, x)
                                                  : vec_store_first(to, x, lanes);
}

// Runs `step(offset, lanes, ...)` over `width` floats: whole vectors, then what is left.
#define EACH_VECTOR(width, step, ...)                                                        \
    do {                                                                                     \
        int64_t offset_ = 0, whole_ = (int64_t)((uint64_t)(width) / LANES) * VECTOR_BYTES;   \
        for (; offset_ < whole_; offset_ += VECTOR_BYTES) step(offset_, LANES, __VA_ARGS__); \
        if ((width) & (LANES - 1)) step(offset_, (int)((width) & (LANES - 1)), __VA_ARGS__); \
    } while (0)

// Each bound costs as much as one step of a sum, so a missing one is skipped.
typedef struct clamping {
    bool has_low, has_high;
    float low, high;
} clamping;

INLINE clamping clamping_of(const ag_epilogue *epilogue) {
    return (clamping){epilogue->low > -INFINITY, epilogue->high < INFINITY, epilogue->low,
                      epilogue->high};
}

INLINE void clamp_all(vec *values, int count, const clamping *clamp) {
    if (clamp->has_low) {
        EACH (i, count) values[i] = vec_at_least(values[i], vec_splat(clamp->low));
    }
    if (clamp->has_high) {
        EACH (i, count) values[i] = vec_at_most(values[i], vec_splat(clamp->high));
    }
}

// The constants of a tile of sums.
typedef struct tile_shape {
    int rows, vectors, last_lanes;
    bool last_row_first;  // then rows that are not wanted may be aimed at the last one that is
} tile_shape;

INLINE int lanes_of(tile_shape shape, int vector) {
    return vector == shape.vectors - 1 ? shape.last_lanes : LANES;
}
INLINE int row_in_turn(tile_shape shape, int turn) {
    return shape.last_row_first ? shape.rows - 1 - turn : turn;
}

INLINE void store_tile(const vec *values, tile_shape shape, char *out, const int64_t *offsets) {
    EACH (turn, shape.rows) {
        int r = row_in_turn(shape, turn);
        char *row = (char *)opaque(out + offsets[r]);
        EACH (v, shape.vectors) {
            store_lanes(row + v * VECTOR_BYTES, values[r * shape.vectors + v], lanes_of(shape, v));
        }
    }
}
