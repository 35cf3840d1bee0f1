#include "primitives/shapes.h"

#include <string.h>

#include "runtime/integers.h"

ag_status ag_check_view_size(const ag_view *view) {
    int64_t bytes = ag_type_bytes(view->type);
    for (int axis = 0; axis < view->rank; axis++) {
        const int64_t size = view->shape[axis];
        const bool fits = !__builtin_mul_overflow(bytes, ag_max(size, 1), &bytes);
        AG_REQUIRE(fits && bytes <= AG_MAX_BYTES && size >= AG_OPEN,
                   "no tensor can have shape %s: the limit is 2**48 bytes", AG_VIEW_SHAPE(view));
    }
    return AG_OK;
}

ag_status ag_check_rank(int64_t rank) {
    AG_REQUIRE(rank <= AG_VIEW_RANK, "a tensor has %" PRId64 " axes, but may have at most %d", rank,
               AG_VIEW_RANK);
    return AG_OK;
}

ag_status ag_refuse_type(ag_type type) {
    return ag_fail(AG_INVALID_TYPE, "an input of type %s", ag_type_name(type));
}

ag_status ag_require_type(const ag_view *view, ag_type type) {
    return !view || view->type == type ? AG_OK : ag_refuse_type(view->type);
}

ag_status ag_require_same_type(const ag_view *a, const ag_view *b) {
    AG_REQUIRE(!b || a->type == b->type, "the inputs mix %s and %s", ag_type_name(a->type),
               ag_type_name(b->type));
    return AG_OK;
}

ag_view ag_like(const ag_view *x) {
    ag_view result = {.type = x->type, .rank = x->rank};
    memcpy(result.shape, x->shape, sizeof result.shape);
    return result;
}

// ---- Broadcasting

static int64_t size_from_end(const ag_view *view, int back) {
    return back <= view->rank ? view->shape[view->rank - back] : 1;
}

bool ag_may_stretch(const ag_view *x, const ag_view *like) {
    for (int back = 1; back <= x->rank; back++) {
        const int64_t size = size_from_end(x, back);
        if (size != 1 && !ag_may_equal(size, size_from_end(like, back))) return false;
    }
    return x->rank <= like->rank;
}

ag_status ag_broadcast_with(ag_view *result, const ag_view *other) {
    ag_view both = {.type = result->type, .rank = (int)ag_max(result->rank, other->rank)};
    for (int back = 1; back <= both.rank; back++) {
        const int64_t a = size_from_end(result, back);
        const int64_t b = size_from_end(other, back);
        AG_REQUIRE(a == 1 || b == 1 || ag_may_equal(a, b), "shapes %s and %s do not broadcast",
                   AG_VIEW_SHAPE(result), AG_VIEW_SHAPE(other));
        const bool takes_b = a == 1 || (a == AG_OPEN && b != 1);
        both.shape[both.rank - back] = takes_b ? b : a;
    }
    *result = both;
    return AG_OK;
}

// ---- Lists

ag_status ag_check_axis(int64_t axis, int rank) {
    AG_REQUIRE(0 <= axis && axis < rank, "there is no axis %" PRId64 " among %d", axis, rank);
    return AG_OK;
}

ag_status ag_read_axes(ag_list list, int rank, ag_axes *axes) {
    axes->count = 0;
    for (int64_t i = 0; i < list.count; i++) {
        const int64_t axis = list.integers[i];
        AG_TRY(ag_check_axis(axis, rank));
        AG_REQUIRE(!ag_has_axis(axes, (int)axis), "the axes repeat axis %" PRId64, axis);
        axes->at[axes->count++] = (int)axis;
    }
    return AG_OK;
}

ag_status ag_read_integers(const char *name, const ag_view *list, int64_t count, int64_t *values) {
    AG_REQUIRE(list->type == AG_INT64, "its %s is %s, but must be integers", name,
               ag_type_name(list->type));
    AG_REQUIRE(list->rank == 1 && ag_may_equal(list->shape[0], count),
               "its %s has shape %s, but must be a list of %" PRId64, name, AG_VIEW_SHAPE(list),
               count);
    for (int64_t i = 0; i < count; i++) {
        values[i] = AG_UNKNOWN;
        if (!ag_is_known(list)) continue;
        values[i] = *(const int64_t *)(ag_address(list) + i * list->strides[0]);
        // Exporters write this for "as far back as possible", which the next integer means too.
        if (values[i] == AG_UNKNOWN && !list->is_partial) values[i]++;
    }
    return AG_OK;
}

ag_status ag_read_shape(const ag_view *list, ag_view *result) {
    const int64_t rank = list->rank == 1 ? list->shape[0] : 1;
    AG_REQUIRE(rank != AG_OPEN, "the length of its shape must be fixed");
    AG_TRY(ag_check_rank(rank));
    result->rank = (int)rank;
    return ag_read_integers("shape", list, rank, result->shape);
}

ag_type ag_stored_type(const ag_builder *builder, const ag_view *result,
                       const ag_view *const *inputs, int count) {
    for (int i = 0; builder->may_round && result->type == AG_FLOAT32 && i < count; i++) {
        if (inputs[i]->type == AG_FLOAT16) return AG_FLOAT16;
    }
    return result->type;
}
