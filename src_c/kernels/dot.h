// Products with too few rows or columns for the GEMM: correlation, and matrices times vectors.
#pragma once

#include "kernels/vectors.h"

enum {
    DOT_ROWS = REGISTERS == 32 ? 5 : 2,  // with four columns, and a vector of each in registers
    DOT_RUN = 512 * LANES,               // longer sums restart, to bound their rounding error
};

INLINE void dot_step(int64_t offset, int lanes, const char *const *a, int rows,
                     const char *const *b, int columns, bool distance, vec sums[][4]) {
    vec right[4];
    EACH (j, columns) right[j] = load_lanes(b[j] + offset, lanes);
    EACH (i, rows) {
        vec left = load_lanes(a[i] + offset, lanes);
        EACH (j, columns) {
            sums[i][j] = distance ? sums[i][j] + vec_distance(left, right[j])
                                  : vec_fma(sums[i][j], left, right[j]);
        }
    }
}

INLINE void dot_tile(const ag_dot_args *args, const char *const *a, int rows, int64_t column,
                     int columns, bool distance, char *c) {
    const char *b[4];
    vec sums[DOT_ROWS][4];
    EACH (j, columns) {
        b[j] = args->b + (column + j) * args->b_stride;
        EACH (i, rows) sums[i][j] = vec_zero();
    }
    EACH_VECTOR(args->depth, dot_step, a, rows, b, columns, distance, sums);
    EACH (i, rows) {
        float *to = (float *)(c + i * args->c_stride) + column;
        if (columns == 4) {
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
    for (; j + 4 <= args->columns; j += 4) dot_tile(args, a, rows, j, 4, distance, c);
    for (; j < args->columns; j++) dot_tile(args, a, rows, j, 1, distance, c);
}

INLINE void dot_run(const ag_dot_args *args, bool distance) {
    for (int64_t row = 0, rows; row < args->rows; row += rows) {
        int64_t left = args->rows - row;
        rows = left <= DOT_ROWS ? left : left < 2 * DOT_ROWS ? (left + 1) / 2 : DOT_ROWS;
        WITH_CONSTANT(count, rows, DOT_ROWS, dot_rows(args, row, count, distance));
    }
}

static void dot(const ag_dot_args *args) {
    ag_dot_args run = *args;
    for (int64_t done = 0; done < args->depth; done += DOT_RUN) {
        run.a = args->a + done * 4, run.b = args->b + done * 4;
        run.depth = args->depth - done < DOT_RUN ? args->depth - done : DOT_RUN;
        run.distance ? dot_run(&run, true) : dot_run(&run, false);
        run.resume = true;
    }
}

INLINE void sweep_step(int64_t offset, int lanes, char *sums, const vec *factors, const char *rows,
                       int64_t stride) {
    vec halves[2] = {load_lanes(sums + offset, lanes), vec_splat(0)};
    rows = opaque(rows + offset);
    EACH (i, AG_SWEPT_ROWS) {
        halves[i % 2] = vec_fma(halves[i % 2], load_lanes(rows + i * stride, lanes), factors[i]);
    }
    store_lanes(sums + offset, halves[0] + halves[1], lanes);
}

static void sweep(char *sums, const float *x, const char *rows, int64_t stride, int64_t width) {
    vec factors[AG_SWEPT_ROWS];
    EACH (i, AG_SWEPT_ROWS) factors[i] = vec_splat(x[i]);
    EACH_VECTOR(width, sweep_step, sums, factors, rows, stride);
}
