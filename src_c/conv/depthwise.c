// Depthwise convolution, a row of outputs at a time. The kernel skips zero padding, so an input in
// channels-last layout is read where it lies, borders and all.
#include <math.h>

#include "conv/convolution.h"
#include "conv/multiply.h"
#include "runtime/memory.h"

enum { MOST_COLUMNS = 256 };

static bool reads_in_place(const ag_convolution *c) {
    return ag_is_usable(&c->in, AG_FLOAT32) && c->filter->filters == 1 && c->filter->finite &&
           c->padding_value == 0;
}

typedef struct scratch_layout {
    int64_t strips, sink, patch, repeated, total;
} scratch_layout;

static scratch_layout lay_out(const ag_convolution *c, const int64_t size[AG_IMAGE_AXES]) {
    int64_t total = 0, patch = 0;
    if (!reads_in_place(c)) {
        patch = ag_patch_bytes(ag_input_span(c, AG_H, 0, size[AG_H]),
                               ag_input_span(c, AG_W, 0, size[AG_W]), size[AG_N] * size[AG_C],
                               AG_FLOAT32);
    }
    scratch_layout layout;
    layout.strips = ag_reserve(&total, c->filter->size.width * (int64_t)sizeof(ag_strip));
    layout.sink = ag_reserve(
        &total, ag_is_usable(&c->out, AG_FLOAT32) ? 0 : ag_pixels(size) * size[AG_C] * 4);
    layout.patch = ag_reserve(&total, patch);
    layout.repeated = ag_reserve(&total, c->filter->filters > 1 ? patch : 0);
    layout.total = total;
    return layout;
}

// Gives each of a channel's `times` filters a copy of it.
static ag_image repeat_channels(const ag_image *image, int64_t times, char *scratch) {
    const int64_t *size = image->size;
    ag_image to = ag_dense_image(scratch, AG_FLOAT32,
                                 (int64_t[]){size[0], size[1], size[2], size[3] * times});
    for (int64_t copy = 0; copy < times; copy++) {
        ag_image part = to;
        ag_narrow(&part, AG_C, copy, size[AG_C], times);
        ag_copy_image(&part, image);
    }
    return to;
}

// Cuts a kernel row into strips of up to `longest` taps, which are `apart` from one another.
static void cut_strips(ag_depthwise_args *args, const ag_span *x, int64_t apart, int64_t longest) {
    int64_t tap_bytes = ag_cpu->depthwise_panel * 4;
    args->tap_stride = apart * tap_bytes, args->strip_count = 0;
    for (int64_t phase = 0; phase < apart; phase++) {
        int64_t taps = ag_ceil_div(x->taps - phase, apart), most = ag_part_size(taps, longest, 1);
        for (int64_t done = 0; done < taps; done += most) {
            int64_t tap = phase + done * apart;
            args->strips[args->strip_count++] = (ag_strip){tap * x->dilation, tap * tap_bytes,
                                                           .taps = (int)ag_min(most, taps - done)};
        }
    }
}

