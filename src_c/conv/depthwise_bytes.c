// The two ways of feeding integer depthwise kernels: bands of interleaved rows, and lists of taps.
#include <string.h>

#include "conv/depthwise.h"
#include "conv/integer_filter.h"
#include "conv/multiply.h"

// The interleaved rows under a few rows of outputs, with their padding.
typedef struct band {
    ag_image in;
    char *words, *padding;  // the second stands in for rows of `in` that do not exist
    int64_t groups, row_bytes;
    ag_loop pixels;  // those that exist
} band;

// Afterwards the block's windows count from the band's left edge.
static band open_band(ag_depthwise_block *work) {
    ag_span *x = &work->patch.x, real = ag_covered(x, work->patch.image.size[AG_W]);
    int64_t pixel_bytes = ag_packed_row_bytes(ag_cpu, work->args.channels),
            width = ag_span_extent(x);
    int64_t before = real.count ? real.first - x->first : 0, after = width - before - real.count;
    band made = {work->patch.image,
                 work->scratch + work->layout.band + before * pixel_bytes,
                 work->scratch + work->layout.padding,
                 ag_row_groups(work->c->filter),
                 width * pixel_bytes,
                 {real.count, work->patch.image.stride[AG_W], pixel_bytes}};
    ag_narrow(&made.in, AG_W, real.count ? real.first : 0, real.count, 1);
    int padding = (int)work->c->padding_value;
    memset(made.padding, made.in.type == work->c->reads ? padding : padding ^ 128,
           (size_t)(real.count * made.pixels.from_stride));
    for (int64_t group = 0; group < made.groups; group++) {
        char *row = made.words + group * made.row_bytes;
        memset(row - before * pixel_bytes, padding, (size_t)(before * pixel_bytes));
        memset(row + real.count * pixel_bytes, padding, (size_t)(after * pixel_bytes));
    }
    x->first = 0;
    work->args.in = work->scratch + work->layout.band, work->args.width = width;
    work->args.rows = made.groups, work->args.row_stride = made.row_bytes;
    work->args.pixel_stride = pixel_bytes;
    return made;
}

static void fill_band(const band *to, const ag_span *y, int64_t top) {
    for (int64_t group = 0; to->pixels.count && group < to->groups; group++) {
        const char *rows[4];
        for (int i = 0; i < 4; i++, top++) {
            int64_t row = ag_position(y, top, 0);
            bool exists = row >= 0 && row < to->in.size[AG_H] && top < y->count;
            rows[i] = exists ? ag_pixel(&to->in, 0, row, 0) : to->padding;
        }
        ag_cpu_bytes->interleave(to->words + group * to->row_bytes, rows, to->pixels,
                                 to->in.size[AG_C], to->in.type != ag_cpu_bytes->input);
    }
}

void ag_depthwise_bands(ag_depthwise_block *work, int64_t n) {
    const ag_convolution *c = work->c;
    int64_t height = work->box->size[AG_H], lattice = ag_row_lattice(c);
    int64_t stride = c->stride.height * lattice / c->dilation.height;
    int64_t starts = ag_window_starts(c->filter);
    for (int64_t set = 0; set < ag_min(lattice, height); set++) {
        ag_fetch_rows(
            work, n,
            ag_lattice_rows(c, work->box->first[AG_H] + set, ag_ceil_div(height - set, lattice)));
        ag_cut_strips(work);
        band rows = open_band(work);
        for (int64_t y = set, top = 0, start = starts; y < height; y += lattice) {
            if (start >= starts) fill_band(&rows, &work->patch.y, top), start = 0;
            work->args.weights = work->weights + start * rows.groups * work->args.kernel_row_stride;
            ag_run_row(work, ag_cpu_bytes->depthwise, n, y);
            top += stride, start += stride;
        }
    }
}

// Points each tap of the window of output (y, x) at its pixel, or else at the padding.
static void list_taps(const ag_depthwise_block *work, int64_t y, int64_t x, const char **taps) {
    const ag_patch *patch = &work->patch;
    const char *padding = work->scratch + work->layout.padding;
    const int64_t width = patch->x.taps, step = ag_tap_step(patch, AG_W);
    const ag_range rows = ag_taps_within(&patch->y, y, patch->image.size[AG_H]),
                   columns = ag_taps_within(&patch->x, x, patch->image.size[AG_W]);
    const int64_t count = work->c->filter->integer.pieces * patch->y.taps * width;
    for (int64_t i = 0; i < patch->y.taps; i++) {
        int64_t j = 0;
        if (rows.first <= i && i < rows.end && columns.first < columns.end) {
            const char *first = ag_pixel(&patch->image, 0, ag_position(&patch->y, y, i),
                                         ag_position(&patch->x, x, columns.first));
            for (; j < columns.first; j++) taps[i * width + j] = padding;
            for (; j < columns.end; j++) taps[i * width + j] = first + (j - columns.first) * step;
        }
        for (; j < width; j++) taps[i * width + j] = padding;
    }
    for (int64_t i = patch->y.taps * width; i < count; i++) {
        taps[i] = taps[i - patch->y.taps * width];
    }
}

void ag_depthwise_taps(ag_depthwise_block *work, int64_t n) {
    const ag_convolution *c = work->c;
    const ag_box *box = work->box;
    const ag_patch *patch = &work->patch;
    ag_fetch_rows(work, n, ag_input_span(c, AG_H, box->first[AG_H], box->size[AG_H]));
    memset(work->scratch + work->layout.padding, (int)c->padding_value,
           (size_t)(work->layout.band - work->layout.padding));
    const char **taps = (const char **)(work->scratch + work->layout.strips);
    ag_tap_args args = {taps,
                        c->filter->packed + box->first[AG_C],
                        c->filter->integer.pieces * ag_filter_depth(c->filter),
                        ag_window_step(patch, AG_W),
                        ag_tap_row_bytes(c->filter),
                        .out_stride = work->sink.image.stride[AG_W],
                        .channels = box->size[AG_C],
                        .epilogue = work->args.epilogue};
    // The windows that lie wholly within a row share one list.
    ag_range inner =
        ag_steps_within(patch->x.first, patch->x.stride, patch->x.count,
                        patch->image.size[AG_W] - (patch->x.taps - 1) * patch->x.dilation);
    for (int64_t y = 0; y < box->size[AG_H]; y++) {
        for (int64_t x = 0; x < box->size[AG_W]; x += args.pixels) {
            list_taps(work, y, x, taps);
            args.pixels = x == inner.first ? ag_max(inner.end - x, 1) : 1;
            args.out = ag_pixel(&work->sink.image, n, y, x);
            ag_cpu_bytes->depthwise_taps(&args);
        }
    }
}
