#include "conv/tap_by_tap.h"

#include <math.h>

#include "conv/arithmetic.h"
#include "conv/direct.h"
#include "conv/float_weights.h"
#include "gemm/multiply.h"
#include "runtime/tuning.h"

// ---- The estimate

// What is left of one axis of a convolution without its padding.
typedef struct axis_work {
    int64_t taps;         // that are on the image for some output
    int64_t window_taps;  // the most that one output has there
    double products;      // of a tap and an output
} axis_work;

static axis_work work_along(const ag_convolution *c, int axis) {
    const ag_span span = ag_input_span(c, axis, 0, c->out.size[axis]);
    const int64_t size = c->in.size[axis];
    axis_work work = {.window_taps = ag_min(span.taps, ag_ceil_div(size, span.dilation))};
    for (int64_t tap = 0; tap < span.taps; tap++) {
        const ag_range outputs = ag_windows_within(&span, tap, size);
        work.taps += outputs.end > outputs.first;
        work.products += (double)(outputs.end - outputs.first);
    }
    return work;
}

// Each call of the kernel rounds the sum once more. The accuracy bound allows for as many calls as
// the longest sum that it covers takes in direct convolution.
static bool keeps_accuracy(const ag_convolution *c, int64_t window_taps) {
    enum { MAX_BOUNDED_TERMS = 16384 };
    const int64_t depth_block = c->kernels->gemm.depth_block;
    const int64_t calls = window_taps * ag_ceil_div(c->bank->channels, depth_block);
    return calls <= MAX_BOUNDED_TERMS / depth_block;
}

static double cycles_of(const ag_convolution *c, axis_work down, axis_work across) {
    const ag_direct_tuning *tuning = &ag_tuned->direct;
    const ag_filter_bank *bank = c->bank;
    const ag_gemm_kernel *gemm = &c->kernels->gemm;
    const double groups = (double)bank->groups;
    const double pixels = (double)ag_pixels(c->out.size);
    const double taps = (double)(down.taps * across.taps);
    const double rows = (double)c->out.size[AG_N] * down.products * across.products;
    const double passes = 1 + pixels / tuning->pixels_per_pass;
    const double tap_bytes = (double)(bank->channels * ag_packed_row_bytes(gemm, bank->filters));
    // A tap loads the sums as well as storing them. Two more calls start and end them.
    const int64_t depth = bank->channels + (int64_t)ag_tuned->gemm.end_terms;
    return ag_multiply_cycles(gemm, rows * groups, depth, bank->filters) +
           ag_multiply_cycles(gemm, 2 * pixels * groups, 0, bank->filters) +
           ag_stream_cycles(taps * groups * tap_bytes, passes, 0) +
           taps * groups * passes * tuning->tap_cycles;
}

static double estimate(ag_schedule *schedule) {
    const ag_convolution *c = &schedule->convolution;
    ag_filter_bank *bank = c->bank;
    const bool has_window = bank->window.height * bank->window.width > 1;
    const bool may_help = has_window && !bank->arithmetic->is_exact && c->padding_value == 0;
    if (!may_help && !bank->must_skip_padding) return INFINITY;
    const axis_work down = work_along(c, AG_H);
    const axis_work across = work_along(c, AG_W);
    const double cycles = cycles_of(c, down, across) * ag_tuned->direct.tap_margin;
    if (bank->must_skip_padding) return cycles;
    // The weights are examined only if this method would be chosen.
    const bool wanted = cycles < schedule->cycles;
    const bool applies = wanted && keeps_accuracy(c, down.window_taps * across.window_taps) &&
                         ag_has_finite_weights(bank);
    return applies ? cycles : INFINITY;
}

// ---- Computing a box

// The filters of a box that are in one group.
typedef struct group_box {
    const ag_convolution *c;
    ag_patch patch;  // the group's channels, with no padding, and the box's windows in them
    ag_image sums;
    ag_gemm_args args;  // what all the calls of the kernel have in common
    int64_t *a_rows;
    int64_t *c_rows;
    char *staged;
} group_box;

// An input that the kernel cannot read is staged once, if the taps share most of it. Otherwise each
// tap stages its own.
static ag_patch group_patch(const ag_convolution *c, const ag_box *box, int64_t group,
                            char *scratch) {
    ag_patch patch = {c->in, ag_box_span(c, AG_H, box), ag_box_span(c, AG_W, box)};
    ag_narrow(&patch.image, AG_N, box->first[AG_N], box->size[AG_N], 1);
    ag_narrow(&patch.image, AG_C, group * c->bank->channels, c->bank->channels, 1);
    const bool shared = ag_is_dense(&patch.y) && ag_is_dense(&patch.x);
    if (!shared || ag_is_kernel_ready(&patch.image, c->reads)) return patch;
    return ag_stage_covered(&patch, c->reads, scratch);
}