static void run(const ag_plan *plan, const ag_box *box, char *scratch) {
    const ag_convolution *c = &plan->convolution;
    const ag_filter *filter = c->filter;
    scratch_layout layout = lay_out(c, box->size);
    ag_patch patch = {c->in, ag_input_span(c, AG_H, box->first[AG_H], box->size[AG_H]),
                      ag_input_span(c, AG_W, box->first[AG_W], box->size[AG_W])};
    ag_narrow(&patch.image, AG_N, box->first[AG_N], box->size[AG_N], 1);
    ag_narrow(&patch.image, AG_C, box->first[AG_C] / filter->filters,
              box->size[AG_C] / filter->filters, 1);
    if (!reads_in_place(c)) {
        patch = ag_stage(&patch.image, patch.y, patch.x, AG_FLOAT32, c->padding_value,
                         scratch + layout.patch);
        if (filter->filters > 1)
            patch.image = repeat_channels(&patch.image, filter->filters, scratch + layout.repeated);
    }
    // Outputs a lattice apart read inputs a whole dilation apart, and so can share them. Strips set
    // the order of each sum, so they rest on nothing that staging or threads change.
    int64_t common = ag_gcd(c->stride.width, c->dilation.width),
            lattice = c->dilation.width / common;
    bool shares = c->stride.width < filter->size.width * common &&
                  box->size[AG_W] >= lattice * AG_DEPTHWISE_PIXELS / 2;
    if (!shares) lattice = 1;
    ag_depthwise_args args = {.step = patch.x.stride * lattice,
                              .strips = (ag_strip *)(scratch + layout.strips)};
    cut_strips(
        &args, &patch.x, shares ? c->stride.width / common : filter->size.width,
        shares && args.step == patch.x.dilation * (c->stride.width / common) ? AG_STRIP_TAPS : 1);
    ag_sink sink = ag_open_box(c, box, scratch + layout.sink);

    args.row_stride = ag_tap_step(&patch, AG_H);
    args.width = patch.image.size[AG_W], args.pixel_stride = patch.image.stride[AG_W];
    args.kernel_row_stride = filter->size.width * ag_cpu->depthwise_panel * 4;
    args.panel_stride = filter->size.height * args.kernel_row_stride;
    args.out_stride = sink.image.stride[AG_W] * lattice, args.channels = box->size[AG_C];
    args.epilogue = ag_epilogue_of(c, box->first[AG_C]);
    const char *weights = filter->packed + box->first[AG_C] * ag_filter_depth(filter) * 4;
    for (int64_t n = 0; n < box->size[AG_N]; n++) {
        for (int64_t y = 0; y < box->size[AG_H]; y++) {
            ag_range taps = ag_taps_within(&patch.y, y, patch.image.size[AG_H]);
            args.rows = taps.end - taps.first;
            args.in =
                ag_pixel(&patch.image, n, args.rows ? ag_position(&patch.y, y, taps.first) : 0, 0);
            args.weights = weights + taps.first * args.kernel_row_stride;
            for (int64_t x = 0; x < lattice; x++) {
                args.left = ag_position(&patch.x, x, 0);
                args.pixels = ag_ceil_div(box->size[AG_W] - x, lattice);
                args.out = ag_pixel(&sink.image, n, y, x);
                if (sink.addend) args.epilogue.addend = sink.addend + (args.out - sink.image.data);
                ag_cpu->depthwise(&args);
            }
        }
    }
    ag_close_box(c, &sink);
}

static double estimate(ag_plan *plan, const ag_conv2d_options *options) {
    (void)options;
    const ag_convolution *c = &plan->convolution;
    if (!c->filter->depthwise) return INFINITY;
    // Moving a vector in and out costs about as much as eight taps.
    return ag_multiply_cycles((double)ag_pixels(c->out.size), ag_filter_depth(c->filter) + 8,
                              c->out.size[AG_C]);
}

static ag_status prepare(ag_plan *plan, int64_t tasks) {
    const ag_convolution *c = &plan->convolution;
    ag_grid *grid = &plan->grid;
    *grid = ag_one_block(c->out.size);
    int64_t unit = ag_max(ag_cpu->depthwise_panel, 16) * c->filter->filters;
    ag_limit(grid, AG_W, MOST_COLUMNS, AG_DEPTHWISE_PIXELS);
    // Each input row serves several output rows, and should wait for them in the nearest cache.
    ag_span x = ag_input_span(c, AG_W, 0, grid->block[AG_W]);
    int64_t row_bytes = ag_patch_bytes((ag_span){0, 1, 1, 1, 1}, x, 1, AG_FLOAT32);
    bool staged = !reads_in_place(c) || !ag_is_usable(&c->out, AG_FLOAT32);
    int64_t channels = 2 * AG_L1_BUDGET / (row_bytes * (c->filter->size.height + 1));
    ag_limit(grid, AG_C, staged ? unit : ag_max(channels, 4 * unit), unit);
    if (staged || c->activation.kind > AG_CLIP) {
        int64_t rows = AG_L2_BUDGET / (row_bytes * grid->block[AG_C] *
                                       (ag_min(c->stride.height, c->filter->size.height) + 1));
        ag_limit(grid, AG_H, staged ? ag_max(rows, 2 * c->filter->size.height) : rows, 1);
        ag_limit(grid, AG_N, rows / grid->block[AG_H], 1);
    }
    ag_divide(grid, AG_N, tasks, 1, 1);
    ag_divide(grid, AG_H, tasks, 1, 1);
    ag_divide(grid, AG_C, tasks, unit, unit);
    plan->scratch_bytes = lay_out(c, grid->block).total;
    return AG_OK;
}

const ag_method ag_depthwise = {"depthwise", estimate, prepare, run};
