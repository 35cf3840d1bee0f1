#include "steps/view.h"

#include <string.h>

#include "runtime/integers.h"

// ---- Reading a view

int64_t ag_view_elements(const ag_view *view) {
    int64_t count = 1;
    bool is_open = false;
    for (int axis = 0; axis < view->rank; axis++) {
        is_open |= view->shape[axis] == AG_OPEN;
        count *= view->shape[axis] == AG_OPEN ? 1 : view->shape[axis];
    }
    return is_open && count ? AG_OPEN : count;
}

bool ag_have_same_shape(const ag_view *a, const ag_view *b) {
    return a->rank == b->rank && !memcmp(a->shape, b->shape, (size_t)a->rank * sizeof(int64_t));
}

bool ag_is_uniform(const ag_view *view) {
    for (int axis = 0; axis < view->rank; axis++) {
        if (view->shape[axis] > 1 && view->strides[axis]) return false;
    }
    return true;
}

const ag_tensor *ag_tensor_of(const ag_view *view, ag_tensor *tensor) {
    if (!view->buffer) return NULL;
    tensor->data = ag_address(view);
    tensor->type = view->type;
    tensor->rank = view->rank;
    memcpy(tensor->shape, view->shape, sizeof view->shape);
    memcpy(tensor->strides, view->strides, sizeof view->strides);
    return tensor;
}

void ag_view_array(ag_view *view, ag_buffer *buffer, const ag_array *array) {
    buffer->address = array->data;
    *view = (ag_view){.buffer = buffer,
                      .type = array->type,
                      .rank = array->rank,
                      .is_partial = array->is_partial};
    memcpy(view->shape, array->shape, sizeof view->shape);
    memcpy(view->strides, array->strides, sizeof view->strides);
}

ag_array ag_array_of(const ag_view *view) {
    ag_array array = {
        .data = view->buffer ? ag_address(view) : NULL, .type = view->type, .rank = view->rank};
    memcpy(array.shape, view->shape, sizeof array.shape);
    memcpy(array.strides, view->strides, sizeof array.strides);
    return array;
}

ag_shape_text ag_format_view(const ag_view *view) {
    ag_tensor tensor = {.rank = view->rank};
    memcpy(tensor.shape, view->shape, sizeof view->shape);
    return ag_format_shape(&tensor);
}

// ---- Orders of axes

ag_axes ag_row_major(int rank) {
    ag_axes order = {.count = rank};
    for (int axis = 0; axis < rank; axis++) order.at[axis] = axis;
    return order;
}

ag_axes ag_channels_last(int rank) {
    AG_ASSERT(rank > AG_CHANNEL);
    return ag_moved_last(&(ag_axes){.count = 1, .at = {AG_CHANNEL}}, rank);
}

static bool lies_outside(const ag_view *view, int a, int b) {
    const int64_t excess = ag_abs(view->strides[a]) - ag_abs(view->strides[b]);
    return excess ? excess > 0 : view->shape[a] > view->shape[b];
}

ag_axes ag_memory_order(const ag_view *view) {
    ag_axes order = {.count = view->rank};
    for (int axis = 0; axis < view->rank; axis++) {
        int place = axis;
        for (; place && lies_outside(view, axis, order.at[place - 1]); place--) {
            order.at[place] = order.at[place - 1];
        }
        order.at[place] = axis;
    }
    return order;
}

bool ag_has_axis(const ag_axes *axes, int axis) {
    for (int i = 0; i < axes->count; i++) {
        if (axes->at[i] == axis) return true;
    }
    return false;
}

ag_axes ag_moved_last(const ag_axes *axes, int rank) {
    ag_axes order = {0};
    for (int axis = 0; axis < rank; axis++) {
        if (!ag_has_axis(axes, axis)) order.at[order.count++] = axis;
    }
    for (int i = 0; i < axes->count; i++) order.at[order.count++] = axes->at[i];
    return order;
}

// ---- Views of views

int64_t ag_lay_out(ag_view *view, ag_axes order) {
    AG_ASSERT(order.count == view->rank);
    int64_t bytes = ag_type_bytes(view->type);
    for (int i = view->rank - 1; i >= 0; i--) {
        view->strides[order.at[i]] = bytes;
        bytes *= ag_max(view->shape[order.at[i]], 1);
    }
    return ag_view_elements(view) ? bytes : 0;
}

ag_view ag_permuted(const ag_view *view, const ag_axes *axes) {
    AG_ASSERT(axes->count == view->rank);
    ag_view result = *view;
    for (int axis = 0; axis < view->rank; axis++) {
        result.shape[axis] = view->shape[axes->at[axis]];
        result.strides[axis] = view->strides[axes->at[axis]];
    }
    return result;
}

ag_view ag_stretched(const ag_view *view, const ag_view *like) {
    ag_view result = *view;
    result.rank = like->rank;
    for (int axis = 0; axis < like->rank; axis++) {
        const int own = axis - (like->rank - view->rank);
        const bool repeats = own < 0 || view->shape[own] != like->shape[axis];
        AG_ASSERT(!repeats || own < 0 || view->shape[own] == 1);
        result.shape[axis] = like->shape[axis];
        result.strides[axis] = repeats ? 0 : view->strides[own];
    }
    return result;
}

ag_view ag_narrowed(const ag_view *view, int axis, int64_t start, int64_t count, int64_t step) {
    ag_view result = *view;
    result.shape[axis] = count;
    if (ag_view_elements(&result)) result.offset += start * view->strides[axis];
    if (count > 1) result.strides[axis] *= step;
    return result;
}

ag_view ag_with_axis(const ag_view *view, int axis) {
    AG_ASSERT(view->rank < AG_VIEW_RANK && axis <= view->rank);
    ag_view result = *view;
    result.rank++;
    for (int later = axis; later < view->rank; later++) {
        result.shape[later + 1] = view->shape[later];
        result.strides[later + 1] = view->strides[later];
    }
    result.shape[axis] = 1;
    result.strides[axis] =
        axis < view->rank ? view->strides[axis] * view->shape[axis] : ag_type_bytes(view->type);
    return result;
}

// It goes from the last axes to the first. `left` counts the evenly spaced elements, `stride`
// apart, that have been taken from the view's axes and not yet given to those of the result.
bool ag_try_reshape(const ag_view *view, ag_view *result) {
    AG_ASSERT(ag_view_elements(view) == ag_view_elements(result));
    result->buffer = view->buffer;
    result->offset = view->offset;
    result->type = view->type;
    if (!ag_view_elements(view)) {
        ag_lay_out(result, ag_row_major(result->rank));
        return true;
    }
    int taken = view->rank;
    int64_t left = 1;
    int64_t stride = ag_type_bytes(view->type);
    for (int axis = result->rank - 1; axis >= 0; axis--) {
        const int64_t size = result->shape[axis];
        while (left % size) {
            if (view->shape[--taken] == 1) continue;
            if (left == 1) stride = view->strides[taken];
            if (view->strides[taken] != stride * left) return false;
            left *= view->shape[taken];
        }
        result->strides[axis] = stride;
        left /= size;
        stride *= size;
    }
    return true;
}
