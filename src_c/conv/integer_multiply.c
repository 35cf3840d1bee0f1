#include "conv/integer_multiply.h"

#include <math.h>
#include <string.h>

#include "conv/integer_layout.h"
#include "gemm/multiply.h"
#include "runtime/memory.h"
#include "runtime/tuning.h"

// The sizes of buffers on the stack.
enum {
    MAX_COLUMNS = 4 * AG_MAX_PANEL,  // of biases
    MAX_SUMMED_ROWS = 32 * AG_WHOLE_TILES,
    MAX_GATHERED_ROWS = 8 * AG_WHOLE_TILES,
    GATHERED_BYTES = 8 << 10,
};

_Static_assert(GATHERED_BYTES >= AG_WHOLE_TILES * AG_MAX_GATHERED_TERMS, "whole tiles fit");

// The sums of some of the pixels.
static ag_gemm_args pixel_range(ag_gemm_args args, int64_t first, int64_t end) {
    args.a_rows += first;
    args.c_rows += first;
    args.rows = end - first;
    return args;
}

// ---- Centred weights

// Sums the inputs under each window first, as their product with the bank's column of ones.
static void multiply_centred(const ag_convolution *c, const ag_gemm_args *args) {
    const ag_gemm_kernel *gemm = &c->kernels->gemm;
    int32_t sums[MAX_SUMMED_ROWS];
    int64_t sum_offsets[MAX_SUMMED_ROWS];
    const int64_t at_once = ag_even_share(args->rows, MAX_SUMMED_ROWS, AG_WHOLE_TILES);
    ag_list_pixels(sum_offsets, (int64_t[]){1, 1, at_once, 1}, 0, 0, sizeof *sums);
    for (int64_t first = 0; first < args->rows; first += at_once) {
        ag_gemm_args some = pixel_range(*args, first, ag_min(first + at_once, args->rows));
        ag_gemm_args summing = some;
        summing.b = ag_ones_of(c->bank);
        summing.columns = 1;
        summing.c = (char *)sums;
        summing.c_rows = sum_offsets;
        summing.epilogue = (ag_epilogue){.low = -INFINITY, .high = INFINITY};
        gemm->run(&summing);
        some.epilogue.input_sums = sums;
        some.epilogue.first_c_row = some.c_rows;
        ag_multiply(gemm, &some);
    }
}

static void multiply_whole_windows(const ag_convolution *c, const ag_gemm_args *args) {
    if (c->bank->integer.excesses) {
        multiply_centred(c, args);
    } else {
        ag_multiply(&c->kernels->gemm, args);
    }
}

// ---- Gathered windows

enum { COPIED_BYTES = 16 };  // at a time

// Joins the runs of each row of A. Each copy goes past the end of its run, into what is written
// next. It reads past it too, which the staged patch allows for.
INLINE void gather_runs(char *to, int64_t window_bytes, const ag_gemm_args *args, int64_t runs,
                        int64_t run_bytes, int copies) {
    const int64_t run_step = args->a_runs[1] - args->a_runs[0];
    for (int64_t row = 0; row < args->rows; row++) {
        const char *from = args->a + args->a_rows[row] + args->a_runs[0];
        char *window = to + row * window_bytes;
        for (int64_t run = 0; run < runs; run++) {
            memcpy(window + run * run_bytes, from + run * run_step, (size_t)copies * COPIED_BYTES);
        }
    }
}

static void multiply_gathered(const ag_convolution *c, const ag_gemm_args *args) {
    static const int64_t no_offsets[AG_MAX_PIECES];
    const ag_filter_bank *bank = c->bank;
    _Alignas(AG_CACHE_LINE) char windows[GATHERED_BYTES + AG_MAX_GATHERED_RUN];
    int64_t offsets[MAX_GATHERED_ROWS];
    const int64_t window_bytes = bank->gathered_elements * AG_ELEMENT_TERMS;
    const int64_t run_bytes = ag_run_terms(bank);
    const int64_t at_once =
        ag_min(GATHERED_BYTES / window_bytes, MAX_GATHERED_ROWS) / AG_WHOLE_TILES * AG_WHOLE_TILES;
    ag_list_pixels(offsets, (int64_t[]){1, 1, at_once, 1}, 0, 0, window_bytes);
    for (int64_t first = 0; first < args->rows; first += at_once) {
        ag_gemm_args some = pixel_range(*args, first, ag_min(first + at_once, args->rows));
        WITH_CONSTANT(
            copies, ag_ceil_div(run_bytes, COPIED_BYTES), AG_MAX_GATHERED_RUN / COPIED_BYTES,
            gather_runs(windows, window_bytes, &some, bank->window.height, run_bytes, copies));
        some.a = windows;
        some.a_rows = offsets;
        some.a_runs = no_offsets;
        some.runs = bank->pieces;
        some.depth = bank->gathered_elements;
        multiply_whole_windows(c, &some);
    }
}

