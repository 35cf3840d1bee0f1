// Each pass reduces one axis, after those that continue one another in memory have been joined.
#include "steps/reduction.h"

#include "runtime/integers.h"
#include "steps/copy.h"
#include "steps/map.h"

// A long axis with few results is first reduced in parts, which threads can share. The parts depend
// only on the shape, and so the bits do not depend on the threads.
enum { PART_BYTES = 128 << 10, MIN_PART_LENGTH = 256, MIN_PARTS = 4, MAX_SPLIT_RESULTS = 2048 };

static ag_view new_result(ag_builder *builder, const ag_view *x, int axis, int64_t size,
                          ag_type type) {
    ag_view shape = *x;
    shape.shape[axis] = size;
    return ag_new_tensor(builder, &shape, type, ag_order_of_largest(x, &x, 1));
}

// `out` and `centre` have size 1 along the axis.
static void emit_pass(ag_builder *builder, const ag_rowwise_options *options, const ag_view *out,
                      const ag_view *x, const ag_view *centre, int axis) {
    const ag_axes order = ag_moved_last(&(ag_axes){.count = 1, .at = {axis}}, x->rank);
    const ag_view *operands[] = {out, x, centre};
    ag_view views[3];
    const int count = centre ? 3 : 2;
    for (int i = 0; i < count; i++) {
        const ag_view stretched = ag_stretched(operands[i], x);
        views[i] = ag_permuted(&stretched, &order);
    }
    ag_emit_rowwise(builder, options, views, count);
}

// Reduces each `length` elements along the axis to one, and likewise those that are left over.
static ag_view reduce_parts(ag_builder *builder, const ag_rowwise_options *options,
                            const ag_view *x, const ag_view *centre, int axis, int64_t length) {
    const int64_t whole = x->shape[axis] / length;
    const int64_t rest = x->shape[axis] % length;
    const ag_view out = new_result(builder, x, axis, whole + (rest > 0), AG_FLOAT32);
    ag_view parts = ag_narrowed(x, axis, 0, whole, length);
    parts = ag_with_axis(&parts, axis + 1);
    parts.shape[axis + 1] = length;
    parts.strides[axis + 1] = x->strides[axis];
    ag_view results = ag_narrowed(&out, axis, 0, whole, 1);
    results = ag_with_axis(&results, axis + 1);
    const ag_view centres = ag_with_axis(centre ? centre : x, axis + 1);
    emit_pass(builder, options, &results, &parts, centre ? &centres : NULL, axis + 1);
    if (rest) {
        const ag_view part = ag_narrowed(x, axis, whole * length, rest, 1);
        const ag_view result = ag_narrowed(&out, axis, whole, 1, 1);
        emit_pass(builder, options, &result, &part, centre, axis);
    }
    return out;
}

// 0 if the axis is to be reduced whole.
static int64_t part_length(const ag_view *x, int axis, ag_rowwise kernel) {
    const int64_t length =
        ag_max(PART_BYTES / ag_max(ag_abs(x->strides[axis]), 1), MIN_PART_LENGTH);
    const bool splits = !ag_gives_indices(kernel) && x->rank < AG_VIEW_RANK &&
                        x->shape[axis] >= MIN_PARTS * length &&
                        ag_view_elements(x) / x->shape[axis] <= MAX_SPLIT_RESULTS;
    return splits ? length : 0;
}

// An axis that is joined to another keeps its place, with size 1.
static void join_axes(ag_view *x, const ag_axes *axes) {
    const ag_axes order = ag_memory_order(x);
    int inner = -1;
    for (int i = order.count - 1; i >= 0; i--) {
        const int axis = order.at[i];
        if (!ag_has_axis(axes, axis) || x->shape[axis] == 1) continue;
        if (inner >= 0 && x->strides[axis] == x->strides[inner] * x->shape[inner]) {
            x->shape[inner] *= x->shape[axis];
            x->shape[axis] = 1;
        } else {
            inner = axis;
        }
    }
}

static int longest_axis(const ag_view *x, const ag_axes *axes) {
    int longest = axes->at[0];
    for (int i = 1; i < axes->count; i++) {
        if (x->shape[axes->at[i]] > x->shape[longest]) longest = axes->at[i];
    }
    return longest;
}

// Repeats the centres along the axes that later passes will reduce. They then lie as x does, and a
// pass can take all of its other axes as one.
static ag_view spread_centres(ag_builder *builder, const ag_view *centre, const ag_view *x,
                              int axis) {
    if (ag_view_elements(centre) == ag_view_elements(x) / x->shape[axis]) return *centre;
    const ag_view spread = new_result(builder, x, axis, 1, AG_FLOAT32);
    ag_emit_copy(builder, &spread, centre);
    return spread;
}

ag_view ag_reduced(ag_builder *builder, const ag_rowwise_options *options, const ag_view *x,
                   const ag_axes *axes, const ag_view *centre) {
    ag_view from = ag_as_type(builder, x, AG_FLOAT32);
    join_axes(&from, axes);
    const int axis = longest_axis(&from, axes);
    const int64_t length = part_length(&from, axis, options->kernel);
    bool is_last = !length;
    for (int i = 0; i < axes->count; i++) {
        is_last &= axes->at[i] == axis || from.shape[axes->at[i]] == 1;
    }
    ag_rowwise_options pass = *options;
    if (!is_last) pass.divisor = 1;
    const ag_view spread = centre ? spread_centres(builder, centre, &from, axis) : from;
    const ag_view *centres = centre ? &spread : NULL;
    ag_view out;
    if (length) {
        out = reduce_parts(builder, &pass, &from, centres, axis, length);
    } else {
        const ag_type type = ag_gives_indices(pass.kernel) ? AG_INT64 : AG_FLOAT32;
        out = new_result(builder, &from, axis, 1, type);
        emit_pass(builder, &pass, &out, &from, centres, axis);
    }
    if (is_last) return out;
    pass = *options;
    if (centre) pass.kernel = AG_ROWWISE_SUM;
    return ag_reduced(builder, &pass, &out, axes, NULL);
}
