#include "ops/layer.h"

#include <string.h>

#include "conv/arithmetic.h"
#include "conv/packing.h"
#include "ops/activation.h"
#include "ops/plane.h"
#include "ops/quantization.h"
#include "runtime/cpu.h"
#include "runtime/loans.h"

// ---- Making a layer

ag_conv2d_options ag_conv2d_defaults(void) {
    return (ag_conv2d_options){.sliding = ag_sliding_defaults(), .groups = 1};
}

ag_status ag_check_layer(const ag_tensor *weight, int64_t rank, const ag_conv2d_options *options) {
    AG_TRY(ag_cpu_init());
    AG_REQUIRE_GIVEN(options);
    AG_TRY(ag_check_layout(options->layout));
    AG_REQUIRE(options->algorithm == AG_AUTO || options->algorithm == AG_DIRECT,
               "algorithm is %d, but must be AG_AUTO or AG_DIRECT", (int)options->algorithm);
    AG_TRY(ag_check_range("groups", options->groups, 1, AG_MAX_BYTES));
    AG_TRY(ag_check_tensor("weight", weight));
    AG_TRY(ag_check_numbers("weight", weight, true));
    AG_REQUIRE(weight->rank == rank, "weight has shape %s, but must have %" PRId64 " axes",
               AG_SHAPE(weight), rank);
    AG_REQUIRE(rank == 2 || ag_elements(weight), "weight has shape %s, but must not be empty",
               AG_SHAPE(weight));
    return AG_OK;
}

ag_status ag_check_groups(const ag_tensor *weight, int axis, const char *what, int64_t groups) {
    AG_REQUIRE(weight->shape[axis] % groups == 0,
               "groups is %" PRId64 ", but must divide the %" PRId64 " %s of weight of shape %s",
               groups, weight->shape[axis], what, AG_SHAPE(weight));
    return AG_OK;
}

static ag_status check_bias(const ag_tensor *bias, ag_type weight, int64_t filters) {
    if (!bias) return AG_OK;
    const ag_tensor expected = {
        .type = ag_is_byte(weight) ? AG_INT32 : weight, .rank = 1, .shape = {filters}};
    return ag_check_like("bias", bias, &expected);
}

ag_weights ag_group_weights(const ag_tensor *weight, const int axes[4], int grouped,
                            int64_t groups) {
    ag_weights weights = {.group = {.data = weight->data, .type = weight->type}, .groups = groups};
    for (int i = 0; i < 4; i++) {
        weights.group.size[i] = weight->shape[axes[i]];
        weights.group.stride[i] = weight->strides[axes[i]];
    }
    weights.group.size[grouped] /= groups;
    weights.group_stride = weights.group.size[grouped] * weights.group.stride[grouped];
    return weights;
}

static bool has_phases(const ag_weights *weights) {
    return weights->scatters && !weights->cell.width;
}

// The weights of one phase.
static ag_weights taps_of(const ag_phase *phase, ag_weights weights) {
    const int64_t first[] = {phase->first_tap.height, phase->first_tap.width};
    const int64_t step[] = {phase->tap_step.height, phase->tap_step.width};
    for (int axis = 0; axis < 2; axis++) {
        const int64_t left =
            step[axis] > 0 ? weights.group.size[axis] - first[axis] : first[axis] + 1;
        ag_narrow(&weights.group, axis, first[axis], ag_ceil_div(left, ag_abs(step[axis])),
                  step[axis]);
    }
    return weights;
}

// Taps that scatter this far apart reach the same outputs, and so are in one phase.
static int64_t count_phases(int64_t window, int64_t stride, int64_t dilation) {
    return ag_min(stride / ag_gcd(stride, dilation), window);
}

// Scattering tap t of input i to output i + t is gathering, for output o, tap t from input o - t.
// So a phase takes its taps last first, and this is the first that it takes.
static int64_t last_tap(int64_t phase, int64_t phases, int64_t window) {
    return phase + (window - 1 - phase) / phases * phases;
}

static ag_status pack_phases(ag_layer *layer, const ag_weights *weights, const ag_tensor *bias,
                             ag_size2d phases) {
    const ag_quantization *quantization =
        ag_is_byte(layer->weight.type) ? &layer->settings.quantization : NULL;
    for (int64_t i = 0; i < layer->phase_count; i++) {
        ag_phase *phase = &layer->phases[i];
        phase->tap_step = (ag_size2d){1, 1};
        if (has_phases(weights)) {
            phase->first_tap.height =
                last_tap(i / phases.width, phases.height, layer->window.height);
            phase->first_tap.width = last_tap(i % phases.width, phases.width, layer->window.width);
            phase->tap_step = (ag_size2d){-phases.height, -phases.width};
        }
        const ag_weights taps = taps_of(phase, *weights);
        AG_TRY(ag_pack_bank(&phase->bank, &taps, bias, quantization));
    }
    const ag_size2d stride = layer->sliding.stride;
    if (!has_phases(weights) || layer->phase_count == stride.height * stride.width) return AG_OK;
    layer->bias_only = &layer->phases[layer->phase_count];
    const ag_weights none = {
        .group = {.type = layer->weight.type, .size = {1, 1, 0, layer->filters}}, .groups = 1};
    return ag_pack_bank(&layer->bias_only->bank, &none, bias, quantization);
}

static ag_status resolve_settings(ag_conv_settings *settings, const ag_conv2d_options *options,
                                  ag_type weight, int64_t filters) {
    *settings =
        (ag_conv_settings){.algorithm = options->algorithm, .single_use = options->single_use};
    AG_TRY(ag_resolve_activation(&options->activation, &settings->activation));
    AG_TRY(ag_resolve_quantization(options->quantization, weight, filters, &settings->activation,
                                   &settings->quantization));
    settings->padding_value = (float)settings->quantization.input_zero_point;
    return AG_OK;
}

