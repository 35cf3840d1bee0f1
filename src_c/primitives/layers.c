// conv, conv_transpose and dense, each of (x, weight, bias, residual):
// activation(layer(x) + bias + residual), where the last two may be absent.
//
// Weights are laid out as for the public layers under AG_NCHW. If they are bytes, so is x, and the
// attributes say what both stand for. The result is then int32, or with an `output_scale` bytes.
#include <string.h>

#include "ops/activation.h"
#include "primitives/activation.h"
#include "primitives/packing.h"
#include "primitives/shapes.h"
#include "primitives/windows.h"
#include "steps/copy.h"
#include "steps/map.h"

enum { X, WEIGHT, BIAS, RESIDUAL, LAYER_INPUTS };

typedef struct layer_attributes {
    ag_window window;
    int64_t groups;
    ag_activation_attributes activation;
    int64_t may_round_weights;  // and its input and its sums, to float16
    int64_t keeps_residual;     // in float32 even then

    int64_t may_round_operands;  // of a dense layer, but not its bias, its sums or its result
    float input_scale;
    int64_t input_zero_point;
    ag_list weight_scales;
    ag_list weight_zero_points;
    float output_scale;
    int64_t output_zero_point;
} layer_attributes;

#define LAYER_FIELDS                                                                              \
    AG_ACTIVATION_FIELDS(layer_attributes),                                                       \
        AG_FLAG_FIELD("may_round_weights", layer_attributes, may_round_weights),                  \
        AG_FLAG_FIELD("keeps_residual", layer_attributes, keeps_residual),                        \
        AG_REAL_FIELD("input_scale", layer_attributes, input_scale, 1),                           \
        AG_INTEGER_FIELD("input_zero_point", layer_attributes, input_zero_point, -128, 255, 0),   \
        AG_REALS_FIELD("weight_scales", layer_attributes, weight_scales),                         \
        AG_INTEGERS_FIELD("weight_zero_points", layer_attributes, weight_zero_points, -128, 255), \
        AG_REAL_FIELD("output_scale", layer_attributes, output_scale, 0),                         \
        AG_INTEGER_FIELD("output_zero_point", layer_attributes, output_zero_point, -128, 255, 0)
#define CONV_FIELDS                                   \
    LAYER_FIELDS, AG_WINDOW_FIELDS(layer_attributes), \
        AG_INTEGER_FIELD("groups", layer_attributes, groups, 1, AG_MAX_BYTES, 1)

static const ag_field dense_fields[] = {
    LAYER_FIELDS, AG_FLAG_FIELD("may_round_operands", layer_attributes, may_round_operands), {0}};
static const ag_field conv_fields[] = {CONV_FIELDS, {0}};
static const ag_field transposed_fields[] = {
    CONV_FIELDS,
    AG_INTEGER_FIELD("output_padding", layer_attributes, window.output_padding, 0, AG_MAX_WINDOW,
                     0),
    AG_INTEGER_FIELD("output_size", layer_attributes, window.output_size, 0, AG_MAX_BYTES, 0),
    {0}};

static ag_layer_form form_of(const ag_node *node) {
    if (node->primitive->fields == dense_fields) return AG_DENSE;
    return node->primitive->fields == conv_fields ? AG_CONVOLUTION : AG_TRANSPOSED;
}

// ---- Inference

static int64_t times(int64_t size, int64_t groups) {
    int64_t product;
    if (size == AG_OPEN) return AG_OPEN;
    return __builtin_mul_overflow(size, groups, &product) ? INT64_MAX : product;
}

