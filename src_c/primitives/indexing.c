// The primitives that take or give indices.
#include "primitives/shapes.h"
#include "steps/copy.h"
#include "steps/indexed.h"

// ---- gather(table, indices...): see steps/indexed.h

typedef struct gather_attributes {
    int64_t axis;
} gather_attributes;

static const ag_field gather_fields[] = {
    AG_INTEGER_FIELD("axis", gather_attributes, axis, 0, AG_VIEW_RANK - 1, 0), {0}};

static int axis_of(const ag_node *node) {
    return (int)((const gather_attributes *)node->attributes)->axis;
}

static ag_status infer_gather(const ag_node *node, const ag_view *const *inputs, ag_view *result) {
    const ag_view *table = inputs[0];
    const int first = axis_of(node);
    const int end = first + node->input_count - 1;
    AG_TRY(ag_check_axis(end - 1, table->rank));
    ag_view indices = {0};
    for (int i = 1; i < node->input_count; i++) {
        AG_REQUIRE(inputs[i]->type == AG_INT64, "its indices are %s, but must be integers",
                   ag_type_name(inputs[i]->type));
        AG_TRY(ag_broadcast_with(&indices, inputs[i]));
    }
    AG_TRY(ag_check_rank(first + indices.rank + table->rank - end));
    *result = ag_like(table);
    result->rank = first;
    for (int i = 0; i < indices.rank; i++) result->shape[result->rank++] = indices.shape[i];
    for (int i = end; i < table->rank; i++) result->shape[result->rank++] = table->shape[i];
    return AG_OK;
}

// One known index makes a view. If it is out of range, the step will say so.
static bool pick_one(const ag_view *table, int axis, const ag_view *indices, ag_view *result) {
    if (!ag_is_known(indices) || ag_view_elements(indices) != 1) return false;
    const int64_t size = table->shape[axis];
    const int64_t index = *(const int64_t *)ag_address(indices);
    if (index < -size || index >= size) return false;
    const ag_view picked = ag_narrowed(table, axis, index < 0 ? index + size : index, 1, 1);
    return ag_try_reshape(&picked, result);
}

static void plan_gather(ag_builder *builder, const ag_node *node, const ag_view *const *inputs,
                        ag_view *result) {
    const int count = node->input_count - 1;
    if (count == 1 && pick_one(inputs[0], axis_of(node), inputs[1], result)) return;
    *result = ag_gathered(builder, inputs[0], axis_of(node), inputs + 1, count, result);
}

const ag_primitive ag_gather_primitive = {.name = "gather",
                                          AG_ATTRIBUTES(gather_attributes, gather_fields),
                                          .min_inputs = 2,
                                          .max_inputs = AG_ALL_INPUTS,
                                          .results = 1,
                                          .infer = infer_gather,
                                          .plan = plan_gather};

// ---- nonzero(mask)
//
// Its first result has a row for each element, and the second is a list of one count. That many
// rows are set, each to the indices of a true element. So its shapes do not depend on values: it is
// the slice of those rows that does.

enum { ROWS, COUNT, MASK };

static ag_status infer_nonzero(const ag_node *node, const ag_view *const *inputs,
                               ag_view *results) {
    (void)node;
    const ag_view *mask = inputs[0];
    AG_TRY(ag_require_type(mask, AG_BOOL));
    AG_REQUIRE(mask->rank, "its input must have an axis");
    results[ROWS] =
        (ag_view){.type = AG_INT64, .rank = 2, .shape = {ag_view_elements(mask), mask->rank}};
    results[COUNT] = (ag_view){.type = AG_INT64, .rank = 1, .shape = {1}};
    return AG_OK;
}

static ag_status execute_nonzero(const ag_step *step) {
    const ag_view *rows = &step->views[ROWS];
    const ag_view *mask = &step->views[MASK];
    const int last = mask->rank - 1;
    const int64_t width = mask->shape[last];
    const int64_t lines = width ? rows->shape[0] / width : 0;
    int64_t index[AG_VIEW_RANK] = {0};
    int64_t count = 0;
    for (int64_t line = 0; line < lines; line++) {
        const char *flags = ag_address(mask);
        for (int axis = 0; axis < last; axis++) flags += index[axis] * mask->strides[axis];
        for (int64_t i = 0; i < width; i++) {
            if (!flags[i * mask->strides[last]]) continue;
            index[last] = i;
            char *row = ag_address(rows) + count++ * rows->strides[0];
            for (int axis = 0; axis <= last; axis++) {
                *(int64_t *)(row + axis * rows->strides[1]) = index[axis];
            }
        }
        for (int axis = last - 1; axis >= 0 && ++index[axis] == mask->shape[axis]; axis--) {
            index[axis] = 0;
        }
    }
    *(int64_t *)ag_address(&step->views[COUNT]) = count;
    return AG_OK;
}

static const ag_operation nonzero_operation = {
    .name = "nonzero", .results = 2, .execute = execute_nonzero};

static void plan_nonzero(ag_builder *builder, const ag_node *node, const ag_view *const *inputs,
                         ag_view *results) {
    (void)node;
    results[ROWS] = ag_new_tensor(builder, &results[ROWS], AG_INT64, ag_row_major(2));
    results[COUNT] = ag_new_tensor(builder, &results[COUNT], AG_INT64, ag_row_major(1));
    AG_EMIT(builder, &nonzero_operation, NULL, results[ROWS], results[COUNT], *inputs[0]);
}

const ag_primitive ag_nonzero_primitive = {.name = "nonzero",
                                           .min_inputs = 1,
                                           .max_inputs = 1,
                                           .results = 2,
                                           .infer = infer_nonzero,
                                           .plan = plan_nonzero};
