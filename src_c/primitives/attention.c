// attention(queries, keys, values, mask): softmax(scale * queries @ keys + mask) @ values, along
// the last axis. Each is a batch of matrices, whose leading axes broadcast. The mask may be absent.
// With `zeroes_nan`, a NaN of the softmax counts as 0.
#include "steps/attention.h"

#include "primitives/shapes.h"
#include "steps/copy.h"
#include "steps/map.h"
#include "steps/operators.h"
#include "steps/rowwise.h"

enum { QUERIES, KEYS, VALUES, MASK, INPUTS };

static const ag_field attention_fields[] = {
    AG_REAL_FIELD("scale", ag_attention_options, scale, 1),
    AG_FLAG_FIELD("zeroes_nan", ag_attention_options, zeroes_nan),
    {0}};

static int64_t rows_of(const ag_view *matrices) { return matrices->shape[matrices->rank - 2]; }
static int64_t columns_of(const ag_view *matrices) { return matrices->shape[matrices->rank - 1]; }

// The shape of `matrices`, with other sizes for each.
static ag_view with_sizes(const ag_view *matrices, int64_t rows, int64_t columns) {
    ag_view like = ag_like(matrices);
    like.shape[like.rank - 2] = rows;
    like.shape[like.rank - 1] = columns;
    return like;
}

// The shape of the scores, with the leading axes of all four inputs.
static ag_status infer_scores(const ag_view *const *inputs, ag_view *scores) {
    for (int i = 0; i < INPUTS; i++) AG_TRY(ag_require_type(inputs[i], AG_FLOAT32));
    const ag_view *queries = inputs[QUERIES];
    const ag_view *keys = inputs[KEYS];
    const ag_view *values = inputs[VALUES];
    AG_REQUIRE(queries->rank >= 2 && keys->rank >= 2 && values->rank >= 2,
               "its inputs must be matrices");
    AG_REQUIRE(ag_may_equal(columns_of(queries), rows_of(keys)),
               "shape %s cannot multiply shape %s", AG_VIEW_SHAPE(queries), AG_VIEW_SHAPE(keys));
    *scores = with_sizes(queries, rows_of(queries), 1);
    const ag_view others[] = {with_sizes(keys, 1, columns_of(keys)), with_sizes(values, 1, 1)};
    for (int i = 0; i < 2; i++) AG_TRY(ag_broadcast_with(scores, &others[i]));
    if (inputs[MASK]) AG_TRY(ag_broadcast_with(scores, inputs[MASK]));
    AG_REQUIRE(ag_may_equal(columns_of(scores), rows_of(values)),
               "shape %s cannot multiply shape %s", AG_VIEW_SHAPE(scores), AG_VIEW_SHAPE(values));
    return ag_check_view_size(scores);
}

static ag_status infer(const ag_node *node, const ag_view *const *inputs, ag_view *result) {
    (void)node;
    ag_view scores;
    AG_TRY(infer_scores(inputs, &scores));
    *result = with_sizes(&scores, rows_of(&scores), columns_of(inputs[VALUES]));
    return AG_OK;
}

static ag_view without_nan(ag_builder *builder, const ag_view *x) {
    static const ag_expression numbers = {
        .input_count = 2,
        .term_count = 2,
        .terms = {{AG_MAP_EQUAL, AG_BOOL, {0, 0}}, {AG_MAP_WHERE, AG_FLOAT32, {2, 0, 1}}}};
    const ag_view zero = ag_new_number(builder, 0);
    const ag_view out = ag_new_tensor(builder, x, AG_FLOAT32, ag_row_major(x->rank));
    ag_emit_map(builder, &numbers, &out, (const ag_view *[]){x, &zero});
    return out;
}

static void attend_in_steps(ag_builder *builder, const ag_view *views, const ag_view *like,
                            const ag_attention_options *options) {
    const ag_axes order = ag_row_major(like->rank);
    const ag_view scores = ag_new_tensor(builder, like, AG_FLOAT32, order);
    ag_view weights = ag_new_tensor(builder, like, AG_FLOAT32, order);
    const ag_view absent = {0};
    const ag_gemm_options scaled = {.alpha = options->scale, .beta = 1};
    const ag_gemm_options plain = {.alpha = 1};
    const ag_rowwise_options softmax = {.name = "softmax", .kernel = AG_ROWWISE_SOFTMAX};
    AG_EMIT(builder, &ag_gemm_operation, &scaled, scores, views[AG_QUERIES], views[AG_KEYS],
            views[AG_MASK]);
    ag_emit_rowwise(builder, &softmax, (ag_view[]){weights, scores}, 2);
    if (options->zeroes_nan) weights = without_nan(builder, &weights);
    AG_EMIT(builder, &ag_gemm_operation, &plain, views[AG_ATTENDED], weights, views[AG_VALUES],
            absent);
}

// The result lies as the queries do, so that joining the heads again needs no copy.
static ag_axes order_of_result(const ag_view *queries) {
    for (int axis = 0; axis < queries->rank; axis++) {
        if (!queries->strides[axis]) return ag_row_major(queries->rank);
    }
    const ag_axes order = ag_memory_order(queries);
    return order.at[order.count - 1] == order.count - 1 ? order : ag_row_major(queries->rank);
}

static void plan(ag_builder *builder, const ag_node *node, const ag_view *const *inputs,
                 ag_view *result) {
    ag_view widened[INPUTS];
    const ag_view *floats[INPUTS] = {NULL};
    for (int i = 0; i < INPUTS && inputs[i]; i++) {
        widened[i] = ag_as_type(builder, inputs[i], AG_FLOAT32);
        floats[i] = &widened[i];
    }
    ag_view scores;
    ag_note(builder, infer_scores(floats, &scores));
    const int64_t depth = columns_of(floats[QUERIES]);
    const ag_view shapes[] = {
        [QUERIES] = with_sizes(&scores, rows_of(&scores), depth),
        [KEYS] = with_sizes(&scores, depth, columns_of(&scores)),
        [VALUES] = with_sizes(&scores, columns_of(&scores), columns_of(result)),
        [MASK] = scores};
    ag_view views[AG_ATTENTION_VIEWS] = {0};
    for (int i = 0; i < INPUTS && floats[i]; i++) {
        if (!ag_note(builder, ag_check_view_size(&shapes[i]))) return;
        views[AG_QUERIES + i] = ag_stretched(floats[i], &shapes[i]);
    }
    *result = ag_new_tensor(builder, result, AG_FLOAT32, order_of_result(&views[AG_QUERIES]));
    views[AG_ATTENDED] = *result;
    if (ag_suits_attention(views)) {
        ag_emit(builder, &ag_attention_operation, node->attributes, views, AG_ATTENTION_VIEWS);
    } else {
        attend_in_steps(builder, views, &scores, node->attributes);
    }
}

const ag_primitive ag_attention_primitive = {.name = "attention",
                                             AG_ATTRIBUTES(ag_attention_options, attention_fields),
                                             .min_inputs = MASK,
                                             .max_inputs = INPUTS,
                                             .results = 1,
                                             .infer = infer,
                                             .plan = plan};