static ag_status fit_convolution(const ag_node *node, const ag_view *x, const ag_view *weight,
                                 ag_view *result, ag_padding2d *padding) {
    const layer_attributes *given = node->attributes;
    const bool is_forward = form_of(node) == AG_CONVOLUTION;
    AG_TRY(ag_check_images("its weight", weight));
    AG_REQUIRE(x->rank == weight->rank, "the input has shape %s, but must have %d axes",
               AG_VIEW_SHAPE(x), weight->rank);
    // The first axis of the weights is that of all groups, and the second that of one.
    const int64_t whole = weight->shape[0];
    const int64_t joined = times(weight->shape[1], given->groups);
    AG_REQUIRE(whole == AG_OPEN || whole % given->groups == 0,
               "groups is %" PRId64 ", but must divide the first size of weight of shape %s",
               given->groups, AG_VIEW_SHAPE(weight));
    AG_REQUIRE(ag_may_equal(x->shape[AG_CHANNEL], is_forward ? joined : whole),
               "the input of shape %s has %" PRId64
               " channels, which do not suit weight of shape %s with groups=%" PRId64,
               AG_VIEW_SHAPE(x), x->shape[AG_CHANNEL], AG_VIEW_SHAPE(weight), given->groups);
    AG_TRY(ag_slide(&given->window, x, ag_plane_in(weight), is_forward ? AG_FORWARD : AG_BACKWARD,
                    AG_FLOOR, result, padding));
    result->shape[AG_CHANNEL] = is_forward ? whole : joined;
    return AG_OK;
}

// The shape of the layer's own result, before any residual broadcasts it.
static ag_status fit(const ag_node *node, const ag_view *const *inputs, ag_view *result,
                     ag_padding2d *padding) {
    const ag_view *x = inputs[X];
    const ag_view *weight = inputs[WEIGHT];
    *padding = (ag_padding2d){0};
    if (form_of(node) != AG_DENSE) return fit_convolution(node, x, weight, result, padding);
    AG_REQUIRE(
        weight->rank == 2 && x->rank && ag_may_equal(x->shape[x->rank - 1], weight->shape[0]),
        "shape %s cannot multiply weight of shape %s", AG_VIEW_SHAPE(x), AG_VIEW_SHAPE(weight));
    *result = ag_like(x);
    result->shape[x->rank - 1] = weight->shape[1];
    return AG_OK;
}

static ag_status infer_type(const ag_node *node, const ag_view *const *inputs, ag_type *type) {
    const layer_attributes *given = node->attributes;
    const ag_activation activation = ag_activation_of(&given->activation);
    ag_activation resolved;
    AG_TRY(ag_resolve_activation(&activation, &resolved));
    if (!ag_is_byte(inputs[X]->type) || !ag_is_byte(inputs[WEIGHT]->type)) {
        for (int i = 0; i < LAYER_INPUTS; i++) AG_TRY(ag_require_type(inputs[i], AG_FLOAT32));
        *type = AG_FLOAT32;
        return AG_OK;
    }
    AG_TRY(ag_require_type(inputs[BIAS], AG_INT32));
    AG_REQUIRE(!inputs[RESIDUAL], "an integer layer takes no residual");
    const bool requantizes = given->output_scale != 0;
    AG_REQUIRE(resolved.kind == AG_IDENTITY || (requantizes && resolved.kind == AG_CLIP),
               "an integer layer can only clamp, and only what it requantizes");
    *type = requantizes ? inputs[X]->type : AG_INT32;
    return AG_OK;
}

static ag_status infer(const ag_node *node, const ag_view *const *inputs, ag_view *result) {
    ag_type type;
    ag_padding2d padding;
    AG_TRY(infer_type(node, inputs, &type));
    AG_TRY(fit(node, inputs, result, &padding));
    result->type = type;
    const ag_view *bias = inputs[BIAS];
    const int64_t filters =
        result->shape[form_of(node) == AG_DENSE ? result->rank - 1 : AG_CHANNEL];
    AG_REQUIRE(!bias || (bias->rank == 1 && ag_may_equal(bias->shape[0], filters)),
               "the bias has shape %s, for %" PRId64 " filters", AG_VIEW_SHAPE(bias), filters);
    return inputs[RESIDUAL] ? ag_broadcast_with(result, inputs[RESIDUAL]) : AG_OK;
}

// ---- Loading

typedef struct loaded_layer {
    ag_conv2d_options options;  // as it is packed, with no activation
    ag_quantization quantization;
    ag_packing *packing;  // NULL unless the weights and the bias are constant
    bool plane_varies;
    // The weights are rounded and the result is not. So the bias is not packed, but is added as a
    // residual is.
    bool widens;
} loaded_layer;