ag_status ag_new_layer(const ag_layer_kind *kind, const ag_tensor *weight, const ag_tensor *bias,
                       const ag_conv2d_options *options, ag_layer **layer) {
    AG_REQUIRE_GIVEN(layer);
    const ag_weights weights = kind->view(weight, options);
    const int64_t *size = weights.group.size;
    const ag_size2d window = {size[0], size[1]};
    const int64_t filters = size[3] * weights.groups;
    AG_TRY(ag_check_window("the kernel size of weight", window));
    AG_TRY(check_bias(bias, weight->type, filters));
    ag_conv_settings settings;
    AG_TRY(resolve_settings(&settings, options, weight->type, filters));

    const ag_sliding *sliding = &options->sliding;
    ag_size2d phases = {1, 1};
    if (has_phases(&weights)) {
        phases.height =
            count_phases(window.height, sliding->stride.height, sliding->dilation.height);
        phases.width = count_phases(window.width, sliding->stride.width, sliding->dilation.width);
    }
    const int64_t count = phases.height * phases.width;
    const int64_t bytes = (int64_t)sizeof(ag_layer) + (count + 1) * (int64_t)sizeof(ag_phase);
    void *memory;
    AG_TRY(ag_allocate_for_layer(bytes, &memory));
    ag_layer *made = memset(memory, 0, (size_t)bytes);
    made->kind = kind;
    made->settings = settings;
    made->sliding = *sliding;
    made->layout = options->layout;
    made->window = window;
    made->groups = weights.groups;
    made->channels = size[2] * weights.groups;
    made->filters = filters;
    made->weight = *weight;
    made->phase_count = count;
    made->phases = (ag_phase *)(made + 1);
    const ag_status status = pack_phases(made, &weights, bias, phases);
    if (status == AG_OK) {
        *layer = made;
    } else {
        ag_layer_destroy(made);
    }
    return status;
}

void ag_layer_destroy(ag_layer *layer) {
    for (int64_t i = 0; layer && i <= layer->phase_count; i++) ag_free_bank(&layer->phases[i].bank);
    ag_free_for_layer(layer);
}

ag_status ag_layer_weights(const ag_layer *layer, const ag_tensor *weight, const ag_tensor *bias) {
    AG_REQUIRE_GIVEN(layer);
    AG_TRY(ag_check_like("weight", weight, &layer->weight));
    AG_TRY(check_bias(bias, weight->type, layer->filters));
    const ag_conv2d_options options = {
        .sliding = layer->sliding, .groups = layer->groups, .layout = layer->layout};
    const ag_weights weights = layer->kind->view(weight, &options);
    for (int64_t i = 0; i < layer->phase_count; i++) {
        const ag_phase *phase = &layer->phases[i];
        const ag_weights taps = taps_of(phase, weights);
        ag_unpack_bank(&phase->bank, &taps);
    }
    if (!bias) return AG_OK;
    const ag_image given = ag_last_axes(bias, 0);
    const ag_image kept = ag_bias_image(&layer->phases[0].bank);
    ag_copy_image(&given, &kept);
    return AG_OK;
}

// ---- Inference

ag_status ag_infer_image_layer(const ag_layer *layer, const ag_tensor *x, ag_direction direction,
                               ag_tensor *out) {
    const ag_layout layout = layer->layout;
    AG_TRY(ag_check_image("x", x, layout));
    const ag_image in = ag_image_of(x, layout);
    AG_REQUIRE(in.size[AG_C] == layer->channels,
               "x of shape %s has %" PRId64
               " channels in layout %s, but weight of shape %s with groups=%" PRId64
               " takes %" PRId64,
               AG_SHAPE(x), in.size[AG_C], layout == AG_NHWC ? "NHWC" : "NCHW",
               AG_SHAPE(&layer->weight), layer->groups, layer->channels);
    ag_size2d plane;
    ag_padding2d padding;
    AG_TRY(ag_fit_window(ag_plane_of(&in), layer->window, &layer->sliding, direction, AG_FLOOR,
                         &plane, &padding));
    const ag_type type = ag_result_type(x->type, &layer->settings.quantization);
    return ag_describe_image(out, x, layout, type, plane, layer->filters);
}

ag_padding2d ag_layer_padding(const ag_layer *layer, const ag_image *in, ag_direction direction) {
    if (!layer->sliding.same_padding) return layer->sliding.padding;
    ag_size2d plane;
    ag_padding2d padding;
    ag_fit_window(ag_plane_of(in), layer->window, &layer->sliding, direction, AG_FLOOR, &plane,
                  &padding);
    return padding;
}

ag_status ag_layer_infer(const ag_layer *layer, const ag_tensor *x, ag_tensor *out) {
    AG_REQUIRE_GIVEN(layer);
    AG_REQUIRE_GIVEN(out);
    AG_TRY(ag_check_shape("x", x));
    AG_TRY(ag_check_factor("x", x, layer->weight.type));
    return layer->kind->infer(layer, x, out);
}

ag_status ag_check_layer_call(const ag_layer *layer, const ag_tensor *x, const ag_tensor *residual,
                              const ag_tensor *expected) {
    if (ag_is_byte(x->type)) {
        AG_REQUIRE(!residual, "residual is for float layers, but x is %s", ag_type_name(x->type));
        AG_TRY(ag_check_zero_points(&layer->settings.quantization, x->type));
    }
    return residual ? ag_check_like("residual", residual, expected) : AG_OK;
}