// ---- Rows of padding

// The part of each sum that these rows of the window make.
static ag_gemm_args window_rows(ag_gemm_args args, int64_t height, ag_range rows) {
    const int64_t runs_in_a_row = args.runs / height;
    args.a_runs += rows.first * runs_in_a_row;
    args.b_first += rows.first * runs_in_a_row * args.depth;
    args.runs = (rows.end - rows.first) * runs_in_a_row;
    return args;
}

// For pixels that have padding under all but the `real` rows of the window. The columns of `args`
// are the filters from `filter` on.
static void multiply_border(const ag_convolution *c, ag_gemm_args args, int64_t filter,
                            ag_range real) {
    const int64_t height = c->bank->window.height;
    const uint32_t padding = (uint32_t)(int32_t)c->padding_value;
    const int64_t columns = ag_round_up(args.columns, c->kernels->gemm.lanes);
    uint32_t bias[MAX_COLUMNS];
    memcpy(bias, args.epilogue.bias, (size_t)columns * sizeof *bias);
    for (int64_t y = 0; y < height; y++) {
        if (real.first <= y && y < real.end) continue;
        const uint32_t *totals = ag_row_totals(c->bank, y) + filter;
        for (int64_t i = 0; i < args.columns; i++) bias[i] += padding * totals[i];
    }
    args.epilogue.bias = (const char *)bias;
    args = window_rows(args, height, real);
    ag_multiply(&c->kernels->gemm, &args);
}

// Each row of outputs on a border is a product of its own. The rows between them go together.
static void multiply_by_rows(const ag_convolution *c, const ag_box *box, const ag_gemm_args *args,
                             int64_t filter) {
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
        multiply_border(c, pixel_range(*args, row * width, done), filter, real);
    }
    const ag_gemm_args rest = pixel_range(*args, done, args->rows);
    if (rest.rows) ag_multiply(gemm, &rest);
}

static void multiply_around_padding(const ag_convolution *c, const ag_box *box,
                                    const ag_gemm_args *args) {
    const ag_gemm_kernel *gemm = &c->kernels->gemm;
    const int64_t first_filter = (args->epilogue.bias - c->epilogue.bias) / gemm->element_bytes;
    // Weights that outgrow L2 serve all rows a panel at a time.
    const int64_t bytes = args->runs * args->depth * args->columns * gemm->element_bytes;
    const int64_t at_once = bytes <= ag_tuned->cache.l2_bytes ? MAX_COLUMNS : gemm->panel;
    for (int64_t first = 0; first < args->columns; first += at_once) {
        ag_gemm_args some = *args;
        some.b += first * gemm->element_bytes * args->b_depth;
        some.c += first * ag_type_bytes(c->writes);
        some.columns = ag_min(at_once, args->columns - first);
        some.epilogue = ag_epilogue_from(c, first_filter + first);
        multiply_by_rows(c, box, &some, first_filter + first);
    }
}

void ag_multiply_integers(const ag_convolution *c, const ag_box *box, const ag_gemm_args *args) {
    const ag_filter_bank *bank = c->bank;
    const int64_t width = box->size[AG_W];
    const int64_t row_elements = args->runs * args->depth / bank->window.height;
    if (bank->gathered_elements) {
        multiply_gathered(c, args);
    } else if (bank->integer.row_totals && width >= AG_TILE_ROWS &&
               row_elements * width >= ag_tuned->direct.min_padding_terms) {
        multiply_around_padding(c, box, args);
    } else {
        multiply_whole_windows(c, args);
    }
}
