#include "conv/padding_rows.h"

#include <math.h>

#include "conv/multiply.h"

enum {
    MOST_COLUMNS = 4 * AG_MAX_PANEL,
    FEWEST_SAVED = 1024,  // elements of a row's sums, to repay the extra calls
};

// The part of each sum that these rows of the kernel make.
static ag_gemm_args kernel_rows(ag_gemm_args args, int64_t height, int64_t first, int64_t end) {
    int64_t runs = args.taps / height;
    args.a_taps += first * runs, args.b_first += first * runs * args.depth;
    args.taps = (end - first) * runs;
    return args;
}

// For pixels that have padding under all but the `real` rows of the kernel.
static void multiply_border(ag_gemm_args args, int64_t height, ag_range real) {
    int32_t bias[MOST_COLUMNS];
    const ag_range padding[] = {{0, real.first}, {real.end, height}};
    for (int side = 0; side < 2; side++) {
        if (padding[side].first == padding[side].end) continue;
        ag_gemm_args once = kernel_rows(args, height, padding[side].first, padding[side].end);
        once.rows = 1, once.c = (char *)bias, once.c_rows = &(int64_t){0};
        once.epilogue = (ag_epilogue){args.epilogue.bias, .low = -INFINITY, .high = INFINITY};
        ag_multiply_bytes(&once);
        args.epilogue.bias = (const char *)bias;
    }
    args = kernel_rows(args, height, real.first, real.end);
    ag_multiply_bytes(&args);
}

static void multiply_columns(const ag_convolution *c, const ag_box *box, const ag_gemm_args *args) {
    const ag_span down = ag_input_span(c, AG_H, box->first[AG_H], box->size[AG_H]);
    const int64_t width = box->size[AG_W], rows = box->size[AG_N] * down.count;
    for (int64_t row = 0, done = 0; row <= rows; row++) {
        ag_range real = ag_taps_within(&down, row % down.count, c->in.size[AG_H]);
        if (row < rows && (real.end - real.first == down.taps || real.end == real.first)) continue;
        ag_gemm_args part = *args;
        part.a_rows += done, part.c_rows += done, part.rows = row * width - done;
        if (part.rows) ag_multiply_bytes(&part);
        if (row == rows) return;
        part.a_rows += part.rows, part.c_rows += part.rows, part.rows = width;
        multiply_border(part, down.taps, real);
        done = (row + 1) * width;
    }
}

void ag_multiply_padded_bytes(const ag_convolution *c, const ag_box *box,
                              const ag_gemm_args *args) {
    const int64_t height = c->filter->size.height, depth = args->taps * args->depth;
    if (c->filter->integer.pieces > 1 || height == 1 || box->size[AG_W] < AG_TILE_ROWS ||
        depth / height * box->size[AG_W] < FEWEST_SAVED) {
        ag_multiply_bytes(args);
        return;
    }
    // Weights that outgrow L2 serve all rows a panel at a time.
    int64_t most = depth * args->columns * 4 > AG_L2_BUDGET ? ag_cpu->panel : MOST_COLUMNS;
    for (int64_t first = 0; first < args->columns; first += most) {
        ag_gemm_args part = *args;
        part.b += first * 4 * args->b_depth, part.c += first * ag_type_bytes(c->writes);
        part.columns = ag_min(most, args->columns - first), part.epilogue.bias += first * 4;
        if (part.epilogue.multipliers) part.epilogue.multipliers += first;
        multiply_columns(c, box, &part);
    }
}
