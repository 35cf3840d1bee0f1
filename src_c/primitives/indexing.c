// The primitives that take or give indices.
#include <string.h>

#include "primitives/shapes.h"
#include "runtime/integers.h"
#include "steps/copy.h"
#include "steps/indexed.h"
#include "steps/wide_types.h"

// ---- gather(table, indices...) and scatter(table, updates, indices...): see steps/indexed.h

typedef struct indexing_attributes {
    int64_t axis;
    int64_t elementwise;
    int64_t reduction;
} indexing_attributes;

AG_DEFINE_CHOICES(
    reduction_name, [AG_COMBINE_NONE] = "none", [AG_COMBINE_ADD] = "add",
    [AG_COMBINE_MULTIPLY] = "mul", [AG_COMBINE_MAXIMUM] = "max", [AG_COMBINE_MINIMUM] = "min")

#define INDEXING_FIELDS                                                          \
    AG_INTEGER_FIELD("axis", indexing_attributes, axis, 0, AG_VIEW_RANK - 1, 0), \
        AG_FLAG_FIELD("elementwise", indexing_attributes, elementwise)

static const ag_field gather_fields[] = {INDEXING_FIELDS, {0}};
static const ag_field scatter_fields[] = {
    INDEXING_FIELDS,
    AG_CHOICE_FIELD("reduction", indexing_attributes, reduction, reduction_name),
    {0}};

enum { GATHER_LISTS = 1, SCATTER_LISTS = 2 };  // where the indices start among the inputs

static ag_indexing indexing_of(const ag_node *node, int first_list) {
    const indexing_attributes *attributes = node->attributes;
    return (ag_indexing){.axis = (int)attributes->axis,
                         .count = node->input_count - first_list,
                         .is_elementwise = attributes->elementwise};
}

static bool lies_within(const ag_view *indices, const ag_view *table, int except) {
    bool fits = indices->rank == table->rank;
    for (int axis = 0; fits && axis < table->rank; axis++) {
        const int64_t size = table->shape[axis];
        fits = axis == except || size == AG_OPEN || indices->shape[axis] <= size;
    }
    return fits;
}

static ag_status infer_picked(const ag_view *table, ag_indexing indexing,
                              const ag_view *const *lists, ag_view *picked) {
    const int first = indexing.axis;
    const int end = first + indexing.count;
    AG_TRY(ag_check_axis(end - 1, table->rank));
    ag_view indices = {.type = table->type};
    for (int i = 0; i < indexing.count; i++) {
        AG_REQUIRE(lists[i]->type == AG_INT64, "its indices are %s, but must be integers",
                   ag_type_name(lists[i]->type));
        AG_TRY(ag_broadcast_with(&indices, lists[i]));
    }
    if (indexing.is_elementwise) {
        AG_REQUIRE(indexing.count == 1 && lies_within(&indices, table, first),
                   "indices of shape %s do not fit axis %d of shape %s", AG_VIEW_SHAPE(&indices),
                   first, AG_VIEW_SHAPE(table));
        *picked = indices;
        return AG_OK;
    }
    AG_TRY(ag_check_rank(first + indices.rank + table->rank - end));
    *picked = ag_like(table);
    picked->rank = first;
    for (int i = 0; i < indices.rank; i++) picked->shape[picked->rank++] = indices.shape[i];
    for (int i = end; i < table->rank; i++) picked->shape[picked->rank++] = table->shape[i];
    return AG_OK;
}

static ag_status infer_gather(const ag_node *node, const ag_view *const *inputs, ag_view *result) {
    return infer_picked(inputs[0], indexing_of(node, GATHER_LISTS), inputs + GATHER_LISTS, result);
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
    const ag_indexing indexing = indexing_of(node, GATHER_LISTS);
    const bool is_plain = indexing.count == 1 && !indexing.is_elementwise;
    if (is_plain && pick_one(inputs[0], indexing.axis, inputs[GATHER_LISTS], result)) return;
    *result = ag_gathered_by(builder, inputs[0], indexing, inputs + GATHER_LISTS, result);
}

