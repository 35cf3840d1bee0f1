// The primitives that see the same elements another way. They change only strides, unless a reshape
// has to copy.
#include "ops/slice.h"
#include "primitives/shapes.h"
#include "runtime/integers.h"
#include "steps/copy.h"

// ---- reshape(x, shape)
//
// One size may be -1, for what is left. A size of 0 is that of the axis of x that `copies` has at
// its place, if it has one there that is not negative.

typedef struct reshape_attributes {
    ag_list copies;
} reshape_attributes;

static const ag_field reshape_fields[] = {
    AG_INTEGERS_FIELD("copies", reshape_attributes, copies, -1, AG_VIEW_RANK - 1), {0}};

// The elements of x, less those of the axes that are copied: their sizes cancel even if open.
static int64_t uncopied_elements(const ag_view *x, const bool *is_copied) {
    ag_view rest = ag_like(x);
    for (int axis = 0; axis < x->rank; axis++) {
        if (is_copied[axis] && x->shape[axis] == AG_OPEN) rest.shape[axis] = 1;
    }
    return ag_view_elements(&rest);
}

static ag_status infer_reshape(const ag_node *node, const ag_view *const *inputs, ag_view *result) {
    const ag_list copies = ((const reshape_attributes *)node->attributes)->copies;
    const ag_view *x = inputs[0];
    ag_view wanted = {.type = x->type};
    AG_TRY(ag_read_shape(inputs[1], &wanted));
    *result = wanted;
    bool is_copied[AG_VIEW_RANK] = {false};
    bool is_possible = true;
    int64_t product = 1;  // of the sizes that are known
    int unknown = 0;
    int rest_axis = -1;
    for (int axis = 0; axis < result->rank; axis++) {
        int64_t *size = &result->shape[axis];
        const int64_t source = axis < copies.count ? copies.integers[axis] : -1;
        if (*size == 0 && 0 <= source && source < x->rank) {
            *size = x->shape[source];
            is_copied[source] = true;
        } else if (*size == AG_UNKNOWN) {
            *size = AG_OPEN;
            unknown++;
        } else if (*size < 0) {
            is_possible &= *size == -1 && rest_axis < 0;
            rest_axis = axis;
        }
        if (*size >= 0) is_possible &= !__builtin_mul_overflow(product, *size, &product);
    }
    const int64_t elements = uncopied_elements(x, is_copied);
    if (is_possible && !unknown && elements != AG_OPEN) {
        // An open size that is copied may be 0, and then the others need not agree.
        const bool is_sure = elements == ag_view_elements(x);
        const bool divides = product > 0 && elements % product == 0;
        is_possible = !is_sure || (rest_axis < 0 ? elements == product : divides);
        if (rest_axis >= 0 && divides) result->shape[rest_axis] = elements / product;
    }
    AG_REQUIRE(is_possible, "shape %s cannot become %s", AG_VIEW_SHAPE(x), AG_VIEW_SHAPE(result));
    return AG_OK;
}

static void plan_reshape(ag_builder *builder, const ag_node *node, const ag_view *const *inputs,
                         ag_view *result) {
    (void)node;
    *result = ag_reshaped(builder, inputs[0], result);
}

const ag_primitive ag_reshape_primitive = {.name = "reshape",
                                           AG_ATTRIBUTES(reshape_attributes, reshape_fields),
                                           .min_inputs = 2,
                                           .max_inputs = 2,
                                           .results = 1,
                                           .by_value = 1 << 1,
                                           .infer = infer_reshape,
                                           .plan = plan_reshape};

// ---- transpose(x)

typedef struct axes_attributes {
    ag_list axes;
} axes_attributes;

static const ag_field axes_fields[] = {
    AG_INTEGERS_FIELD("axes", axes_attributes, axes, 0, AG_VIEW_RANK - 1), {0}};

static ag_status read_axes(const ag_node *node, const ag_view *x, ag_axes *axes) {
    return ag_read_axes(((const axes_attributes *)node->attributes)->axes, x->rank, axes);
}

static ag_status transpose(const ag_node *node, const ag_view *x, ag_view *result) {
    ag_axes axes;
    AG_TRY(read_axes(node, x, &axes));
    AG_REQUIRE(axes.count == x->rank, "it orders %d axes, but the input has shape %s", axes.count,
               AG_VIEW_SHAPE(x));
    *result = ag_permuted(x, &axes);
    return AG_OK;
}

static ag_status infer_transpose(const ag_node *node, const ag_view *const *inputs,
                                 ag_view *result) {
    const ag_view x = ag_like(inputs[0]);
    return transpose(node, &x, result);
}

static void plan_transpose(ag_builder *builder, const ag_node *node, const ag_view *const *inputs,
                           ag_view *result) {
    ag_note(builder, transpose(node, inputs[0], result));
}

const ag_primitive ag_transpose_primitive = {.name = "transpose",
                                             AG_ATTRIBUTES(axes_attributes, axes_fields),
                                             .min_inputs = 1,
                                             .max_inputs = 1,
                                             .results = 1,
                                             .infer = infer_transpose,
                                             .plan = plan_transpose};

