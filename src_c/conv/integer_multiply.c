#include "conv/integer_multiply.h"

#include <math.h>

#include "gemm/multiply.h"
#include "runtime/tuning.h"

enum { MAX_COLUMNS = 4 * AG_MAX_PANEL };  // whose biases are kept on the stack

// The part of each sum that these rows of the window make.
static ag_gemm_args window_rows(ag_gemm_args args, int64_t height, ag_range rows) {
    const int64_t runs_in_a_row = args.runs / height;
    args.a_runs += rows.first * runs_in_a_row;
    args.b_first += rows.first * runs_in_a_row * args.depth;
    args.runs = (rows.end - rows.first) * runs_in_a_row;
    return args;
}

// The sums of some of the pixels.
static ag_gemm_args pixel_range(ag_gemm_args args, int64_t first, int64_t end) {
    args.a_rows += first;
    args.c_rows += first;
    args.rows = end - first;
    return args;
}

// For pixels that have padding under all but the `real` rows of the window.
static void multiply_border(const ag_gemm_kernel *gemm, ag_gemm_args args, int64_t height,
                            ag_range real) {
    static const int64_t no_offset = 0;
    int32_t bias[MAX_COLUMNS];
    const ag_range padding[] = {{0, real.first}, {real.end, height}};
    for (int side = 0; side < 2; side++) {
        if (padding[side].first == padding[side].end) continue;
        ag_gemm_args once = window_rows(args, height, padding[side]);
        once.rows = 1;
        once.c = (char *)bias;
        once.c_rows = &no_offset;
        once.epilogue =
            (ag_epilogue){.bias = args.epilogue.bias, .low = -INFINITY, .high = INFINITY};
        ag_multiply(gemm, &once);
        args.epilogue.bias = (const char *)bias;
    }
    args = window_rows(args, height, real);
    ag_multiply(gemm, &args);
}

// Each row of outputs on a border is a product of its own. The rows between them go together.
static void multiply_by_rows(const ag_convolution *c, const ag_box *box, const ag_gemm_args *args) {
    const ag_gemm_kernel *gemm = &c->kernels->gemm;
    const ag_span down = ag_box_span(c, AG_H, box);
    const int64_t width = box->size[AG_W];
    int64_t done = 0;
    for (int64_t row = 0; row < box->size[AG_N] * down.count; row++) {
        const ag_range real = ag_taps_within(&down, row % down.count, c->in.size[AG_H]);
        if (real.end - real.first == down.taps || real.end == real.first) continue;
        const ag_gemm_args inner = pixel_range(*args, done, row * width);
        if (inner.rows) ag_multiply(gemm, &inner);
        done = (row + 1) * width;
        multiply_border(gemm, pixel_range(*args, row * width, done), down.taps, real);
    }
    const ag_gemm_args rest = pixel_range(*args, done, args->rows);
    if (rest.rows) ag_multiply(gemm, &rest);
}

void ag_multiply_integers(const ag_convolution *c, const ag_box *box, const ag_gemm_args *args) {
    const ag_gemm_kernel *gemm = &c->kernels->gemm;
    const int64_t height = c->bank->window.height;
    const int64_t depth = args->runs * args->depth;
    const int64_t width = box->size[AG_W];
    if (c->bank->pieces > 1 || height == 1 || width < AG_TILE_ROWS ||
        depth / height * width < ag_tuned->direct.min_padding_terms) {
        ag_multiply(gemm, args);
        return;
    }
    // Weights that outgrow L2 serve all rows a panel at a time.
    const bool cached = depth * args->columns * gemm->element_bytes <= ag_tuned->cache.l2_bytes;
    const int64_t at_once = cached ? MAX_COLUMNS : gemm->panel;
    for (int64_t first = 0; first < args->columns; first += at_once) {
        ag_gemm_args some = *args;
        some.b += first * gemm->element_bytes * args->b_depth;
        some.c += first * ag_type_bytes(c->writes);
        some.columns = ag_min(at_once, args->columns - first);
        some.epilogue.bias += first * gemm->element_bytes;
        if (some.epilogue.multipliers) some.epilogue.multipliers += first;
        multiply_by_rows(c, box, &some);
    }
}
