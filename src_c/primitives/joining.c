// The primitives that make a tensor of parts. Each part is a copy, which the planner removes where
// it can have the part computed in place.
#include "primitives/shapes.h"
#include "runtime/integers.h"
#include "steps/copy.h"
#include "steps/map.h"

// ---- concat(parts...)

typedef struct concat_attributes {
    int64_t axis;
} concat_attributes;

static const ag_field concat_fields[] = {
    AG_INTEGER_FIELD("axis", concat_attributes, axis, 0, AG_VIEW_RANK - 1, 0), {0}};

static int axis_of(const ag_node *node) {
    return (int)((const concat_attributes *)node->attributes)->axis;
}

static ag_status infer_concat(const ag_node *node, const ag_view *const *inputs, ag_view *result) {
    const int joined = axis_of(node);
    *result = ag_like(inputs[0]);
    AG_TRY(ag_check_axis(joined, result->rank));
    for (int i = 1; i < node->input_count; i++) {
        const ag_view *part = inputs[i];
        AG_TRY(ag_require_same_type(inputs[0], part));
        bool fits = part->rank == result->rank;
        for (int axis = 0; fits && axis < result->rank; axis++) {
            int64_t *size = &result->shape[axis];
            const int64_t own = part->shape[axis];
            if (axis == joined) {
                *size = *size == AG_OPEN || own == AG_OPEN ? AG_OPEN : *size + own;
            } else {
                fits = ag_may_equal(*size, own);
                *size = ag_max(*size, own);
            }
        }
        AG_REQUIRE(fits, "shapes %s and %s do not join on axis %d", AG_VIEW_SHAPE(inputs[0]),
                   AG_VIEW_SHAPE(part), joined);
        AG_TRY(ag_check_view_size(result));
    }
    return AG_OK;
}

// That of the largest part that is computed, as a known one costs a copy in any order.
static ag_axes order_of_parts(const ag_view *const *parts, int count) {
    const ag_view *largest = parts[0];
    for (int i = 1; i < count; i++) {
        const int gain = ag_is_known(largest) - ag_is_known(parts[i]);
        if (gain > 0 || (!gain && ag_view_elements(parts[i]) > ag_view_elements(largest))) {
            largest = parts[i];
        }
    }
    return ag_order_of_largest(largest, &largest, 1);
}

static void plan_concat(ag_builder *builder, const ag_node *node, const ag_view *const *inputs,
                        ag_view *result) {
    const int axis = axis_of(node);
    const int count = node->input_count;
    *result = ag_new_tensor(builder, result, ag_stored_type(builder, result, inputs, count),
                            order_of_parts(inputs, count));
    int64_t start = 0;
    for (int i = 0; i < count; i++) {
        const ag_view place = ag_narrowed(result, axis, start, inputs[i]->shape[axis], 1);
        ag_emit_copy(builder, &place, inputs[i]);
        start += inputs[i]->shape[axis];
    }
}

const ag_primitive ag_concat_primitive = {.name = "concat",
                                          AG_ATTRIBUTES(concat_attributes, concat_fields),
                                          .min_inputs = 1,
                                          .max_inputs = AG_ALL_INPUTS,
                                          .results = 1,
                                          .infer = infer_concat,
                                          .plan = plan_concat};

// ---- pad(x, pads, value)
//
// `pads` has what goes before each of `axes`, and then what goes after each. A negative pad crops,
// and may reach on into the padding of the other end. Only the constant mode has a value.

typedef enum pad_mode { CONSTANT, EDGE, REFLECT, WRAP } pad_mode;
AG_DEFINE_CHOICES(
    pad_mode_name, [CONSTANT] = "constant", [EDGE] = "edge", [REFLECT] = "reflect", [WRAP] = "wrap")

typedef struct pad_attributes {
    ag_list axes;
    int64_t mode;
} pad_attributes;

static const ag_field pad_fields[] = {
    AG_INTEGERS_FIELD("axes", pad_attributes, axes, 0, AG_VIEW_RANK - 1),
    AG_CHOICE_FIELD("mode", pad_attributes, mode, pad_mode_name),
    {0}};

// Along one axis, `kept` elements of x from `skipped` on land at `before` in the result.
typedef struct padded_axis {
    int64_t skipped;
    int64_t kept;
    int64_t before;
    int64_t total;
} padded_axis;