static ag_status read_quantization(const layer_attributes *given, ag_region *region,
                                   ag_quantization *quantization) {
    static const float one = 1;
    const ag_list scales = given->weight_scales;
    int32_t *zero_points;
    AG_TAKE(zero_points, region, given->weight_zero_points.count);
    for (int64_t i = 0; i < given->weight_zero_points.count; i++) {
        zero_points[i] = (int32_t)given->weight_zero_points.integers[i];
    }
    *quantization = (ag_quantization){.input_scale = given->input_scale,
                                      .input_zero_point = (int32_t)given->input_zero_point,
                                      .weight_scales = scales.count ? scales.reals : &one,
                                      .weight_scale_count = scales.count ? scales.count : 1,
                                      .weight_zero_points = zero_points,
                                      .weight_zero_point_count = given->weight_zero_points.count,
                                      .requantizes = given->output_scale != 0,
                                      .output_scale = given->output_scale,
                                      .output_zero_point = (int32_t)given->output_zero_point};
    return AG_OK;
}

static ag_status load(ag_node *node, const ag_view *const *inputs, const ag_loading *loading) {
    const layer_attributes *given = node->attributes;
    const ag_layer_form form = form_of(node);
    const bool is_integer = ag_is_byte(inputs[WEIGHT]->type);
    loaded_layer *loaded;
    AG_TAKE(loaded, loading->region, 1);
    node->loaded = loaded;
    loaded->options = ag_conv2d_defaults();
    if (form != AG_DENSE) {
        const ag_size2d plane = ag_plane_in(inputs[X]);
        loaded->plane_varies = plane.height == AG_OPEN || plane.width == AG_OPEN;
        loaded->options.layout = AG_NCHW;
        loaded->options.groups = given->groups;
        loaded->options.sliding = ag_sliding_of(&given->window);
        loaded->options.sliding.same_padding = given->window.padding_mode != AG_AS_GIVEN;
    }
    if (is_integer) {
        AG_TRY(read_quantization(given, loading->region, &loaded->quantization));
        loaded->options.quantization = &loaded->quantization;
    }
    ag_constant *const *constants = loading->constants;
    if (!constants[WEIGHT] || (inputs[BIAS] && !constants[BIAS])) return AG_OK;
    const bool may_round = loading->rounds && !is_integer;
    loaded->widens = may_round && given->may_round_operands && !inputs[RESIDUAL];
    const ag_packing_key key = {
        .form = form,
        .options = loaded->options,
        .bias = loaded->widens ? NULL : constants[BIAS],
        .is_rounded = loaded->widens || (may_round && given->may_round_weights)};
    node->packed_inputs = 1 << WEIGHT;
    return ag_share_packing(constants[WEIGHT], &key, loading, &loaded->packing);
}

// ---- Planning

// Adds a residual that the layer's own step cannot, and then applies the activation.
static void add_apart(ag_builder *builder, const ag_activation_attributes *activation,
                      const ag_view *made, const ag_view *residual, ag_view *result) {
    static const ag_function functions[] = {
        [AG_RELU] = AG_MAP_RELU,           [AG_RELU6] = AG_MAP_CLIP,
        [AG_CLIP] = AG_MAP_CLIP,           [AG_LEAKY_RELU] = AG_MAP_PRELU,
        [AG_HARDSWISH] = AG_MAP_HARDSWISH, [AG_SILU] = AG_MAP_SILU,
        [AG_SIGMOID] = AG_MAP_SIGMOID,     [AG_GELU] = AG_MAP_GELU};
    const ag_activation given = ag_activation_of(activation);
    ag_activation resolved;
    ag_note(builder, ag_resolve_activation(&given, &resolved));
    AG_ASSERT(given.kind < sizeof functions / sizeof *functions);
    const ag_view first =
        ag_new_number(builder, given.kind == AG_LEAKY_RELU ? resolved.slope : resolved.low);
    const ag_view second = ag_new_number(builder, resolved.high);
    const ag_view *operands[] = {made, residual, &first, &second};
    const ag_expression expression = {.input_count = 4,
                                      .term_count = given.kind == AG_IDENTITY ? 1 : 2,
                                      .terms = {{AG_MAP_ADD, AG_FLOAT32, {0, 1}},
                                                {functions[given.kind], AG_FLOAT32, {4, 2, 3}}}};
    *result = ag_new_tensor(builder, result, ag_stored_type(builder, result, operands, 2),
                            ag_order_of_largest(result, operands, 2));
    ag_emit_map(builder, &expression, result, operands);
}

