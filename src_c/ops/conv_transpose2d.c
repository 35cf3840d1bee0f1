// Transposed convolution. The outputs of one phase of the stride all take the same few taps, and
// so are a plain convolution that writes every stride-th pixel. No inserted zero is multiplied.
// A layer with few filters is not cut into phases: see conv/scatter.h.
#include "conv/packing.h"
#include "ops/layer.h"
#include "ops/plane.h"

static ag_weights view(const ag_tensor *weight, const ag_conv2d_options *options) {
    static const int axes[][4] = {[AG_NHWC] = {0, 1, 2, 3}, [AG_NCHW] = {2, 3, 0, 1}};
    ag_weights weights = ag_group_weights(weight, axes[options->layout], 2, options->groups);
    weights.scatters = true;
    // Then the taps of a phase read neighbouring inputs.
    weights.adjacent = options->sliding.stride.width % options->sliding.dilation.width == 0;
    ag_choose_cell(&weights, &options->sliding);
    return weights;
}

static ag_status infer(const ag_layer *layer, const ag_tensor *x, ag_tensor *out) {
    return ag_infer_image_layer(layer, x, AG_BACKWARD, out);
}

// Tap t sends input i to output i * stride + t * dilation - pad, and `shift` is the last two terms
// for the phase's first tap. Narrows the output to the positions that this tap reaches, and returns
// the input that the first of them reads. The phase's later taps read later inputs.
static int64_t place_axis(ag_convolution *c, int axis, int64_t shift, int64_t stride) {
    const int64_t origin = -ag_floor_div(shift, stride);
    const int64_t first = shift + origin * stride;
    const int64_t count = ag_max(ag_ceil_div(c->out.size[axis] - first, stride), 0);
    ag_narrow(&c->out, axis, count ? first : 0, count, stride);
    ag_narrow(&c->residual, axis, count ? first : 0, count, stride);
    return origin;
}

static bool place(const ag_layer *layer, const ag_phase *phase, ag_convolution *c) {
    const ag_size2d stride = layer->sliding.stride;
    const ag_size2d dilation = layer->sliding.dilation;
    const ag_size2d tap = phase->first_tap;
    const ag_padding2d padding = ag_layer_padding(layer, &c->in, AG_BACKWARD);
    if (phase->bank.layout == AG_SCATTER_LAYOUT) {
        c->origin.height = padding.top - (layer->window.height - 1);
        c->origin.width = padding.left - (layer->window.width - 1);
        return ag_pixels(c->out.size) > 0;
    }
    c->origin.height =
        place_axis(c, AG_H, tap.height * dilation.height - padding.top, stride.height);
    c->origin.width = place_axis(c, AG_W, tap.width * dilation.width - padding.left, stride.width);
    c->dilation.height = dilation.height / ag_gcd(stride.height, dilation.height);
    c->dilation.width = dilation.width / ag_gcd(stride.width, dilation.width);
    return ag_pixels(c->out.size) > 0;
}

static const ag_layer_kind transposed = {.view = view, .infer = infer, .place = place};

ag_status ag_conv_transpose2d_create(const ag_tensor *weight, const ag_tensor *bias,
                                     const ag_conv2d_options *options, ag_layer **layer) {
    AG_TRY(ag_check_layer(weight, 4, options));
    AG_TRY(ag_check_sliding(&options->sliding, AG_BACKWARD));
    AG_TRY(
        ag_check_groups(weight, options->layout == AG_NHWC ? 2 : 0, "channels", options->groups));
    return ag_new_layer(&transposed, weight, bias, options, layer);
}
