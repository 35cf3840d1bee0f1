// Decides what a depthwise convolution stages, and sizes its blocks for the caches.
#include <math.h>

#include "conv/depthwise.h"
#include "conv/integer_filter.h"
#include "conv/multiply.h"
#include "runtime/memory.h"

enum { MOST_COLUMNS = 256 };

// Too large for any core's caches, so that memory sets the pace.
static bool is_large(const ag_convolution *c) {
    return ag_pixels(c->in.size) * c->in.size[AG_C] > (1 << 20);
}

// A wide vector that straddles cache lines costs two loads, and the kernel loads each several
// times.
static bool is_worth_aligning(const ag_convolution *c) {
    int64_t reuse = ag_filter_depth(c->filter) / c->stride.height / c->stride.width;
    return ag_cpu->lanes >= 16 && (uintptr_t)c->in.data % AG_CACHE_LINE &&
           c->in.size[AG_C] % 16 == 0 && reuse >= 9 && !is_large(c);
}

bool ag_depthwise_reads_in_place(const ag_convolution *c) {
    bool bands = c->filter->integer.pieces && !ag_lists_taps(c->filter);  // which take either sign
    if (!ag_is_usable(&c->in, bands ? c->in.type : c->reads) || c->filter->filters > 1) {
        return false;
    }
    if (!c->filter->integer.pieces) return ag_skips_padding(c) && !is_worth_aligning(c);
    // Bytes are read by whole vectors, and a band has every pixel from the first tap to the last.
    return c->in.size[AG_C] >= AG_TAP_CHANNELS && c->in.stride[AG_W] == c->in.size[AG_C] &&
           c->stride.width <= c->filter->size.width && c->dilation.width <= AG_DEPTHWISE_PIXELS;
}

// Only whole, adjacent pixels lie in the order in which the kernel prefetches.
bool ag_depthwise_prefetches(const ag_convolution *c) {
    return is_large(c) && !c->filter->integer.pieces && ag_depthwise_reads_in_place(c) &&
           c->in.stride[AG_W] == c->in.size[AG_C] * c->kernels->word && c->stride.width <= 2 &&
           c->dilation.width == 1;
}

ag_depthwise_layout ag_lay_out_depthwise(const ag_convolution *c,
                                         const int64_t size[AG_IMAGE_AXES]) {
    const ag_filter *filter = c->filter;
    bool in_place = ag_depthwise_reads_in_place(c), lists_taps = ag_lists_taps(filter);
    bool bands = filter->integer.pieces && !lists_taps;
    ag_span x = ag_input_span(c, AG_W, 0, size[AG_W]);
    ag_span y = bands ? ag_lattice_rows(c, 0, ag_ceil_div(size[AG_H], ag_row_lattice(c)))
                      : ag_input_span(c, AG_H, 0, size[AG_H]);
    int64_t patch = in_place ? 0 : ag_patch_bytes(y, x, size[AG_C], c->reads) + AG_TAP_CHANNELS;
    int64_t columns = in_place || ag_is_dense(&x) ? ag_span_extent(&x) : x.count * x.taps;
    int64_t strips = lists_taps ? ag_filter_depth(filter) * (int64_t)sizeof(char *)
                                : filter->size.width * (int64_t)sizeof(ag_strip);
    ag_depthwise_layout layout = {0};
    layout.strips = ag_reserve(&layout.total, strips * ag_max(filter->integer.pieces, 1));
    layout.sink = ag_reserve(&layout.total, ag_sink_bytes(c, size));
    layout.patch = ag_reserve(&layout.total, patch);
    layout.repeated = ag_reserve(&layout.total, filter->filters > 1 ? patch : 0);
    if (!filter->integer.pieces) return layout;
    layout.padding = ag_reserve(
        &layout.total, columns * (in_place ? c->in.size[AG_C] : size[AG_C]) + AG_TAP_CHANNELS);
    layout.band = ag_reserve(
        &layout.total,
        bands ? ag_row_groups(filter) * columns * ag_packed_row_bytes(ag_cpu, size[AG_C]) : 0);
    return layout;
}

