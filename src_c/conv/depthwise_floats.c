#include "conv/depthwise_floats.h"

#include <math.h>

#include "conv/bank_memory.h"
#include "conv/depthwise_block.h"
#include "conv/depthwise_grid.h"
#include "conv/float_weights.h"
#include "runtime/tuning.h"

// Skipping is the same as multiplying only if the padding is zeros and the weights are finite.
static bool can_skip_padding(const ag_convolution *c) {
    return c->padding_value == 0 && ag_has_finite_weights(c->bank);
}

// A vector as wide as a cache line costs two loads if it straddles two, and the kernel loads each
// several times. Staging puts the input on a line.
static bool is_worth_aligning(const ag_convolution *c) {
    const int64_t loads = ag_sum_terms(c->bank) / c->stride.height / c->stride.width;
    return loads >= ag_tuned->depthwise.min_loads_to_align &&
           (uintptr_t)c->in.data % AG_CACHE_LINE != 0 &&
           c->in.size[AG_C] % c->kernels->gemm.lanes == 0 && !ag_outgrows_caches(c);
}

// Only whole, adjacent pixels lie in the order in which the kernel prefetches.
static bool is_worth_prefetching(const ag_convolution *c) {
    return ag_outgrows_caches(c) && c->stride.width <= 2 && c->dilation.width == 1 &&
           c->in.stride[AG_W] == c->in.size[AG_C] * ag_type_bytes(c->reads);
}

static int64_t lay_out(void *given) {
    ag_schedule *schedule = given;
    const ag_convolution *c = &schedule->convolution;
    const ag_span rows = ag_input_span(c, AG_H, 0, schedule->grid.block[AG_H]);
    return ag_lay_out_depthwise(schedule, rows, ag_tap_set_bytes(c->bank));
}

static ag_status prepare(ag_schedule *schedule, int64_t tasks) {
    const ag_convolution *c = &schedule->convolution;
    const bool in_place = ag_is_kernel_ready(&c->in, c->reads) && c->bank->filters == 1 &&
                          can_skip_padding(c) && !is_worth_aligning(c);
    schedule->depthwise = (ag_depthwise_schedule){
        .reads_in_place = in_place, .prefetches = in_place && is_worth_prefetching(c)};
    const int64_t row_bytes = ag_start_depthwise_grid(schedule);
    ag_size_depthwise_blocks(schedule, row_bytes, ag_cached_channels(schedule, row_bytes));
    ag_share_depthwise_blocks(schedule, tasks, lay_out);
    return AG_OK;
}

// As ag_slide_row, for a window with too many taps for one part. A part is some of the tap sets in
// some of the rows, and adds its sum to what the last one left in the sink. The parts are cut from
// the whole window, and not from its `real` rows, as staging may supply the others in some blocks.
static void slide_in_parts(const ag_sliding_rows *whole, ag_range real, const ag_convolution *c,
                           const ag_span *x, const ag_sink *sink, int64_t image, int64_t y) {
    const ag_depthwise_args *all = &whole->args;
    const int64_t height = c->bank->window.height;
    const int64_t max_rows = ag_max(AG_DEPTH_BLOCK / x->taps, 1);
    const int64_t max_sets = x->taps <= AG_DEPTH_BLOCK ? x->taps : AG_DEPTH_BLOCK / AG_MAX_SET_TAPS;
    ag_sliding_rows part = *whole;
    ag_sink to = *sink;
    for (int64_t row = 0; row < height; row += max_rows) {
        const int64_t first = ag_max(row, real.first);
        part.args.rows = ag_max(ag_min(row + max_rows, real.end) - first, 0);
        const int64_t skipped = part.args.rows ? first - real.first : 0;
        part.args.in = all->in + skipped * all->row_stride;
        part.args.weights = all->weights + skipped * all->window_row_stride;
        for (int64_t set = 0; set < all->tap_set_count; set += max_sets) {
            const bool last = row + max_rows >= height && set + max_sets >= all->tap_set_count;
            part.args.tap_sets = all->tap_sets + set;
            part.args.tap_set_count = ag_min(max_sets, all->tap_set_count - set);
            part.args.epilogue.low = last ? all->epilogue.low : -INFINITY;
            part.args.epilogue.high = last ? all->epilogue.high : INFINITY;
            ag_slide_row(&part, c->kernels, x, &to, image, y);
            part.args.epilogue.bias = c->bank->bias + ag_list_bytes(c->bank);  // zeros
            to.addend = to.image.data;
        }
    }
}

static void run(const ag_schedule *schedule, const ag_box *box, char *scratch) {
    const ag_convolution *c = &schedule->convolution;
    const ag_sink sink = ag_open_box(c, box, scratch + schedule->depthwise.scratch.sink);
    ag_sliding_rows rows = ag_start_sliding(schedule, box, ag_sum_terms(c->bank), scratch);
    ag_depthwise_args *args = &rows.args;
    if (schedule->depthwise.prefetches) {
        args->fresh_rows = ag_min(c->stride.height, c->bank->window.height);
    }
    for (int64_t image = 0; image < box->size[AG_N]; image++) {
        const ag_patch patch = ag_depthwise_patch(schedule, box, image, ag_box_span(c, AG_H, box),
                                                  !can_skip_padding(c), scratch);
        ag_cut_tap_sets(&rows, c, &patch.x);
        args->width = patch.image.size[AG_W];
        args->row_stride = ag_tap_step(&patch, AG_H);
        args->pixel_stride = patch.image.stride[AG_W];
        for (int64_t y = 0; y < box->size[AG_H]; y++) {
            // The kernel is given only the window's rows that are on the image.
            const ag_range real = ag_taps_within(&patch.y, y, patch.image.size[AG_H]);
            args->rows = real.end - real.first;
            const int64_t top = args->rows ? ag_position(&patch.y, y, real.first) : 0;
            args->in = ag_pixel(&patch.image, 0, top, 0);
            args->weights = rows.weights + real.first * args->window_row_stride;
            if (ag_sum_terms(c->bank) <= AG_DEPTH_BLOCK) {
                ag_slide_row(&rows, c->kernels, &patch.x, &sink, image, y);
            } else {
                slide_in_parts(&rows, real, c, &patch.x, &sink, image, y);
            }
        }
    }
    ag_close_box(c, &sink);
}

const ag_method ag_depthwise_floats = {
    .name = "depthwise_floats",
    .algorithm = "depthwise",
    .layout = AG_DEPTHWISE_LAYOUT,
    .estimate = ag_estimate_depthwise,
    .prepare = prepare,
    .run = run,
};