static void plan(ag_builder *builder, const ag_node *node, const ag_view *const *inputs,
                 ag_view *result) {
    const layer_attributes *given = node->attributes;
    const loaded_layer *loaded = node->loaded;
    ag_layer_options options = {
        .form = form_of(node), .settings = loaded->options, .plane_varies = loaded->plane_varies};
    if (loaded->packing &&
        !ag_note(builder, ag_packed_layer(loaded->packing, builder->rounds, &options.packed))) {
        return;
    }
    ag_view own;
    ag_note(builder, fit(node, inputs, &own, &options.padding));
    const ag_type floats = options.packed ? options.packed->weight.type : AG_FLOAT32;
    const bool keeps_residual = inputs[RESIDUAL] && given->keeps_residual && floats == AG_FLOAT16;
    const bool adds_apart = keeps_residual || !ag_have_same_shape(&own, result);
    if (!adds_apart) options.settings.activation = ag_activation_of(&given->activation);

    // A float32 layer can round its result as it stores it, but a residual has the type of both.
    const bool is_float = result->type == AG_FLOAT32;
    const bool rounds =
        !loaded->widens && (floats == AG_FLOAT16 || (builder->may_round && !inputs[RESIDUAL]));
    const ag_axes order =
        options.form == AG_DENSE ? ag_row_major(own.rank) : ag_channels_last(own.rank);
    // As the step takes them: the result, x, the residual, and perhaps the weight and the bias.
    const ag_view *operands[] = {inputs[X], adds_apart ? NULL : inputs[RESIDUAL],
                                 options.packed ? NULL : inputs[WEIGHT],
                                 options.packed ? NULL : inputs[BIAS]};
    ag_view views[1 + LAYER_INPUTS] = {0};
    for (int i = 0; i < LAYER_INPUTS; i++) {
        if (!operands[i]) continue;
        views[1 + i] = is_float ? ag_as_type(builder, operands[i], floats) : *operands[i];
    }
    if (loaded->widens && inputs[BIAS]) views[2] = *inputs[BIAS];
    if (views[2].buffer) views[2] = ag_stretched(&views[2], &own);
    const ag_view made =
        ag_new_tensor(builder, &own, is_float && rounds ? AG_FLOAT16 : result->type, order);
    views[0] = made;
    for (int i = 0; options.form != AG_DENSE && i < LAYER_INPUTS; i++) {
        views[i] = ag_as_images(&views[i]);
    }
    if (options.packed) {
        ag_emit(builder, &ag_layer_operation, &options, views, 3);
    } else {
        ag_emit(builder, &ag_unpacked_layer_operation, &options, views, 1 + LAYER_INPUTS);
    }
    if (adds_apart) {
        add_apart(builder, &given->activation, &made, inputs[RESIDUAL], result);
    } else {
        *result = made;
    }
}

#define LAYER_PRIMITIVE(name_, fields_)        \
    {.name = name_,                            \
     AG_ATTRIBUTES(layer_attributes, fields_), \
     .min_inputs = 2,                          \
     .max_inputs = LAYER_INPUTS,               \
     .results = 1,                             \
     .infer = infer,                           \
     .load = load,                             \
     .plan = plan}

const ag_primitive ag_conv_primitive = LAYER_PRIMITIVE("conv", conv_fields);
const ag_primitive ag_conv_transpose_primitive =
    LAYER_PRIMITIVE("conv_transpose", transposed_fields);
const ag_primitive ag_dense_primitive = LAYER_PRIMITIVE("dense", dense_fields);