static void run(const ag_plan *plan, const ag_box *box, char *scratch) {
    const ag_convolution *c = &plan->convolution;
    const ag_filter *filter = c->filter;
    ag_depthwise_block work = {c, box, scratch, .layout = ag_lay_out_depthwise(c, box->size)};
    work.sink = ag_open_box(c, box, scratch + work.layout.sink);
    int64_t pieces = filter->integer.pieces,
            tap_bytes = c->kernels->depthwise_panel * c->kernels->word;
    int64_t taps = pieces ? ag_interleaved_taps(filter) : ag_filter_depth(filter);
    if (!ag_lists_taps(filter)) {
        work.weights = filter->packed + box->first[AG_C] * taps * c->kernels->word;
    }
    work.args =
        (ag_depthwise_args){.strips = (ag_strip *)(scratch + work.layout.strips),
                            .kernel_row_stride = ag_max(pieces, 1) * filter->size.width * tap_bytes,
                            .panel_stride = taps * tap_bytes,
                            .channels = box->size[AG_C],
                            .epilogue = ag_epilogue_of(c, box->first[AG_C])};
    for (int64_t n = 0; n < box->size[AG_N]; n++) {
        (!pieces                 ? ag_depthwise_floats
         : ag_lists_taps(filter) ? ag_depthwise_taps
                                 : ag_depthwise_bands)(&work, n);
    }
    ag_close_box(c, &work.sink);
}

static double estimate(ag_plan *plan, const ag_conv2d_options *options) {
    (void)options;
    const ag_convolution *c = &plan->convolution;
    if (!c->filter->depthwise) return INFINITY;
    // Moving a vector in and out costs about as much as eight taps.
    return ag_multiply_cycles(c->kernels, (double)ag_pixels(c->out.size),
                              ag_filter_depth(c->filter) + 8, c->out.size[AG_C]);
}

static ag_status prepare(ag_plan *plan, int64_t tasks) {
    const ag_convolution *c = &plan->convolution;
    ag_grid *grid = &plan->grid;
    *grid = ag_one_block(c->out.size);
    int64_t unit = ag_max(c->kernels->depthwise_panel, AG_TAP_CHANNELS) * c->filter->filters;
    ag_limit(grid, AG_W, MOST_COLUMNS, AG_DEPTHWISE_PIXELS);
    // Each input row serves several output rows, and should wait for them in cache. But
    // splitting channels breaks up the streams, which only a tall kernel has the time to hide.
    ag_span x = ag_input_span(c, AG_W, 0, grid->block[AG_W]);
    int64_t row_bytes = ag_patch_bytes((ag_span){0, 1, 1, 1, 1}, x, 1, c->reads);
    bool staged = !ag_depthwise_reads_in_place(c) || !ag_is_usable(&c->out, c->writes);
    bool transposes = !ag_is_usable(&c->in, c->in.type) || !ag_is_usable(&c->out, c->out.type);
    int64_t channels =
        (c->filter->size.height > 3 && !ag_depthwise_prefetches(c) ? 2 * AG_L1_BUDGET
                                                                   : 2 * AG_L2_BUDGET) /
        (row_bytes * (c->filter->size.height + 1));
    if (c->filter->integer.pieces && !ag_lists_taps(c->filter)) {
        channels = AG_L1_BUDGET / (4 * row_bytes * ag_row_groups(c->filter));
    }
    ag_limit(grid, AG_C, transposes ? unit : ag_max(channels, 4 * unit), unit);
    if (staged || c->activation.kind != AG_IDENTITY) {
        int64_t rows = 2 * AG_L2_BUDGET /
                       (row_bytes * grid->block[AG_C] *
                        (ag_min(c->stride.height, c->filter->size.height) + 1));
        ag_limit(grid, AG_H, staged ? ag_max(rows, 2 * c->filter->size.height) : rows, 1);
        ag_limit(grid, AG_N, rows / grid->block[AG_H], 1);
    }
    // Bytes are staged with the rows between windows, if there are any.
    if (c->filter->integer.pieces && staged && c->stride.height > c->filter->size.height) {
        grid->block[AG_H] = 1;
    }
    while (ag_lay_out_depthwise(c, grid->block).total > AG_MOST_SCRATCH) {
        if (!ag_halve(grid, AG_C, unit) && !ag_halve_pixels(grid)) break;
    }
    ag_divide(grid, AG_N, tasks, 1, 1);
    ag_divide(grid, AG_H, tasks, 1, 1);
    ag_divide(grid, AG_C, tasks, unit, unit);
    // A list of taps takes whole vectors of channels, so the last block must have one.
    while (ag_lists_taps(c->filter) && grid->block[AG_C] < grid->size[AG_C] &&
           (grid->size[AG_C] - 1) % grid->block[AG_C] < AG_TAP_CHANNELS - 1) {
        grid->block[AG_C] = ag_min(grid->block[AG_C] + unit, grid->size[AG_C]);
    }
    plan->scratch_bytes = ag_lay_out_depthwise(c, grid->block).total;
    return AG_OK;
}

const ag_method ag_depthwise = {"depthwise", estimate, prepare, run};
