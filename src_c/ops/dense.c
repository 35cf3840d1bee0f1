// A dense layer is a 1x1 convolution whose pixels are the rows of its input.
#include "ops/layer.h"
#include "ops/quantization.h"

static ag_weights view(const ag_tensor *weight, const ag_conv2d_options *options) {
    (void)options;
    return (ag_weights){
        .group = ag_matrix(weight->data, weight->type, weight->shape[0], weight->strides[0],
                           weight->shape[1], weight->strides[1]),
        .groups = 1};
}

static ag_status infer(const ag_layer *layer, const ag_tensor *x, ag_tensor *out) {
    AG_REQUIRE(x->rank >= 1 && x->shape[x->rank - 1] == layer->channels,
               "x has shape %s, but its last axis must be %" PRId64
               ", the rows of weight of shape %s",
               AG_SHAPE(x), layer->channels, AG_SHAPE(&layer->weight));
    out->type = ag_result_type(x->type, &layer->settings.quantization);
    out->rank = x->rank;
    for (int64_t axis = 0; axis < x->rank; axis++) out->shape[axis] = x->shape[axis];
    out->shape[x->rank - 1] = layer->filters;
    return ag_describe_result(out);
}

// Each output reads the input at its own place, which is the geometry that it starts with.
static bool place(const ag_layer *layer, const ag_phase *phase, ag_convolution *c) {
    (void)layer;
    (void)phase;
    (void)c;
    return true;
}

static const ag_layer_kind dense = {
    .view = view, .infer = infer, .place = place, .takes_rows = true};

ag_status ag_dense_create(const ag_tensor *weight, const ag_tensor *bias,
                          const ag_activation *activation, const ag_quantization *quantization,
                          ag_layer **layer) {
    ag_conv2d_options options = ag_conv2d_defaults();
    options.quantization = quantization;
    if (activation) options.activation = *activation;
    AG_TRY(ag_check_layer(weight, 2, &options));
    return ag_new_layer(&dense, weight, bias, &options, layer);
}
