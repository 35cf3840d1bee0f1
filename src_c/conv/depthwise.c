// Depthwise convolution, a row of outputs at a time. The kernel skips zero padding, so an input in
// channels-last layout is read where it lies, borders and all.
#include <math.h>

#include "conv/convolution.h"
#include "conv/integer_filter.h"
#include "conv/multiply.h"
#include "runtime/memory.h"

enum { MOST_COLUMNS = 256 };

static bool skips_padding(const ag_convolution *c) {
    return !c->filter->integer.pieces && c->filter->finite && c->padding_value == 0;
}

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

static bool reads_in_place(const ag_convolution *c) {
    return ag_is_usable(&c->in, AG_FLOAT32) && !is_worth_aligning(c) && c->filter->filters == 1 &&
           skips_padding(c);
}

// Bytes are multiplied four rows at a time, which must be successive taps. So the outputs of a
// block are taken in sets that are this far apart, each with its own staged rows.
static int64_t row_lattice(const ag_convolution *c) {
    return c->dilation.height / ag_gcd(c->stride.height, c->dilation.height);
}

// The rows, a dilation apart, under `count` outputs of one such set.
static ag_span lattice_rows(const ag_convolution *c, int64_t first, int64_t count) {
    int64_t stride = c->stride.height * row_lattice(c) / c->dilation.height;
    return (ag_span){ag_input_span(c, AG_H, first, 1).first,
                     (count - 1) * stride + c->filter->size.height, c->dilation.height, 1, 1};
}

typedef struct scratch_layout {
    int64_t strips, sink, patch, repeated, interleaved, total;
} scratch_layout;

static scratch_layout lay_out(const ag_convolution *c, const int64_t size[AG_IMAGE_AXES]) {
    int64_t total = 0, patch = 0, pieces = c->filter->integer.pieces;
    if (!reads_in_place(c)) {
        ag_span y = ag_input_span(c, AG_H, 0, size[AG_H]);
        if (pieces) y = lattice_rows(c, 0, ag_ceil_div(size[AG_H], row_lattice(c))), y.count += 3;
        patch = ag_patch_bytes(y, ag_input_span(c, AG_W, 0, size[AG_W]), size[AG_C], c->reads);
        patch += 4 * AG_CACHE_LINE;  // kernels on bytes go on to the end of a vector
    }
    scratch_layout layout;
    layout.strips =
        ag_reserve(&total, c->filter->size.width * ag_max(pieces, 1) * (int64_t)sizeof(ag_strip));
    layout.sink = ag_reserve(&total, ag_sink_bytes(c, size));
    layout.patch = ag_reserve(&total, patch);
    layout.repeated = ag_reserve(&total, c->filter->filters > 1 ? patch : 0);
    layout.interleaved = ag_reserve(&total, pieces ? patch : 0);
    layout.total = total;
    return layout;
}

// Gives each of a channel's `times` filters a copy of it.
static ag_image repeat_channels(const ag_image *image, int64_t times, char *scratch) {
    const int64_t *size = image->size;
    ag_image to = ag_dense_image(scratch, image->type,
                                 (int64_t[]){size[0], size[1], size[2], size[3] * times});
    for (int64_t copy = 0; copy < times; copy++) {
        ag_image part = to;
        ag_narrow(&part, AG_C, copy, size[AG_C], times);
        ag_copy_image(&part, image);
    }
    return to;
}

// A block's work, and the kernel's arguments as they go from row to row.
typedef struct block {
    const ag_convolution *c;
    const ag_box *box;
    char *scratch;
    scratch_layout layout;
    ag_sink sink;
    ag_patch patch;
    int64_t lattice;  // of the outputs in a row
    ag_depthwise_args args;
} block;

// Cuts a kernel row into strips. Outputs a lattice apart read inputs a whole dilation apart, and so
// can share them. Strips set the order of each sum, so they rest on nothing that threads change.
static void cut_strips(block *work) {
    const ag_convolution *c = work->c;
    const ag_span *x = &work->patch.x;
    ag_depthwise_args *args = &work->args;
    int64_t common = ag_gcd(c->stride.width, c->dilation.width),
            lattice = c->dilation.width / common;
    bool shares =
        c->stride.width < x->taps * common && x->count >= lattice * AG_DEPTHWISE_PIXELS / 2;
    int64_t apart = shares ? c->stride.width / common : x->taps,
            tap_bytes = ag_cpu->depthwise_panel * 4;
    work->lattice = shares ? lattice : 1;
    args->step = x->stride * work->lattice, args->tap_stride = apart * tap_bytes,
    args->strip_count = 0;
    int64_t longest = args->step == x->dilation * apart ? AG_STRIP_TAPS : 1;
    for (int64_t piece = 0; piece < ag_max(c->filter->integer.pieces, 1); piece++) {
        for (int64_t phase = 0; phase < apart; phase++) {
            int64_t taps = ag_ceil_div(x->taps - phase, apart),
                    most = ag_part_size(taps, longest, 1);
            for (int64_t done = 0; done < taps; done += most) {
                int64_t tap = phase + done * apart;
                args->strips[args->strip_count++] =
                    (ag_strip){tap * x->dilation, (piece * x->taps + tap) * tap_bytes,
                               .taps = (int)ag_min(most, taps - done)};
            }
        }
    }
}