const ag_primitive ag_gather_primitive = {.name = "gather",
                                          AG_ATTRIBUTES(indexing_attributes, gather_fields),
                                          .min_inputs = 2,
                                          .max_inputs = AG_ALL_INPUTS,
                                          .results = 1,
                                          .infer = infer_gather,
                                          .plan = plan_gather};

static ag_combination combination_of(const ag_node *node) {
    return (ag_combination)((const indexing_attributes *)node->attributes)->reduction;
}

static ag_status infer_scatter(const ag_node *node, const ag_view *const *inputs, ag_view *result) {
    const ag_view *table = inputs[0];
    const ag_view *updates = inputs[1];
    AG_TRY(ag_require_same_type(table, updates));
    if (combination_of(node) != AG_COMBINE_NONE && !ag_is_wide(table->type)) {
        return ag_refuse_type(table->type);
    }
    ag_view picked;
    AG_TRY(infer_picked(table, indexing_of(node, SCATTER_LISTS), inputs + SCATTER_LISTS, &picked));
    bool fits = updates->rank == picked.rank;
    for (int axis = 0; fits && axis < picked.rank; axis++) {
        fits = ag_may_equal(updates->shape[axis], picked.shape[axis]);
    }
    AG_REQUIRE(fits, "its updates have shape %s, but its indices ask for %s",
               AG_VIEW_SHAPE(updates), AG_VIEW_SHAPE(&picked));
    AG_REQUIRE(ag_view_elements(table) || ag_view_elements(updates) <= 0,
               "it has updates, but shape %s has no place for them", AG_VIEW_SHAPE(table));
    *result = ag_like(table);
    return AG_OK;
}

static void plan_scatter(ag_builder *builder, const ag_node *node, const ag_view *const *inputs,
                         ag_view *result) {
    const ag_view table = ag_as_type(builder, inputs[0], result->type);
    const ag_view updates = ag_as_type(builder, inputs[1], result->type);
    *result = ag_scattered(builder, &table, indexing_of(node, SCATTER_LISTS),
                           inputs + SCATTER_LISTS, &updates, combination_of(node));
}

const ag_primitive ag_scatter_primitive = {.name = "scatter",
                                           AG_ATTRIBUTES(indexing_attributes, scatter_fields),
                                           .min_inputs = 3,
                                           .max_inputs = AG_ALL_INPUTS,
                                           .results = 1,
                                           .infer = infer_scatter,
                                           .plan = plan_scatter};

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

// Writes the indices of the true flags, and returns how many. It needs room for one for each flag,
// as it writes those of false ones too, and then goes over them: a branch could not be predicted.
static int64_t list_true(char *to, int64_t to_stride, const char *flags, int64_t stride,
                         int64_t width) {
    enum { GROUP = sizeof(uint64_t) };
    int64_t count = 0;
    for (int64_t first = 0; first < width; first += GROUP) {
        const int64_t end = ag_min(first + GROUP, width);
        uint64_t any = 1;
        if (stride == 1 && end - first == GROUP) memcpy(&any, flags + first, GROUP);
        for (int64_t i = first; any && i < end; i++) {
            *(int64_t *)(to + count * to_stride) = i;
            count += flags[i * stride] != 0;
        }
    }
    return count;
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
        char *const first = ag_address(rows) + count * rows->strides[0];
        const int64_t found = list_true(first + last * rows->strides[1], rows->strides[0], flags,
                                        mask->strides[last], width);
        for (int axis = 0; axis < last; axis++) {
            char *const column = first + axis * rows->strides[1];
            for (int64_t i = 0; i < found; i++)
                *(int64_t *)(column + i * rows->strides[0]) = index[axis];
        }
        count += found;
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
