// Making a layer, and inferring its results.
#include "ops/layer.h"

#include <stdlib.h>
#include <string.h>

#include "ops/activation.h"
#include "ops/plane.h"
#include "ops/quantization.h"
#include "runtime/cpu.h"
#include "runtime/memory.h"

ag_conv2d_options ag_conv2d_defaults(void) {
    return (ag_conv2d_options){.sliding = ag_sliding_defaults(), .groups = 1};
}

ag_status ag_check_layer(const ag_tensor *weight, int64_t rank, const ag_conv2d_options *options) {
    AG_TRY(ag_cpu_init());
    AG_REQUIRE_GIVEN(options);
    AG_TRY(ag_check_range("layout", options->layout, AG_NHWC, AG_NCHW));
    AG_TRY(ag_check_range("algorithm", options->algorithm, AG_AUTO, AG_DIRECT));
    AG_TRY(ag_check_range("groups", options->groups, 1, AG_MAX_BYTES));
    AG_TRY(ag_check_tensor("weight", weight, 0));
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
    ag_tensor expected = {
        .type = ag_is_byte(weight) ? AG_INT32 : weight, .rank = 1, .shape = {filters}};
    return ag_check_like("bias", bias, &expected, 0);
}

ag_weights ag_group_weights(const ag_tensor *weight, const int axes[4], int grouped,
                            int64_t groups) {
    ag_weights weights = {.group = {.data = weight->data, .type = weight->type}, .groups = groups};
    for (int i = 0; i < 4; i++) {
        weights.group.size[i] = weight->shape[axes[i]],
        weights.group.stride[i] = weight->strides[axes[i]];
    }
    weights.group.size[grouped] /= groups;
    weights.group_stride = weights.group.size[grouped] * weights.group.stride[grouped];
    return weights;
}

static ag_weights taps_of(const ag_part *part, ag_weights weights) {
    const int64_t first[] = {part->first_tap.height, part->first_tap.width};
    const int64_t step[] = {part->tap_step.height, part->tap_step.width};
    for (int axis = 0; axis < 2; axis++) {
        int64_t left = step[axis] > 0 ? weights.group.size[axis] - first[axis] : first[axis] + 1;
        ag_narrow(&weights.group, axis, first[axis], ag_ceil_div(left, ag_abs(step[axis])),
                  step[axis]);
    }
    return weights;
}

static ag_status pack_parts(ag_layer *layer, const ag_weights *weights, const ag_tensor *bias,
                            ag_size2d phases, bool reversed) {
    const ag_quantization *quantization =
        ag_is_byte(layer->weight.type) ? &layer->quantization : NULL;
    ag_size2d stride = layer->options.sliding.stride, dilation = layer->options.sliding.dilation;
    bool adjacent = reversed ? stride.width % dilation.width == 0
                             : dilation.width == 1 && stride.width <= layer->kernel.width;
    for (int64_t i = 0; i < layer->part_count; i++) {
        ag_part *part = &layer->parts[i];
        int64_t y = i / phases.width, x = i % phases.width;
        part->first_tap = (ag_size2d){y, x}, part->tap_step = phases;
        if (reversed) {
            part->first_tap.height +=
                (layer->kernel.height - 1 - y) / phases.height * phases.height;
            part->first_tap.width += (layer->kernel.width - 1 - x) / phases.width * phases.width;
            part->tap_step = (ag_size2d){-phases.height, -phases.width};
        }
        ag_weights taps = taps_of(part, *weights);
        AG_TRY(ag_filter_init(&part->filter, &taps, bias, quantization, adjacent));
    }
    if (!reversed || layer->part_count == stride.height * stride.width) return AG_OK;
    layer->bias_only = &layer->parts[layer->part_count];
    ag_weights none = {.group.size = {1, 1, 0, layer->filters}, .groups = 1};
    return ag_filter_init(&layer->bias_only->filter, &none, bias, quantization, false);
}

