#include "conv/depthwise_block.h"

// Gives each of a channel's `filters` a copy of it, as the kernels have one filter a channel.
static ag_image repeat_channels(const ag_image *image, int64_t filters, char *scratch) {
    const int64_t *size = image->size;
    const ag_image repeated =
        ag_dense_image(scratch, image->type,
                       (int64_t[]){size[AG_N], size[AG_H], size[AG_W], size[AG_C] * filters});
    for (int64_t filter = 0; filter < filters; filter++) {
        ag_image copy = repeated;
        ag_narrow(&copy, AG_C, filter, size[AG_C], filters);
        ag_copy_image(&copy, image);
    }
    return repeated;
}

ag_patch ag_depthwise_patch(const ag_schedule *schedule, const ag_box *box, int64_t image,
                            ag_span y, bool stages_padding, char *scratch) {
    const ag_convolution *c = &schedule->convolution;
    const ag_depthwise_schedule *depthwise = &schedule->depthwise;
    const int64_t filters = c->bank->filters;
    ag_patch patch = {.image = c->in, .y = y, .x = ag_box_span(c, AG_W, box)};
    ag_narrow(&patch.image, AG_N, box->first[AG_N] + image, 1, 1);
    ag_narrow(&patch.image, AG_C, box->first[AG_C] / filters, box->size[AG_C] / filters, 1);
    if (depthwise->reads_in_place) {
        AG_ASSERT(!stages_padding && filters == 1);
        return patch;
    }
    char *buffer = scratch + depthwise->scratch.patch;
    if (!stages_padding && ag_is_dense(&y) && ag_is_dense(&patch.x)) {
        // With no padding between them, whole rows are one run, which is quicker to transpose.
        patch = ag_stage_covered(&patch, c->reads, buffer);
    } else {
        patch = ag_stage(&patch.image, y, patch.x, c->reads, c->padding_value, buffer);
    }
    if (filters > 1) {
        patch.image = repeat_channels(&patch.image, filters, scratch + depthwise->scratch.repeated);
    }
    return patch;
}

// The bytes of one tap's weights, for a panel of channels.
static int64_t panel_tap_bytes(const ag_kernels *kernels) {
    return kernels->depthwise_panel * kernels->gemm.element_bytes;
}

ag_sliding_rows ag_start_sliding(const ag_schedule *schedule, const ag_box *box,
                                 int64_t filter_elements, char *scratch) {
    const ag_convolution *c = &schedule->convolution;
    const ag_filter_bank *bank = c->bank;
    const int64_t tap_bytes = panel_tap_bytes(c->kernels);
    const int64_t first = box->first[AG_C];
    AG_ASSERT(first % c->kernels->depthwise_panel == 0);
    return (ag_sliding_rows){
        .args = {.tap_sets = (ag_tap_set *)(scratch + schedule->depthwise.scratch.taps),
                 .window_row_stride = bank->pieces * bank->window.width * tap_bytes,
                 .panel_stride = filter_elements * tap_bytes,
                 .channels = box->size[AG_C],
                 .epilogue = ag_epilogue_from(c, first)},
        .width = box->size[AG_W],
        .weights = bank->packed + first * filter_elements * c->kernels->gemm.element_bytes};
}

// Taps that are as far apart as the outputs share their inputs: tap 1 of one output reads what tap
// 0 of the next does. With stride 2, taps 0, 2, 4 are such a set, and taps 1, 3 another. With
// dilation 2, outputs 0, 2, 4 share inputs, as do outputs 1, 3, 5, so a row is done in two turns.
//
// The sets give the order of each sum, so they must not depend on how work is shared among threads.
void ag_cut_tap_sets(ag_sliding_rows *rows, const ag_convolution *c, const ag_span *x) {
    ag_depthwise_args *args = &rows->args;
    const int64_t common = ag_gcd(c->stride.width, c->dilation.width);
    const int64_t lattice = c->dilation.width / common;
    const bool windows_overlap = c->stride.width < x->taps * common;
    const bool shares = windows_overlap && x->count >= lattice * AG_DEPTHWISE_PIXELS / 2;
    const int64_t phases = shares ? c->stride.width / common : x->taps;
    const int64_t tap_bytes = panel_tap_bytes(c->kernels);
    rows->lattice = shares ? lattice : 1;
    args->step = x->stride * rows->lattice;
    args->tap_stride = phases * tap_bytes;
    args->tap_set_count = 0;
    // Staging may have moved the taps apart, and then each is a set of its own.
    const int64_t max_taps = args->step == x->dilation * phases ? AG_MAX_SET_TAPS : 1;
    for (int64_t piece = 0; piece < c->bank->pieces; piece++) {
        for (int64_t phase = 0; phase < phases; phase++) {
            const int64_t taps = ag_ceil_div(x->taps - phase, phases);
            const int64_t each = ag_even_share(taps, max_taps, 1);
            for (int64_t done = 0; done < taps; done += each) {
                const int64_t tap = phase + done * phases;
                args->tap_sets[args->tap_set_count++] =
                    (ag_tap_set){.pixel = tap * x->dilation,
                                 .weight = (piece * x->taps + tap) * tap_bytes,
                                 .taps = (int)ag_min(each, taps - done)};
            }
        }
    }
}

void ag_slide_row(ag_sliding_rows *rows, const ag_kernels *kernels, const ag_span *x,
                  const ag_sink *sink, int64_t image, int64_t y) {
    ag_depthwise_args *args = &rows->args;
    args->out_stride = sink->image.stride[AG_W] * rows->lattice;
    for (int64_t turn = 0; turn < rows->lattice; turn++) {
        args->left = ag_position(x, turn, 0);
        args->pixels = ag_ceil_div(rows->width - turn, rows->lattice);
        args->out = ag_pixel(&sink->image, image, y, turn);
        if (sink->addend) args->epilogue.addend = sink->addend + (args->out - sink->image.data);
        kernels->depthwise(args);
    }
}
