// Transposed convolution. The outputs of one phase of the stride all take the same few taps, and
// so are a plain convolution that writes every stride-th pixel. No inserted zero is multiplied.
#include "ops/layer.h"
#include "ops/plane.h"

static ag_weights view(const ag_tensor *weight, const ag_conv2d_options *options) {
    static const int axes[][4] = {[AG_NHWC] = {0, 1, 2, 3}, [AG_NCHW] = {2, 3, 0, 1}};
    ag_weights weights = ag_group_weights(weight, axes[options->layout], 2, options->groups);
    weights.scatters = true;
    return weights;
}

static ag_status infer(const ag_layer *layer, const ag_tensor *x, ag_tensor *out) {
    return ag_infer_image_layer(layer, x, AG_BACKWARD, out);
}

// Tap t sends input i to output i * stride + t * dilation - pad. The part's first tap is its
// farthest, so each of its others reads a later input for the same output.
static void place_axis(ag_convolution *c, int axis, int64_t tap, int64_t stride, int64_t dilation,
                       int64_t pad, int64_t *origin, int64_t *input_step) {
    int64_t shift = tap * dilation - pad;
    *origin = -ag_floor_div(shift, stride);
    *input_step = dilation / ag_gcd(stride, dilation);
    int64_t first = shift + *origin * stride;
    int64_t count = ag_max(ag_ceil_div(c->out.size[axis] - first, stride), 0);
    ag_narrow(&c->out, axis, count ? first : 0, count, stride);
    ag_narrow(&c->residual, axis, count ? first : 0, count, stride);
}

static bool place(const ag_layer *layer, const ag_part *part, ag_convolution *c) {
    const ag_sliding *sliding = &layer->options.sliding;
    ag_padding2d padding = ag_layer_padding(layer, &c->in, AG_BACKWARD);
    place_axis(c, AG_H, part->first_tap.height, sliding->stride.height, sliding->dilation.height,
               padding.top, &c->origin.height, &c->dilation.height);
    place_axis(c, AG_W, part->first_tap.width, sliding->stride.width, sliding->dilation.width,
               padding.left, &c->origin.width, &c->dilation.width);
    return ag_pixels(c->out.size) > 0;
}

static const ag_layer_kind transposed = {infer, view, place, false};

ag_status ag_conv_transpose2d_create(const ag_tensor *weight, const ag_tensor *bias,
                                     const ag_conv2d_options *options, ag_layer **layer) {
    AG_TRY(ag_check_layer(weight, 4, options));
    AG_TRY(ag_check_sliding(&options->sliding, AG_BACKWARD));
    AG_TRY(
        ag_check_groups(weight, options->layout == AG_NHWC ? 2 : 0, "channels", options->groups));
    ag_size2d stride = options->sliding.stride, dilation = options->sliding.dilation;
    ag_size2d phases = {stride.height / ag_gcd(stride.height, dilation.height),
                        stride.width / ag_gcd(stride.width, dilation.width)};
    return ag_new_layer(&transposed, weight, bias, options, phases, true, layer);
}
