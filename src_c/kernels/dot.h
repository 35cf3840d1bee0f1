// Dot products, for matrices with too few rows or columns for the GEMM: see ag_dot_args. Vectors
// run along the depth, so neither operand is packed, and each sum ends by adding up its lanes.
//
// Needs: a float32 vocabulary.
#pragma once

#include "kernels/f32_vectors.h"

enum {
    // A tile has a vector of sums for each row and column, and needs more registers for operands.
    DOT_ROWS = REGISTERS == 32 ? 5 : 2,
    DOT_COLUMNS = 4,
    // A longer sum is made in parts, to bound its rounding error.
    MAX_DOT_DEPTH = AG_DEPTH_BLOCK * LANES,
};

_Static_assert(DOT_COLUMNS * sizeof(float) == sizeof(floats4), "vec_sum4 finishes a row of a tile");

INLINE void dot_step(int64_t offset, int lanes, const char *const *a, int rows,
                     const char *const *b, int columns, bool distance, vec sums[][DOT_COLUMNS]) {
    vec right[DOT_COLUMNS];
    EACH (j, columns) right[j] = load_lanes(b[j] + offset, lanes);
    EACH (i, rows) {
        vec left = load_lanes(a[i] + offset, lanes);
        EACH (j, columns) {
            sums[i][j] = distance ? sums[i][j] + vec_distance(left, right[j])
                                  : vec_fma(sums[i][j], left, right[j]);
        }
    }
}

// `columns` is DOT_COLUMNS or 1.
INLINE void dot_tile(const ag_dot_args *args, const char *const *a, int rows, int64_t column,
                     int columns, bool distance, char *c) {
    const char *b[DOT_COLUMNS];
    vec sums[DOT_ROWS][DOT_COLUMNS];
    EACH (j, columns) {
        b[j] = args->b + (column + j) * args->b_stride;
        EACH (i, rows) sums[i][j] = vec_zero();
    }
    EACH_VECTOR(args->depth, dot_step, a, rows, b, columns, distance, sums);
    EACH (i, rows) {
        float *to = (float *)(c + i * args->c_stride) + column;
        if (columns == DOT_COLUMNS) {
            floats4 results = vec_sum4(sums[i]) * args->scale;
            if (args->resume) results += *(floats4 *)to;
            *(floats4 *)to = results;
        } else {
            float result = vec_sum(sums[i][0]) * args->scale;
            *to = args->resume ? *to + result : result;
        }
    }
}

INLINE void dot_rows(const ag_dot_args *args, int64_t row, int rows, bool distance) {
    const char *a[DOT_ROWS];
    EACH (i, rows) a[i] = args->a + (row + i) * args->a_stride;
    char *c = args->c + row * args->c_stride;
    int64_t j = 0;
    for (; j + DOT_COLUMNS <= args->columns; j += DOT_COLUMNS) {
        dot_tile(args, a, rows, j, DOT_COLUMNS, distance, c);
    }
    for (; j < args->columns; j++) dot_tile(args, a, rows, j, 1, distance, c);
}

INLINE void dot_part(const ag_dot_args *args, bool distance) {
    for (int64_t row = 0; row < args->rows;) {
        // The last two tiles share their rows evenly, as a very short one would be slow.
        int64_t left = args->rows - row;
        int64_t rows = left <= DOT_ROWS ? left : left < 2 * DOT_ROWS ? (left + 1) / 2 : DOT_ROWS;
        WITH_CONSTANT(count, rows, DOT_ROWS, dot_rows(args, row, count, distance));
        row += rows;
    }
}

static void dot(const ag_dot_args *args) {
    AG_ASSERT(args->depth >= 0);
    ag_dot_args part = *args;
    for (int64_t done = 0; done < args->depth; done += MAX_DOT_DEPTH) {
        part.a = args->a + done * ELEMENT_BYTES;
        part.b = args->b + done * ELEMENT_BYTES;
        part.depth = args->depth - done < MAX_DOT_DEPTH ? args->depth - done : MAX_DOT_DEPTH;
        if (part.distance) {
            dot_part(&part, true);
        } else {
            dot_part(&part, false);
        }
        part.resume = true;
    }
}