static void fetch(block *work, int64_t n, ag_span y) {
    const ag_convolution *c = work->c;
    const ag_box *box = work->box;
    int64_t times = c->filter->filters;
    ag_patch patch = {c->in, y, ag_input_span(c, AG_W, box->first[AG_W], box->size[AG_W])};
    ag_narrow(&patch.image, AG_N, box->first[AG_N] + n, 1, 1);
    ag_narrow(&patch.image, AG_C, box->first[AG_C] / times, box->size[AG_C] / times, 1);
    if (!reads_in_place(c)) {
        char *scratch = work->scratch + work->layout.patch;
        if (skips_padding(c) && ag_is_dense(&y) && ag_is_dense(&patch.x)) {
            // With no padding between them, whole rows are one run, which is quicker to transpose.
            ag_span rows = ag_covered(&y, patch.image.size[AG_H]),
                    columns = ag_covered(&patch.x, patch.image.size[AG_W]);
            patch.image = ag_stage(&patch.image, rows, columns, c->reads, 0, scratch).image;
            patch.y.first -= rows.first, patch.x.first -= columns.first;
        } else {
            patch = ag_stage(&patch.image, y, patch.x, c->reads, c->padding_value, scratch);
        }
        if (times > 1) {
            patch.image =
                repeat_channels(&patch.image, times, work->scratch + work->layout.repeated);
        }
    }
    work->patch = patch, work->args.width = patch.image.size[AG_W];
    cut_strips(work);
}

static void run_row(block *work, void (*kernel)(const ag_depthwise_args *), int64_t n, int64_t y) {
    ag_depthwise_args *args = &work->args;
    const ag_sink *sink = &work->sink;
    args->out_stride = sink->image.stride[AG_W] * work->lattice;
    for (int64_t x = 0; x < work->lattice; x++) {
        args->left = ag_position(&work->patch.x, x, 0);
        args->pixels = ag_ceil_div(work->box->size[AG_W] - x, work->lattice);
        args->out = ag_pixel(&sink->image, n, y, x);
        if (sink->addend) args->epilogue.addend = sink->addend + (args->out - sink->image.data);
        kernel(args);
    }
}

// Only whole, adjacent pixels lie in the order in which the kernel prefetches.
static bool prefetches(const ag_convolution *c) {
    return is_large(c) && reads_in_place(c) && c->in.stride[AG_W] == c->in.size[AG_C] * 4 &&
           c->stride.width <= 2 && c->dilation.width == 1;
}

static void run_floats(block *work, int64_t n, const char *weights) {
    const ag_patch *patch = &work->patch;
    ag_depthwise_args *args = &work->args;
    fetch(work, n, ag_input_span(work->c, AG_H, work->box->first[AG_H], work->box->size[AG_H]));
    args->fresh_rows =
        prefetches(work->c) ? ag_min(work->c->stride.height, work->c->filter->size.height) : 0;
    args->row_stride = ag_tap_step(patch, AG_H), args->pixel_stride = patch->image.stride[AG_W];
    for (int64_t y = 0; y < work->box->size[AG_H]; y++) {
        ag_range taps = ag_taps_within(&patch->y, y, patch->image.size[AG_H]);
        args->rows = taps.end - taps.first;
        args->in =
            ag_pixel(&patch->image, 0, args->rows ? ag_position(&patch->y, y, taps.first) : 0, 0);
        args->weights = weights + taps.first * args->kernel_row_stride;
        run_row(work, ag_cpu->depthwise, n, y);
    }
}