ag_status ag_new_layer(const ag_layer_kind *kind, const ag_tensor *weight, const ag_tensor *bias,
                       const ag_conv2d_options *options, ag_size2d phases, bool reversed,
                       ag_layer **layer) {
    AG_REQUIRE_GIVEN(layer);
    ag_weights weights = kind->view(weight, options);
    const int64_t *size = weights.group.size;
    ag_size2d kernel = {size[0], size[1]};
    ag_activation activation;
    AG_TRY(ag_check_window("the kernel size of weight", kernel));
    AG_TRY(check_bias(bias, weight->type, size[3] * weights.groups));
    AG_TRY(ag_resolve_activation(&options->activation, &activation));
    ag_quantization quantization;
    AG_TRY(ag_resolve_quantization(options->quantization, weight->type, size[3] * weights.groups,
                                   &activation, &quantization));

    int64_t parts = ag_min(phases.height, kernel.height) * ag_min(phases.width, kernel.width);
    int64_t bytes = (int64_t)sizeof(ag_layer) + (parts + 1) * (int64_t)sizeof(ag_part);
    void *memory;
    AG_TRY(ag_allocate(bytes, &memory));
    ag_layer *made = memset(memory, 0, (size_t)bytes);
    made->kind = kind, made->options = *options, made->options.activation = activation;
    made->quantization = quantization, made->options.quantization = NULL;
    made->padding_value = (float)quantization.input_zero_point;
    made->kernel = kernel, made->weight = *weight, made->part_count = parts;
    made->channels = size[2] * weights.groups, made->filters = size[3] * weights.groups;
    phases = (ag_size2d){ag_min(phases.height, kernel.height), ag_min(phases.width, kernel.width)};
    ag_status status = pack_parts(made, &weights, bias, phases, reversed);
    if (status == AG_OK) {
        *layer = made;
    } else {
        ag_layer_destroy(made);
    }
    return status;
}

void ag_layer_destroy(ag_layer *layer) {
    for (int64_t i = 0; layer && i <= layer->part_count; i++) {
        ag_filter_free(&layer->parts[i].filter);
    }
    free(layer);
}

ag_status ag_layer_weights(const ag_layer *layer, const ag_tensor *weight, const ag_tensor *bias) {
    AG_REQUIRE_GIVEN(layer);
    AG_TRY(ag_check_like("weight", weight, &layer->weight, 0));
    AG_TRY(check_bias(bias, weight->type, layer->filters));
    for (const ag_part *part = layer->parts; part < layer->parts + layer->part_count; part++) {
        ag_weights taps = taps_of(part, layer->kind->view(weight, &layer->options));
        ag_filter_unpack(&part->filter, &taps);
    }
    if (!bias) return AG_OK;
    ag_image given = ag_last_axes(bias, 0), kept = ag_filter_bias(&layer->parts->filter);
    ag_copy_image(&given, &kept);
    return AG_OK;
}

ag_status ag_infer_image_layer(const ag_layer *layer, const ag_tensor *x, ag_direction direction,
                               ag_tensor *out) {
    ag_layout layout = layer->options.layout;
    AG_TRY(ag_check_image("x", x, layout));
    ag_image in = ag_image_of(x, layout);
    AG_REQUIRE(in.size[AG_C] == layer->channels,
               "x of shape %s has %" PRId64
               " channels in layout %s, but weight of shape %s with groups=%" PRId64
               " takes %" PRId64,
               AG_SHAPE(x), in.size[AG_C], layout == AG_NHWC ? "NHWC" : "NCHW",
               AG_SHAPE(&layer->weight), layer->options.groups, layer->channels);
    ag_size2d plane;
    ag_padding2d padding;
    AG_TRY(ag_fit_window(ag_plane_of(&in), layer->kernel, &layer->options.sliding, direction,
                         AG_FLOOR, &plane, &padding));
    return ag_describe_image(out, x, layout, ag_result_type(x->type, &layer->quantization), plane,
                             layer->filters);
}

ag_padding2d ag_layer_padding(const ag_layer *layer, const ag_image *in, ag_direction direction) {
    if (!layer->options.sliding.same_padding) return layer->options.sliding.padding;
    ag_size2d plane;
    ag_padding2d padding;
    ag_fit_window(ag_plane_of(in), layer->kernel, &layer->options.sliding, direction, AG_FLOOR,
                  &plane, &padding);
    return padding;
}

ag_status ag_layer_infer(const ag_layer *layer, const ag_tensor *x, ag_tensor *out) {
    AG_REQUIRE_GIVEN(layer);
    AG_REQUIRE_GIVEN(out);
    AG_TRY(ag_check_shape("x", x, 0));
    AG_TRY(ag_check_factor("x", x, layer->weight.type));
    return layer->kind->infer(layer, x, out);
}