static ag_status fit_pads(const ag_node *node, const ag_view *const *inputs, padded_axis *fitted) {
    const pad_attributes *attributes = node->attributes;
    const ag_view *x = inputs[0];
    ag_axes axes;
    int64_t pads[2 * AG_VIEW_RANK];
    AG_TRY(ag_read_axes(attributes->axes, x->rank, &axes));
    AG_TRY(ag_read_integers("pads", inputs[1], 2 * axes.count, pads));
    for (int axis = 0; axis < x->rank; axis++) {
        fitted[axis] = (padded_axis){.kept = x->shape[axis], .total = x->shape[axis]};
    }
    for (int i = 0; i < axes.count; i++) {
        const int64_t before = pads[i];
        const int64_t after = pads[axes.count + i];
        padded_axis *along = &fitted[axes.at[i]];
        if (along->total == AG_OPEN || before == AG_UNKNOWN || after == AG_UNKNOWN) {
            along->total = AG_OPEN;
            continue;
        }
        AG_TRY(ag_check_range("a pad", before, -AG_MAX_BYTES, AG_MAX_BYTES));
        AG_TRY(ag_check_range("a pad", after, -AG_MAX_BYTES, AG_MAX_BYTES));
        along->skipped = ag_max(-before, 0);
        along->kept = ag_max(along->total - along->skipped - ag_max(-after, 0), 0);
        along->total += before + after;
        AG_REQUIRE(along->total >= 0, "its pads take away more than there is of shape %s",
                   AG_VIEW_SHAPE(x));
        AG_REQUIRE(attributes->mode == CONSTANT || along->kept || !along->total,
                   "it has no elements to repeat, on axis %d of shape %s", axes.at[i],
                   AG_VIEW_SHAPE(x));
        along->before = ag_clamp(before, 0, along->total);
    }
    return AG_OK;
}

static ag_status infer_pad(const ag_node *node, const ag_view *const *inputs, ag_view *result) {
    if (((const pad_attributes *)node->attributes)->mode == CONSTANT) {
        AG_REQUIRE(inputs[2] && inputs[2]->rank == 0, "its value must be a scalar");
        AG_TRY(ag_require_same_type(inputs[0], inputs[2]));
    }
    padded_axis fitted[AG_VIEW_RANK];
    AG_TRY(fit_pads(node, inputs, fitted));
    *result = ag_like(inputs[0]);
    for (int axis = 0; axis < result->rank; axis++) result->shape[axis] = fitted[axis].total;
    return AG_OK;
}

// Fills the end of an axis whose first `kept` elements are there already.
static void extend(ag_builder *builder, const ag_view *line, int axis, int64_t kept, pad_mode mode,
                   const ag_view *value) {
    const int64_t total = line->shape[axis];
    const bool is_one_value = mode == CONSTANT || mode == EDGE || kept == 1;
    const int64_t period = mode == WRAP ? kept : 2 * (kept - 1);
    for (int64_t done = kept, count; done < total; done += count) {
        ag_view source;
        if (is_one_value) {
            count = total - done;
            source = mode == CONSTANT ? *value : ag_narrowed(line, axis, kept - 1, 1, 1);
        } else if (done < period) {
            count = ag_min(period, total) - done;
            source = ag_narrowed(line, axis, kept - 2, count, -1);
        } else {
            // Each copy doubles the whole periods that there are.
            count = ag_min(done, total - done);
            source = ag_narrowed(line, axis, 0, count, 1);
        }
        const ag_view target = ag_narrowed(line, axis, done, count, 1);
        ag_emit_copy(builder, &target, &source);
    }
}

// The result, cut to where x lands along the first `count` axes of `order`.
static ag_view interior(const ag_view *result, const padded_axis *fitted, const ag_axes *order,
                        int count) {
    ag_view part = *result;
    for (int i = 0; i < count; i++) {
        const padded_axis *along = &fitted[order->at[i]];
        part = ag_narrowed(&part, order->at[i], along->before, along->kept, 1);
    }
    return part;
}

static void plan_pad(ag_builder *builder, const ag_node *node, const ag_view *const *inputs,
                     ag_view *result) {
    const pad_mode mode = (pad_mode)((const pad_attributes *)node->attributes)->mode;
    padded_axis fitted[AG_VIEW_RANK];
    ag_note(builder, fit_pads(node, inputs, fitted));
    ag_view x = *inputs[0];
    for (int axis = 0; axis < x.rank; axis++) {
        x = ag_narrowed(&x, axis, fitted[axis].skipped, fitted[axis].kept, 1);
    }
    if (ag_have_same_shape(&x, result)) {
        *result = x;
        return;
    }
    const ag_axes order = ag_order_of_largest(inputs[0], inputs, 1);
    *result = ag_new_tensor(builder, result, ag_stored_type(builder, result, inputs, 1), order);
    const ag_view middle = interior(result, fitted, &order, order.count);
    ag_emit_copy(builder, &middle, &x);
    // The innermost axis goes first, so that the outer ones then copy whole rows.
    for (int i = order.count - 1; i >= 0; i--) {
        const int axis = order.at[i];
        const padded_axis along = fitted[axis];
        const int64_t end = along.before + along.kept;
        const ag_view band = interior(result, fitted, &order, i);
        const ag_view forwards =
            ag_narrowed(&band, axis, along.before, along.total - along.before, 1);
        const ag_view backwards = ag_narrowed(&band, axis, end - 1, end, -1);
        extend(builder, &forwards, axis, along.kept, mode, inputs[2]);
        extend(builder, &backwards, axis, along.kept, mode, inputs[2]);
    }
}

const ag_primitive ag_pad_primitive = {.name = "pad",
                                       AG_ATTRIBUTES(pad_attributes, pad_fields),
                                       .min_inputs = 2,
                                       .max_inputs = 3,
                                       .results = 1,
                                       .by_value = 1 << 1,
                                       .infer = infer_pad,
                                       .plan = plan_pad};