// ---- slice(x, starts, ends, steps), with an element of each for each of `axes`
//
// As in NumPy, except that going backwards from before the first element takes that element.

static ag_status slice(const ag_node *node, const ag_view *const *inputs, ag_view *result) {
    ag_axes axes;
    AG_TRY(read_axes(node, result, &axes));
    int64_t starts[AG_VIEW_RANK];
    int64_t ends[AG_VIEW_RANK];
    int64_t steps[AG_VIEW_RANK];
    AG_TRY(ag_read_integers("starts", inputs[1], axes.count, starts));
    AG_TRY(ag_read_integers("ends", inputs[2], axes.count, ends));
    AG_TRY(ag_read_integers("steps", inputs[3], axes.count, steps));
    for (int i = 0; i < axes.count; i++) {
        const int64_t size = result->shape[axes.at[i]];
        AG_REQUIRE(steps[i], "its step is 0, for axis %d", axes.at[i]);
        if (size == AG_OPEN || starts[i] == AG_UNKNOWN || ends[i] == AG_UNKNOWN ||
            steps[i] == AG_UNKNOWN) {
            result->shape[axes.at[i]] = AG_OPEN;
            continue;
        }
        const ag_indices taken =
            ag_slice_indices(size, ag_max(starts[i], -size), ends[i], steps[i]);
        *result = ag_narrowed(result, axes.at[i], taken.start, taken.count, taken.step);
    }
    return AG_OK;
}

static ag_status infer_slice(const ag_node *node, const ag_view *const *inputs, ag_view *result) {
    *result = ag_like(inputs[0]);
    return slice(node, inputs, result);
}

static void plan_slice(ag_builder *builder, const ag_node *node, const ag_view *const *inputs,
                       ag_view *result) {
    *result = *inputs[0];
    ag_note(builder, slice(node, inputs, result));
}

const ag_primitive ag_slice_primitive = {.name = "slice",
                                         AG_ATTRIBUTES(axes_attributes, axes_fields),
                                         .min_inputs = 4,
                                         .max_inputs = 4,
                                         .results = 1,
                                         .by_value = 1 << 1 | 1 << 2 | 1 << 3,
                                         .infer = infer_slice,
                                         .plan = plan_slice};

// ---- broadcast(x, shape), to the shape to which both broadcast

static ag_status infer_broadcast(const ag_node *node, const ag_view *const *inputs,
                                 ag_view *result) {
    (void)node;
    ag_view wanted = {0};
    AG_TRY(ag_read_shape(inputs[1], &wanted));
    for (int axis = 0; axis < wanted.rank; axis++) {
        int64_t *size = &wanted.shape[axis];
        AG_REQUIRE(*size >= 0 || *size == AG_UNKNOWN, "its shape has the size %" PRId64, *size);
        if (*size == AG_UNKNOWN) *size = AG_OPEN;
    }
    *result = ag_like(inputs[0]);
    return ag_broadcast_with(result, &wanted);
}

static void plan_broadcast(ag_builder *builder, const ag_node *node, const ag_view *const *inputs,
                           ag_view *result) {
    (void)builder;
    (void)node;
    *result = ag_stretched(inputs[0], result);
}

const ag_primitive ag_broadcast_primitive = {.name = "broadcast",
                                             .min_inputs = 2,
                                             .max_inputs = 2,
                                             .results = 1,
                                             .by_value = 1 << 1,
                                             .infer = infer_broadcast,
                                             .plan = plan_broadcast};

// ---- require(x, condition, message)
//
// It is x, but fails with the message, a list of bytes, unless the one bool is true.

static ag_status infer_require(const ag_node *node, const ag_view *const *inputs, ag_view *result) {
    (void)node;
    const ag_view *condition = inputs[1];
    const ag_view *message = inputs[2];
    AG_TRY(ag_require_type(condition, AG_BOOL));
    AG_REQUIRE(ag_view_elements(condition) == 1, "its condition must be one bool");
    AG_REQUIRE(ag_is_known(message) && message->type == AG_UINT8 && message->rank == 1 &&
                   message->strides[0] == 1,
               "its message must be a constant list of bytes");
    AG_REQUIRE(!ag_is_known(condition) || *ag_address(condition), "%.*s",
               (int)ag_min(message->shape[0], AG_MESSAGE_BYTES), ag_address(message));
    *result = ag_like(inputs[0]);
    return AG_OK;
}

static void plan_require(ag_builder *builder, const ag_node *node, const ag_view *const *inputs,
                         ag_view *result) {
    (void)builder;
    (void)node;
    *result = *inputs[0];
}

const ag_primitive ag_require_primitive = {.name = "require",
                                           .min_inputs = 3,
                                           .max_inputs = 3,
                                           .results = 1,
                                           .by_value = 1 << 1,
                                           .infer = infer_require,
                                           .plan = plan_require};
