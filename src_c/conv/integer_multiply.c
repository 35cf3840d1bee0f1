#include "conv/integer_multiply.h"

#include <math.h>
#include <string.h>

#include "conv/integer_layout.h"
#include "conv/integer_padding.h"
#include "gemm/multiply.h"
#include "runtime/memory.h"

// The sizes of buffers on the stack.
enum {
    MAX_SUMMED_ROWS = 32 * AG_WHOLE_TILES,
    MAX_GATHERED_ROWS = 8 * AG_WHOLE_TILES,
    GATHERED_BYTES = 8 << 10,
};

_Static_assert(GATHERED_BYTES >= AG_WHOLE_TILES * AG_MAX_GATHERED_TERMS, "whole tiles fit");

// ---- Centred weights

// Sums the inputs under each window first, as their product with the bank's column of ones.
static void multiply_centred(const ag_convolution *c, const ag_gemm_args *args) {
    const ag_gemm_kernel *gemm = &c->kernels->gemm;
    int32_t sums[MAX_SUMMED_ROWS];
    int64_t sum_offsets[MAX_SUMMED_ROWS];
    const int64_t at_once = ag_even_share(args->rows, MAX_SUMMED_ROWS, AG_WHOLE_TILES);
    ag_list_pixels(sum_offsets, (int64_t[]){1, 1, at_once, 1}, 0, 0, sizeof *sums);
    for (int64_t first = 0; first < args->rows; first += at_once) {
        ag_gemm_args some =
            ag_gemm_rows(*args, (ag_range){first, ag_min(first + at_once, args->rows)});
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
    const char *first = args->a + args->a_runs[0];
    const int64_t *a_rows = args->a_rows;
    const int64_t rows = args->rows;
    const size_t bytes = (size_t)copies * COPIED_BYTES;
    for (int64_t row = 0; row < rows; row++) {
        const char *from = first + a_rows[row];
        char *window = to + row * window_bytes;
        // Any window that is gathered has two runs, and those take no turn of the loop.
        EACH (run, 2) memcpy(window + run * run_bytes, from + run * run_step, bytes);
        for (int64_t run = 2; run < runs; run++) {
            memcpy(window + run * run_bytes, from + run * run_step, bytes);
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
        ag_gemm_args some =
            ag_gemm_rows(*args, (ag_range){first, ag_min(first + at_once, args->rows)});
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

void ag_multiply_integers(const ag_convolution *c, const ag_box *box, const ag_gemm_args *args) {
    if (c->bank->gathered_elements) {
        multiply_gathered(c, args);
    } else if (!ag_multiply_around_padding(c, box, args)) {
        multiply_whole_windows(c, args);
    }
}
