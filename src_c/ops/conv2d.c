// Convolution: as a prepared layer, and as a GEMM described by ag_convolution_parameters.
#include "conv/packing.h"
#include "ops/layer_run.h"
#include "ops/plane.h"
#include "ops/quantization.h"
#include "runtime/cpu.h"

static ag_weights gemm_view(const ag_tensor *weight, const ag_conv2d_options *options) {
    static const int axes[][4] = {[AG_NHWC] = {0, 1, 2, 3}, [AG_NCHW] = {2, 3, 1, 0}};
    ag_weights weights = ag_group_weights(weight, axes[options->layout], 3, options->groups);
    const ag_sliding *sliding = &options->sliding;
    weights.adjacent =
        sliding->dilation.width == 1 && sliding->stride.width <= weights.group.size[1];
    return weights;
}

static ag_weights view(const ag_tensor *weight, const ag_conv2d_options *options) {
    ag_weights weights = gemm_view(weight, options);
    ag_choose_cell(&weights, &options->sliding);
    return weights;
}

static ag_status infer(const ag_layer *layer, const ag_tensor *x, ag_tensor *out) {
    return ag_infer_image_layer(layer, x, AG_FORWARD, out);
}

static bool place(const ag_layer *layer, const ag_phase *phase, ag_convolution *c) {
    (void)phase;
    const ag_padding2d padding = ag_layer_padding(layer, &c->in, AG_FORWARD);
    c->origin = (ag_size2d){-padding.top, -padding.left};
    c->stride = layer->sliding.stride;
    c->dilation = layer->sliding.dilation;
    return true;
}

static const ag_layer_kind convolution = {.view = view, .infer = infer, .place = place};
// This one may be padded with any value.
static const ag_layer_kind as_gemm = {.view = gemm_view, .infer = infer, .place = place};

ag_status ag_conv2d_create(const ag_tensor *weight, const ag_tensor *bias,
                           const ag_conv2d_options *options, ag_layer **layer) {
    AG_TRY(ag_check_layer(weight, 4, options));
    AG_TRY(ag_check_sliding(&options->sliding, AG_FORWARD));
    AG_TRY(ag_check_groups(weight, options->layout == AG_NHWC ? 3 : 0, "filters", options->groups));
    return ag_new_layer(&convolution, weight, bias, options, layer);
}

ag_status ag_convolution_parameters_check(const ag_convolution_parameters *parameters) {
    AG_REQUIRE_GIVEN(parameters);
#define CHECK(field, low, high) AG_TRY(ag_check_range(#field, parameters->field, low, high))
    CHECK(input_width, 1, INT32_MAX);
    CHECK(input_height, 1, INT32_MAX);
    CHECK(input_channels, 1, INT32_MAX);
    CHECK(output_width, 1, INT32_MAX);
    CHECK(output_height, 1, INT32_MAX);
    CHECK(kernel_width, 1, AG_MAX_WINDOW);
    CHECK(kernel_height, 1, AG_MAX_WINDOW);
    CHECK(output_stride_w, 1, AG_MAX_WINDOW);
    CHECK(output_stride_h, 1, AG_MAX_WINDOW);
    CHECK(dilation_w, 1, AG_MAX_WINDOW);
    CHECK(dilation_h, 1, AG_MAX_WINDOW);
    CHECK(padding_top, 0, AG_MAX_WINDOW);
    CHECK(padding_left, 0, AG_MAX_WINDOW);
#undef CHECK
    return AG_OK;
}

ag_status ag_conv_gemm_infer(const ag_tensor *x, const ag_tensor *b,
                             const ag_convolution_parameters *p,
                             const ag_quantization *quantization, ag_tensor *out) {
    AG_TRY(ag_convolution_parameters_check(p));
    AG_TRY(ag_check_image("x", x, AG_NHWC));
    AG_TRY(ag_check_shape("b", b));
    AG_TRY(ag_check_numbers("x", x, true));
    AG_TRY(ag_check_factor("b", b, x->type));
    const float lowest = (float)ag_min_byte(x->type);
    const float padding = p->padding_value;
    AG_REQUIRE(ag_is_float(x->type) ||
                   (lowest <= padding && padding <= lowest + 255 && padding == (float)(int)padding),
               "padding_value is %g, but must be an integer that %s holds", padding,
               ag_type_name(x->type));
    ag_image in = ag_image_of(x, AG_NHWC);
    AG_REQUIRE(in.size[AG_H] == p->input_height && in.size[AG_W] == p->input_width &&
                   in.size[AG_C] == p->input_channels,
               "x has shape %s, but params give input_height=%" PRId64 ", input_width=%" PRId64
               " and input_channels=%" PRId64,
               AG_SHAPE(x), p->input_height, p->input_width, p->input_channels);
    int64_t taps = p->kernel_height * p->kernel_width;
    AG_REQUIRE(
        b->rank == 2 && b->shape[0] % taps == 0 && b->shape[0] / taps == p->input_channels,
        "b has shape %s, but must have shape (%.0f, filters): a row for each tap and channel",
        AG_SHAPE(b), (double)taps * (double)p->input_channels);
    return ag_describe_image(out, x, AG_NHWC, ag_result_type(x->type, quantization),
                             (ag_size2d){p->output_height, p->output_width}, b->shape[1]);
}

ag_status ag_conv_gemm(const ag_tensor *x, const ag_tensor *b, const ag_tensor *bias,
                       const ag_convolution_parameters *p, const ag_activation *activation,
                       const ag_quantization *quantization, const ag_tensor *out) {
    ag_tensor expected;
    AG_TRY(ag_conv_gemm_infer(x, b, p, quantization, &expected));
    AG_TRY(ag_check_tensor("b", b));
    // B's rows are (window row, window column, channel). With one window row, the stride to the
    // next is never taken, and could be too large for a tensor to have.
    const int64_t tap_stride = p->input_channels * b->strides[0];
    const int64_t row_stride = p->kernel_height > 1 ? p->kernel_width * tap_stride : 0;
    const ag_tensor weight = {
        .data = b->data,
        .type = b->type,
        .rank = 4,
        .shape = {p->kernel_height, p->kernel_width, p->input_channels, b->shape[1]},
        .strides = {row_stride, tap_stride, b->strides[0], b->strides[1]}};
    ag_conv2d_options options = ag_conv2d_defaults();
    options.single_use = true;
    options.quantization = quantization;
    options.sliding.stride = (ag_size2d){p->output_stride_h, p->output_stride_w};
    options.sliding.dilation = (ag_size2d){p->dilation_h, p->dilation_w};
    options.sliding.padding = (ag_padding2d){.top = p->padding_top, .left = p->padding_left};
    if (activation) options.activation = *activation;
    ag_layer *layer;
    AG_TRY(ag_cpu_init());
    AG_TRY(ag_new_layer(&as_gemm, &weight, bias, &options, &layer));
    layer->settings.padding_value = p->padding_value;
    const ag_status status =
        ag_run_layer_as(layer, &(ag_layer_tensors){.x = x, .out = out}, &expected);
    ag_layer_destroy(layer);
    return status;
}
