// One plain convolution of given images: what is to be computed, whatever the method.
#pragma once

#include "conv/filter_bank.h"
#include "tensor/staging.h"

// What happens to an integer layer's bytes once they are requantized: first the table, and then the
// sum with the residual, if there is one. The result and the residual must have adjacent channels.
typedef struct ag_post_ops {
    const uint8_t *table;  // may be NULL
    ag_byte_sum sum;
    bool residual_is_first;  // among the addends of the sum
} ag_post_ops;

// What a layer asks of all its convolutions.
typedef struct ag_conv_settings {
    ag_activation activation;      // as ag_resolve_activation gives it
    ag_quantization quantization;  // whose lists are not kept; all zeros for floats
    float padding_value;           // in the input's own type
    ag_post_ops post_ops;
    ag_algorithm algorithm;
    bool single_use;  // so transforming the weights counts as a cost
    // The input's height or width may change from call to call, so the layer keeps to one Winograd
    // tile, unless another repays transforming the weights in a single run.
    bool plane_varies;
    bool is_in_model;
    // For tests and tuning, and else zeros: the method to use wherever it can run, whatever it
    // costs, and for Winograd the points of its transforms.
    const struct ag_method *forced_method;
    int forced_points;
} ag_conv_settings;

// Output (y, x) sums in[origin + (y, x) * stride + tap * dilation], where `in` has padding all
// around. If the bank has a `cell`, the pixels of `in` count as that far apart, with zeros between.
typedef struct ag_convolution {
    ag_filter_bank *bank;
    const ag_conv_settings *settings;
    ag_image in;
    ag_image out;
    ag_image residual;  // may be absent
    ag_size2d origin;
    ag_size2d stride;
    ag_size2d dilation;

    // The bank's arithmetic sets the rest.
    const ag_kernels *kernels;  // the bank's, or their `wider` ones on a second try
    ag_type reads;              // the type to which `in` is staged, if it is not that
    ag_type writes;             // likewise for `out`
    float padding_value;        // as the kernels see it
    ag_epilogue epilogue;       // for the first filter, with no addend
    ag_activation activation;   // what is left to do after the epilogue's clamp
} ag_convolution;

// The input positions under `count` outputs from `first` on, along AG_H or AG_W.
static inline ag_span ag_input_span(const ag_convolution *c, int axis, int64_t first,
                                    int64_t count) {
    const bool down = axis == AG_H;
    const int64_t stride = down ? c->stride.height : c->stride.width;
    return (ag_span){.first = (down ? c->origin.height : c->origin.width) + first * stride,
                     .count = count,
                     .stride = stride,
                     .taps = down ? c->bank->window.height : c->bank->window.width,
                     .dilation = down ? c->dilation.height : c->dilation.width};
}

// The same under a box of the output.
static inline ag_span ag_box_span(const ag_convolution *c, int axis, const ag_box *box) {
    return ag_input_span(c, axis, box->first[axis], box->size[axis]);
}

// The groups that have filters in a box of the output.
static inline ag_range ag_box_groups(const ag_convolution *c, const ag_box *box) {
    const int64_t first = box->first[AG_C];
    return (ag_range){ag_floor_div(first, c->bank->filters),
                      ag_ceil_div(first + box->size[AG_C], c->bank->filters)};
}

// The epilogue of the filters from this one on.
static inline ag_epilogue ag_epilogue_from(const ag_convolution *c, int64_t filter) {
    ag_epilogue epilogue = c->epilogue;
    epilogue.bias += filter * c->kernels->gemm.element_bytes;
    if (epilogue.multipliers) epilogue.multipliers += filter;
    if (epilogue.offsets) epilogue.offsets += filter;
    if (epilogue.excesses) epilogue.excesses += filter;
    return epilogue;
}

// The scratch for the sink of a box of this size.
static inline int64_t ag_sink_bytes(const ag_convolution *c, const int64_t size[AG_IMAGE_AXES]) {
    return ag_is_kernel_ready(&c->out, c->writes) ? 0 : ag_pixels(size) * size[AG_C] * 4;
}

// Open and close the sink for a box of the output.
ag_sink ag_open_box(const ag_convolution *c, const ag_box *box, char *scratch);
void ag_close_box(const ag_convolution *c, const ag_sink *sink);
