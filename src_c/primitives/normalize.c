// The primitives that scale each element by what the others along some axes are.
#include "primitives/shapes.h"
#include "steps/copy.h"
#include "steps/map.h"
#include "steps/reduction.h"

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
    const ag_view *x = &views[1];
    const ag_axes layout = ag_reads_columns(options, x) ? ag_memory_order(x) : ag_order_for_rows(x);
    views[0] = ag_new_tensor(builder, x, AG_FLOAT32, layout);
    ag_emit_rowwise(builder, options, views, 1 + count);

    ag_axes back = {.count = order.count};
    for (int i = 0; i < order.count; i++) back.at[order.at[i]] = i;
    const ag_view out = ag_permuted(&views[0], &back);
    return ag_reshaped(builder, &out, inputs);
}

// ---- softmax(x) and log_softmax(x), over one axis or over the last ones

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

extern const ag_primitive ag_softmax_primitive;

static void plan_softmax(ag_builder *builder, const ag_node *node, const ag_view *const *inputs,
                         ag_view *result) {
    ag_axes axes;
    ag_note(builder, read_axes(node, inputs[0], &axes));
    const ag_rowwise_options options = {
        .name = node->primitive->name,
        .kernel = AG_ROWWISE_SOFTMAX,
        .gives_logarithm = node->primitive != &ag_softmax_primitive};
    *result = along_rows(builder, &options, &axes, inputs[0], 1);
}

#define SOFTMAX_PRIMITIVE(name_)                    \
    {.name = name_,                                 \
     AG_ATTRIBUTES(row_attributes, softmax_fields), \
     .min_inputs = 1,                               \
     .max_inputs = 1,                               \
     .results = 1,                                  \
     .infer = infer_softmax,                        \
     .plan = plan_softmax}

const ag_primitive ag_softmax_primitive = SOFTMAX_PRIMITIVE("softmax");
const ag_primitive ag_log_softmax_primitive = SOFTMAX_PRIMITIVE("log_softmax");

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

// Where the axes are no dense rows, as in a channels-last image, it takes three passes over x: for
// the mean, for the variance, and to scale it.
static void normalize_in_passes(ag_builder *builder, const ag_view *operands, const ag_axes *axes,
                                float epsilon, ag_view *result) {
    const ag_view x = ag_as_type(builder, &operands[X], AG_FLOAT32);
    int64_t count = 1;
    for (int i = 0; i < axes->count; i++) count *= x.shape[axes->at[i]];
    ag_rowwise_options options = {
        .name = "mean", .kernel = AG_ROWWISE_SUM, .divisor = (float)count};
    const ag_view mean = ag_reduced(builder, &options, &x, axes, NULL);
    options.name = "variance";
    options.kernel = AG_ROWWISE_SQUARED_ERROR;
    const ag_view variance = ag_reduced(builder, &options, &x, axes, &mean);

    // scale / sqrt(variance + epsilon)
    static const ag_expression gain_of = {.input_count = 3,
                                          .term_count = 3,
                                          .terms = {{AG_MAP_ADD, AG_FLOAT32, {1, 2}},
                                                    {AG_MAP_SQRT, AG_FLOAT32, {3}},
                                                    {AG_MAP_DIVIDE, AG_FLOAT32, {0, 4}}}};
    const ag_view least = ag_new_number(builder, epsilon);
    const ag_view *factors[] = {&operands[SCALE], &variance, &least};
    ag_view gain = ag_like(&variance);
    ag_note(builder, ag_broadcast_with(&gain, &operands[SCALE]));
    const ag_axes order = gain.rank == x.rank ? ag_memory_order(&x) : ag_row_major(gain.rank);
    gain = ag_new_tensor(builder, &gain, AG_FLOAT32, order);
    ag_emit_map(builder, &gain_of, &gain, factors);

    // (x - mean) * gain + bias
    static const ag_expression scaled = {.input_count = 4,
                                         .term_count = 2,
                                         .terms = {{AG_MAP_SUBTRACT, AG_FLOAT32, {0, 1}},
                                                   {AG_MAP_MULTIPLY_ADD, AG_FLOAT32, {4, 2, 3}}}};
    const ag_view *terms[] = {&x, &mean, &gain, &operands[BIAS]};
    *result = ag_new_tensor(builder, result, AG_FLOAT32, ag_order_of_largest(result, terms, 4));
    ag_emit_map(builder, &scaled, result, terms);
}

// Whether the elements along these axes are adjacent, and in order.
static bool has_dense_rows(const ag_view *x, const ag_axes *axes) {
    int64_t stride = ag_type_bytes(x->type);
    for (int i = axes->count - 1; i >= 0; i--) {
        if (x->shape[axes->at[i]] > 1 && x->strides[axes->at[i]] != stride) return false;
        stride *= x->shape[axes->at[i]];
    }
    return true;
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
    // Rows that are not dense are transposed a block at a time, which pays only if they are short.
    enum { MAX_STAGED_WIDTH = 1024 };
    const bool suits_rows =
        (axes.count == 1 && x->shape[axes.at[0]] <= MAX_STAGED_WIDTH) || has_dense_rows(x, &axes);
    if (!ag_view_elements(result)) {
        *result = ag_new_tensor(builder, result, AG_FLOAT32, ag_row_major(result->rank));
    } else if (are_rows(&axes, x->rank) && suits_rows && ag_have_same_shape(x, result)) {
        const ag_rowwise_options options = {
            .name = "layer_norm", .kernel = AG_ROWWISE_LAYER_NORM, .epsilon = epsilon};
        *result = along_rows(builder, &options, &axes, operands, NORMALIZE_INPUTS);
    } else {
        normalize_in_passes(builder, operands, &axes, epsilon, result);
    }
}

const ag_primitive ag_normalize_primitive = {.name = "normalize",
                                             AG_ATTRIBUTES(row_attributes, normalize_fields),
                                             .min_inputs = 1,
                                             .max_inputs = NORMALIZE_INPUTS,
                                             .results = 1,
                                             .infer = infer_normalize,
                                             .plan = plan_normalize};