static void run_bytes(block *work, int64_t n, const char *weights) {
    const ag_convolution *c = work->c;
    const ag_image *rows = &work->patch.image;
    ag_depthwise_args *args = &work->args;
    char *words = work->scratch + work->layout.interleaved;
    int64_t height = work->box->size[AG_H], lattice = row_lattice(c);
    int64_t stride = c->stride.height * lattice / c->dilation.height;
    for (int64_t set = 0; set < ag_min(lattice, height); set++) {
        fetch(work, n,
              lattice_rows(c, work->box->first[AG_H] + set, ag_ceil_div(height - set, lattice)));
        int64_t row_bytes = rows->stride[AG_H], ready = 0;
        args->row_stride = 4 * row_bytes, args->pixel_stride = 4 * rows->stride[AG_W];
        for (int64_t y = set, top = 0; y < height; y += lattice, top += stride) {
            // Rows are interleaved just before their first use. Those past the end meet zeros.
            for (; ready < top + c->filter->size.height; ready += 4) {
                ag_cpu_bytes->interleave(words + ready * row_bytes, ag_pixel(rows, 0, ready, 0),
                                         row_bytes, row_bytes);
            }
            args->rows = ag_row_groups(c->filter, top % 4),
            args->in = words + top / 4 * args->row_stride;
            args->weights =
                weights + top % 4 * ag_row_groups(c->filter, 3) * args->kernel_row_stride;
            run_row(work, ag_cpu_bytes->depthwise, n, y);
        }
    }
}

static void run(const ag_plan *plan, const ag_box *box, char *scratch) {
    const ag_convolution *c = &plan->convolution;
    const ag_filter *filter = c->filter;
    block work = {c, box, scratch, .layout = lay_out(c, box->size)};
    work.sink = ag_open_box(c, box, scratch + work.layout.sink);
    int64_t pieces = filter->integer.pieces, tap_bytes = ag_cpu->depthwise_panel * 4;
    int64_t taps = pieces ? ag_interleaved_taps(filter) : ag_filter_depth(filter);
    work.args =
        (ag_depthwise_args){.strips = (ag_strip *)(scratch + work.layout.strips),
                            .kernel_row_stride = ag_max(pieces, 1) * filter->size.width * tap_bytes,
                            .panel_stride = taps * tap_bytes,
                            .channels = box->size[AG_C],
                            .epilogue = ag_epilogue_of(c, box->first[AG_C])};
    for (int64_t n = 0; n < box->size[AG_N]; n++) {
        (pieces ? run_bytes : run_floats)(&work, n, filter->packed + box->first[AG_C] * taps * 4);
    }
    ag_close_box(c, &work.sink);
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
    // Each input row serves several output rows, and should wait for them in cache. But
    // splitting channels breaks up the streams, which only a tall kernel has the time to hide.
    ag_span x = ag_input_span(c, AG_W, 0, grid->block[AG_W]);
    int64_t row_bytes = ag_patch_bytes((ag_span){0, 1, 1, 1, 1}, x, 1, AG_FLOAT32);
    bool staged = !reads_in_place(c) || !ag_is_usable(&c->out, c->writes);
    bool transposes = !ag_is_usable(&c->in, c->in.type) || !ag_is_usable(&c->out, c->out.type);
    int64_t channels =
        (c->filter->size.height > 3 && !prefetches(c) ? 2 * AG_L1_BUDGET : 2 * AG_L2_BUDGET) /
        (row_bytes * (c->filter->size.height + 1));
    if (c->filter->integer.pieces) row_bytes /= 2, channels *= 4;  // staged, and again interleaved
    ag_limit(grid, AG_C, transposes ? unit : ag_max(channels, 4 * unit), unit);
    if (staged || c->activation.kind != AG_IDENTITY) {
        int64_t rows = 2 * AG_L2_BUDGET /
                       (row_bytes * grid->block[AG_C] *
                        (ag_min(c->stride.height, c->filter->size.height) + 1));
        ag_limit(grid, AG_H, staged ? ag_max(rows, 2 * c->filter->size.height) : rows, 1);
        ag_limit(grid, AG_N, rows / grid->block[AG_H], 1);
    }
    // Bytes are staged with the rows between windows, if there are any.
    if (c->filter->integer.pieces && c->stride.height > c->filter->size.height) {
        grid->block[AG_H] = 1;
    }
    while (staged && lay_out(c, grid->block).total > AG_MOST_SCRATCH) {
        if (!ag_halve(grid, AG_C, unit) && !ag_halve_pixels(grid)) break;
    }
    ag_divide(grid, AG_N, tasks, 1, 1);
    ag_divide(grid, AG_H, tasks, 1, 1);
    ag_divide(grid, AG_C, tasks, unit, unit);
    plan->scratch_bytes = lay_out(c, grid->block).total;
    return AG_OK;
}

const ag_method ag_depthwise = {"depthwise", estimate, prepare, run};
