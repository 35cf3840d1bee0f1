// The primitives that scale each element by what the others along some axes are.
#include "primitives/reduce.h"
#include "primitives/shapes.h"
#include "steps/copy.h"
#include "steps/map.h"
#include "steps/rowwise.h"

typedef struct row_attributes {
    ag_list axes;
    float epsilon;
} row_attributes;

static ag_status read_axes(const ag_node *node, const ag_view *x, ag_axes *axes) {
    AG_TRY(ag_read_axes(((const row_attributes *)node->attributes)->axes, x->rank, axes));
    AG_REQUIRE(axes->count, "it must have an axis");
    return AG_OK;
}

// Whether they are one axis, or the last ones, and so can be seen as rows.
static bool are_rows(const ag_axes *axes, int rank) {
    for (int i = 0; axes->count > 1 && i < axes->count; i++) {
        if (axes->at[i] != rank - axes->count + i) return false;
    }
    return true;
}

// Runs a row kernel over such axes. The inputs after the first broadcast to its shape.
static ag_view along_rows(ag_builder *builder, const ag_rowwise_options *options,
                          const ag_axes *axes, const ag_view *inputs, int count) {
    const int axis = axes->at[0];
    ag_view rows = ag_like(inputs);
    for (int i = 1; i < axes->count; i++) rows.shape[axis] *= rows.shape[--rows.rank];
    const ag_axes order = ag_moved_last(&(ag_axes){.count = 1, .at = {axis}}, rows.rank);
    ag_view views[AG_ROW_OPERANDS];
    for (int i = 0; i < count; i++) {
        const ag_view stretched = ag_stretched(&inputs[i], inputs);
        const ag_view joined = ag_reshaped(builder, &stretched, &rows);
        views[1 + i] = ag_permuted(&joined, &order);
    }
    views[0] = ag_new_tensor(builder, &views[1], AG_FLOAT32, ag_order_for_rows(&views[1]));
    ag_emit_rowwise(builder, options, views, 1 + count);

    ag_axes back = {.count = order.count};
    for (int i = 0; i < order.count; i++) back.at[order.at[i]] = i;
    const ag_view out = ag_permuted(&views[0], &back);
    return ag_reshaped(builder, &out, inputs);
}

// ---- softmax(x), over one axis or over the last ones

static const ag_field softmax_fields[] = {
    AG_INTEGERS_FIELD("axes", row_attributes, axes, 0, AG_VIEW_RANK - 1), {0}};

static ag_status infer_softmax(const ag_node *node, const ag_view *const *inputs, ag_view *result) {
    AG_TRY(ag_require_type(inputs[0], AG_FLOAT32));
    ag_axes axes;
    AG_TRY(read_axes(node, inputs[0], &axes));
    AG_REQUIRE(are_rows(&axes, inputs[0]->rank), "several axes must be the last ones");
    *result = ag_like(inputs[0]);
    return AG_OK;
}

static void plan_softmax(ag_builder *builder, const ag_node *node, const ag_view *const *inputs,
                         ag_view *result) {
    ag_axes axes;
    ag_note(builder, read_axes(node, inputs[0], &axes));
    const ag_rowwise_options options = {.name = "softmax", .kernel = AG_ROWWISE_SOFTMAX};
    *result = along_rows(builder, &options, &axes, inputs[0], 1);
}

const ag_primitive ag_softmax_primitive = {.name = "softmax",
                                           AG_ATTRIBUTES(row_attributes, softmax_fields),
                                           .min_inputs = 1,
                                           .max_inputs = 1,
                                           .results = 1,
                                           .infer = infer_softmax,
                                           .plan = plan_softmax};

// ---- normalize(x, scale, bias)
//
// (x - mean) / sqrt(variance + epsilon) * scale + bias, where the last two may be absent.

enum { X, SCALE, BIAS, NORMALIZE_INPUTS };

