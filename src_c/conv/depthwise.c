// Depthwise convolution, a row of outputs at a time. The kernel skips zero padding, so an input in
// channels-last layout is read where it lies, borders and all.
#include "conv/depthwise.h"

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

// Cuts a kernel row into strips. Outputs a lattice apart read inputs a whole dilation apart, and so
// can share them. Strips set the order of each sum, so they rest on nothing that threads change.
void ag_cut_strips(ag_depthwise_block *work) {
    const ag_convolution *c = work->c;
    const ag_span *x = &work->patch.x;
    ag_depthwise_args *args = &work->args;
    int64_t common = ag_gcd(c->stride.width, c->dilation.width),
            lattice = c->dilation.width / common;
    bool shares =
        c->stride.width < x->taps * common && x->count >= lattice * AG_DEPTHWISE_PIXELS / 2;
    int64_t apart = shares ? c->stride.width / common : x->taps,
            tap_bytes = c->kernels->depthwise_panel * c->kernels->word;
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

void ag_fetch_rows(ag_depthwise_block *work, int64_t n, ag_span y) {
    const ag_convolution *c = work->c;
    const ag_box *box = work->box;
    int64_t times = c->filter->filters;
    ag_patch patch = {c->in, y, ag_input_span(c, AG_W, box->first[AG_W], box->size[AG_W])};
    ag_narrow(&patch.image, AG_N, box->first[AG_N] + n, 1, 1);
    ag_narrow(&patch.image, AG_C, box->first[AG_C] / times, box->size[AG_C] / times, 1);
    if (!ag_depthwise_reads_in_place(c)) {
        char *scratch = work->scratch + work->layout.patch;
        if (ag_skips_padding(c) && ag_is_dense(&y) && ag_is_dense(&patch.x)) {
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
    work->patch = patch;
}

void ag_run_row(ag_depthwise_block *work, void (*kernel)(const ag_depthwise_args *), int64_t n,
                int64_t y) {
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

void ag_depthwise_floats(ag_depthwise_block *work, int64_t n) {
    const ag_patch *patch = &work->patch;
    ag_depthwise_args *args = &work->args;
    ag_fetch_rows(work, n,
                  ag_input_span(work->c, AG_H, work->box->first[AG_H], work->box->size[AG_H]));
    ag_cut_strips(work);
    args->width = patch->image.size[AG_W];
    args->fresh_rows = ag_depthwise_prefetches(work->c)
                           ? ag_min(work->c->stride.height, work->c->filter->size.height)
                           : 0;
    args->row_stride = ag_tap_step(patch, AG_H), args->pixel_stride = patch->image.stride[AG_W];
    for (int64_t y = 0; y < work->box->size[AG_H]; y++) {
        ag_range taps = ag_taps_within(&patch->y, y, patch->image.size[AG_H]);
        args->rows = taps.end - taps.first;
        args->in =
            ag_pixel(&patch->image, 0, args->rows ? ag_position(&patch->y, y, taps.first) : 0, 0);
        args->weights = work->weights + taps.first * args->kernel_row_stride;
        ag_run_row(work, work->c->kernels->depthwise, n, y);
    }
}
