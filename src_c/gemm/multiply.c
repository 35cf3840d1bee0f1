#include "gemm/multiply.h"

#include <math.h>

#include "runtime/integers.h"
#include "runtime/tuning.h"

void ag_list_pixels(int64_t *restrict offsets, const int64_t size[AG_IMAGE_AXES],
                    int64_t image_step, int64_t row_step, int64_t pixel_step) {
    // For a short sum the lists are a fair share of the work, so they are written by vectors.
    typedef int64_t pair __attribute__((vector_size(16), aligned(8), may_alias));
    const int64_t width = size[AG_W];
    for (int64_t n = 0; n < size[AG_N]; n++) {
        for (int64_t y = 0; y < size[AG_H]; y++) {
            const int64_t first = n * image_step + y * row_step;
            int64_t x = 0;
            for (pair next = {first, first + pixel_step}; x + 8 <= width; x += 8) {
                EACH (i, 4) ((pair *)(offsets + x))[i] = next + 2 * i * pixel_step;
                next += 8 * pixel_step;
            }
            for (; x < width; x++) offsets[x] = first + x * pixel_step;
            offsets += width;
        }
    }
}

void ag_set_runs(ag_gemm_args *args, int64_t *offsets, ag_size2d window, ag_size2d steps,
                 int64_t channels, bool join) {
    const int64_t runs_in_a_row = join ? 1 : window.width;
    ag_list_pixels(offsets, (int64_t[]){1, window.height, runs_in_a_row, 1}, 0, steps.height,
                   steps.width);
    args->a_runs = offsets;
    args->runs = window.height * runs_in_a_row;
    args->depth = join ? channels * window.width : channels;
}

// The kernel takes each panel of B over all rows, so A streams by once a panel. If B can stay in
// L2 and enough rows of A in L1, it is less traffic to stream B by once for each such set of rows.
static void multiply_by_rows(const ag_gemm_kernel *gemm, const ag_gemm_args *args) {
    const ag_cache_tuning *cache = &ag_tuned->cache;
    const int64_t depth = args->runs * args->depth;
    const int64_t b_bytes = depth * args->columns * gemm->element_bytes;
    // A small B leaves room in L1 for the rows of the result too.
    const int64_t row_elements = depth + (b_bytes <= cache->l1_bytes / 2 ? args->columns : 0);
    const int64_t row_bytes = row_elements * gemm->element_bytes;
    if (args->columns <= gemm->panel || args->rows * row_bytes <= cache->l1_bytes ||
        b_bytes > cache->l2_bytes || row_bytes * gemm->panel > cache->l1_bytes) {
        gemm->run(args);
        return;
    }
    const int64_t max_rows = ag_even_share(args->rows, cache->l1_bytes / row_bytes, AG_WHOLE_TILES);
    ag_gemm_args some = *args;
    for (int64_t row = 0; row < args->rows; row += max_rows) {
        some.a_rows = args->a_rows + row;
        some.c_rows = args->c_rows + row;
        some.rows = ag_min(max_rows, args->rows - row);
        gemm->run(&some);
    }
}

void ag_multiply_in_parts(const ag_gemm_kernel *gemm, const ag_gemm_args *args, int64_t max_depth) {
    AG_ASSERT(max_depth <= gemm->depth_block);
    if (args->runs * args->depth <= max_depth) {
        multiply_by_rows(gemm, args);
        return;
    }
    AG_ASSERT(!args->epilogue.multipliers);
    // A part is a few whole runs, or a stretch of one. Each adds to what the last left in C.
    const int64_t depth = ag_even_share(args->depth, max_depth, 16);
    const int64_t runs = depth < args->depth ? 1 : ag_even_share(args->runs, max_depth / depth, 1);
    ag_gemm_args part = *args;
    for (int64_t run = 0; run < args->runs; run += runs) {
        for (int64_t k = 0; k < args->depth; k += depth) {
            const bool first = run == 0 && k == 0;
            const bool last = run + runs >= args->runs && k + depth >= args->depth;
            const bool adds_bias = gemm->adds_bias_last ? last : first;
            part.a = args->a + k * gemm->element_bytes;
            part.a_runs = args->a_runs + run;
            part.runs = ag_min(runs, args->runs - run);
            part.depth = ag_min(depth, args->depth - k);
            part.b_first = args->b_first + run * args->depth + k;
            part.epilogue.bias = adds_bias ? args->epilogue.bias : NULL;
            part.epilogue.addend = first ? args->epilogue.addend : args->c;
            part.epilogue.low = last ? args->epilogue.low : -INFINITY;
            part.epilogue.high = last ? args->epilogue.high : INFINITY;
            multiply_by_rows(gemm, &part);
        }
    }
}

double ag_multiply_cycles(const ag_gemm_kernel *gemm, double rows, int64_t depth, int64_t columns) {
    const ag_gemm_tuning *tuning = &ag_tuned->gemm;
    const int64_t vectors = ag_ceil_div(columns, gemm->lanes);
    const double terms = (double)depth * (vectors == 1 ? tuning->one_vector_factor : 1);
    return rows * (double)vectors * (terms + tuning->end_terms) / tuning->vectors_per_cycle;
}

double ag_stream_cycles(double bytes, double passes, double other_bytes) {
    const ag_cache_tuning *cache = &ag_tuned->cache;
    const double between = bytes + other_bytes;  // two reads of the same weight
    const double rate = between >= (double)cache->last_bytes    ? cache->memory_rate
                        : bytes > (double)(2 * cache->l2_bytes) ? cache->last_rate
                                                                : cache->l2_rate;
    // The rest of a network has pushed the weights out since the layer last ran.
    return bytes / fmin(rate, cache->cold_rate) + bytes * (passes - 1) / rate;
}