static const ag_field normalize_fields[] = {
    AG_INTEGERS_FIELD("axes", row_attributes, axes, 0, AG_VIEW_RANK - 1),
    AG_REAL_FIELD("epsilon", row_attributes, epsilon, 1e-5),
    {0}};

static ag_status infer_normalize(const ag_node *node, const ag_view *const *inputs,
                                 ag_view *result) {
    ag_axes axes;
    AG_TRY(read_axes(node, inputs[X], &axes));
    *result = ag_like(inputs[X]);
    for (int i = 0; i < NORMALIZE_INPUTS; i++) {
        AG_TRY(ag_require_type(inputs[i], AG_FLOAT32));
        if (inputs[i]) AG_TRY(ag_broadcast_with(result, inputs[i]));
    }
    return AG_OK;
}

// Where the axes are no dense rows, as in a channels-last image, the statistics are pooled.
static void normalize_by_pooling(ag_builder *builder, const ag_view *operands, const ag_axes *axes,
                                 float epsilon, ag_view *result) {
    const ag_view mean = ag_pooled(builder, &operands[X], axes, AG_POOL_AVG);
    const ag_view centred = AG_COMPUTED(builder, AG_MAP_SUBTRACT, &operands[X], &mean);
    const ag_view spread = ag_pooled(builder, &centred, axes, AG_POOL_L2);
    const ag_view least = ag_new_number(builder, epsilon);
    const ag_view variance = AG_COMPUTED(builder, AG_MAP_MULTIPLY_ADD, &spread, &spread, &least);
    const ag_view deviation = AG_COMPUTED(builder, AG_MAP_SQRT, &variance);

    ag_view gain = ag_like(&deviation);
    ag_note(builder, ag_broadcast_with(&gain, &operands[SCALE]));
    const ag_view *factors[] = {&operands[SCALE], &deviation};
    gain = ag_new_tensor(builder, &gain, AG_FLOAT32, ag_order_of_largest(&gain, factors, 2));
    ag_emit_function(builder, AG_MAP_DIVIDE, &gain, factors);
    const ag_view *terms[] = {&centred, &gain, &operands[BIAS]};
    *result = ag_new_tensor(builder, result, AG_FLOAT32, ag_order_of_largest(result, terms, 3));
    ag_emit_function(builder, AG_MAP_MULTIPLY_ADD, result, terms);
}

static void plan_normalize(ag_builder *builder, const ag_node *node, const ag_view *const *inputs,
                           ag_view *result) {
    const float epsilon = ((const row_attributes *)node->attributes)->epsilon;
    const ag_view *x = inputs[X];
    ag_axes axes;
    ag_note(builder, read_axes(node, x, &axes));
    const ag_view operands[] = {
        [X] = *x,
        [SCALE] = inputs[SCALE] ? *inputs[SCALE] : ag_new_number(builder, 1),
        [BIAS] = inputs[BIAS] ? *inputs[BIAS] : ag_new_number(builder, 0)};
    const bool is_dense = axes.count == 1 || x->strides[x->rank - 1] == ag_type_bytes(x->type);
    if (!ag_view_elements(result)) {
        *result = ag_new_tensor(builder, result, AG_FLOAT32, ag_row_major(result->rank));
    } else if (are_rows(&axes, x->rank) && is_dense && ag_have_same_shape(x, result)) {
        const ag_rowwise_options options = {
            .name = "layer_norm", .kernel = AG_ROWWISE_LAYER_NORM, .epsilon = epsilon};
        *result = along_rows(builder, &options, &axes, operands, NORMALIZE_INPUTS);
    } else {
        normalize_by_pooling(builder, operands, &axes, epsilon, result);
    }
}

const ag_primitive ag_normalize_primitive = {.name = "normalize",
                                             AG_ATTRIBUTES(row_attributes, normalize_fields),
                                             .min_inputs = 1,
                                             .max_inputs = NORMALIZE_INPUTS,
                                             .results = 1,
                                             .infer = infer_normalize,
                                             .plan = plan_normalize};