// Applies an epilogue to all the sums, by a product of no terms.
static void apply(const group_box *work, ag_epilogue epilogue) {
    ag_list_image(work->c_rows, &work->sums);
    ag_gemm_args args = work->args;
    args.a = work->sums.data;  // which is not read
    args.a_rows = work->c_rows;
    args.c = work->sums.data;
    args.rows = ag_pixels(work->sums.size);
    args.epilogue = epilogue;
    work->c->kernels->gemm.run(&args);
}

// Keeps of `in` the pixels that a tap reads along one axis, and of `sums` those that they go to.
// False if there are none.
static bool narrow_to_tap(ag_image *in, ag_image *sums, int axis, const ag_span *span,
                          int64_t tap) {
    const ag_range outputs = ag_windows_within(span, tap, in->size[axis]);
    const int64_t count = outputs.end - outputs.first;
    if (!count) return false;
    ag_narrow(in, axis, ag_position(span, outputs.first, tap), count, span->stride);
    ag_narrow(sums, axis, outputs.first, count, 1);
    return true;
}

static void add_tap(const group_box *work, int64_t y, int64_t x) {
    const ag_convolution *c = work->c;
    ag_image in = work->patch.image;
    ag_image sums = work->sums;
    if (!narrow_to_tap(&in, &sums, AG_H, &work->patch.y, y)) return;
    if (!narrow_to_tap(&in, &sums, AG_W, &work->patch.x, x)) return;
    in = ag_ready_image(&in, c->reads, work->staged);
    ag_list_image(work->a_rows, &in);
    ag_list_image(work->c_rows, &sums);
    ag_gemm_args args = work->args;
    args.a = in.data;
    args.depth = c->bank->channels;
    args.b_first = (y * c->bank->window.width + x) * c->bank->channels;
    args.c = sums.data;
    args.rows = ag_pixels(sums.size);
    args.epilogue = (ag_epilogue){.addend = sums.data, .low = -INFINITY, .high = INFINITY};
    ag_multiply(&c->kernels->gemm, &args);
}

// The sums start from the residual, and get their bias when the arithmetic says.
static void sum_taps(const group_box *work, ag_epilogue epilogue, const char *residual) {
    const ag_size2d window = work->c->bank->window;
    const bool bias_last = work->c->kernels->gemm.adds_bias_last;
    apply(work, (ag_epilogue){.bias = bias_last ? NULL : epilogue.bias,
                              .addend = residual,
                              .low = -INFINITY,
                              .high = INFINITY});
    for (int64_t y = 0; y < window.height; y++) {
        for (int64_t x = 0; x < window.width; x++) add_tap(work, y, x);
    }
    if (!bias_last) epilogue.bias = NULL;
    epilogue.addend = work->sums.data;
    if (epilogue.bias || epilogue.low > -INFINITY || epilogue.high < INFINITY) {
        apply(work, epilogue);
    }
}

static void compute_box(const ag_convolution *c, const ag_box *box, char *scratch) {
    static const int64_t no_offset = 0;
    const ag_filter_bank *bank = c->bank;
    const ag_direct_layout layout = ag_lay_out_direct(c, box->size);
    const ag_sink sink = ag_open_box(c, box, scratch + layout.sink);
    const int64_t first = box->first[AG_C];
    const ag_range groups = ag_box_groups(c, box);
    for (int64_t group = groups.first; group < groups.end; group++) {
        const int64_t filter = ag_max(first, group * bank->filters);
        const int64_t end = ag_min(first + box->size[AG_C], (group + 1) * bank->filters);
        group_box work = {.c = c,
                          .patch = group_patch(c, box, group, scratch + layout.patch),
                          .sums = sink.image,
                          .a_rows = (int64_t *)(scratch + layout.a_rows),
                          .c_rows = (int64_t *)(scratch + layout.c_rows),
                          .staged = scratch + layout.patch};
        ag_narrow(&work.sums, AG_C, filter - first, end - filter, 1);
        work.args = (ag_gemm_args){.a_rows = work.a_rows,
                                   .a_runs = &no_offset,
                                   .runs = 1,
                                   .b = ag_panels_from(bank, group, filter % bank->filters),
                                   .b_depth = ag_packed_depth(bank),
                                   .c_rows = work.c_rows,
                                   .columns = end - filter};
        const int64_t offset = work.sums.data - sink.image.data;
        sum_taps(&work, ag_epilogue_from(c, filter), sink.addend ? sink.addend + offset : NULL);
    }
    ag_close_box(c, &sink);
}

static void run(const ag_schedule *schedule, const ag_box *block, char *scratch) {
    const ag_convolution *c = &schedule->convolution;
    const ag_box box = ag_box_of_panels(c, block);
    // Float16's wider kernels take a whole sum in one call.
    if (c->kernels == c->bank->kernels) {
        compute_box(c, &box, scratch);
    } else {
        ag_direct_box(c, &box, scratch);
    }
}

const ag_method ag_tap_by_tap = {
    .name = "tap_by_tap",
    .algorithm = "direct",
    .layout = AG_GEMM_LAYOUT,
    .estimate = estimate,
    .prepare = ag_prepare_direct,
    .run = run,
};
