// What the primitives' inference shares. Any size here may be AG_OPEN.
#pragma once

#include "primitives/primitive.h"

// Fails if no tensor can have this shape and type.
ag_status ag_check_view_size(const ag_view *view);
ag_status ag_check_rank(int64_t rank);

// The failure for a type that no kernel takes.
ag_status ag_refuse_type(ag_type type);
ag_status ag_require_type(const ag_view *view, ag_type type);
ag_status ag_require_same_type(const ag_view *a, const ag_view *b);

// A result with the type and the shape of `x`.
ag_view ag_like(const ag_view *x);

// Whether two sizes may turn out to be equal.
static inline bool ag_may_equal(int64_t a, int64_t b) {
    return a == b || a == AG_OPEN || b == AG_OPEN;
}

// Whether `x` may broadcast to the shape of `like`.
bool ag_may_stretch(const ag_view *x, const ag_view *like);
// Gives `result` the shape to which it and `other` both broadcast.
ag_status ag_broadcast_with(ag_view *result, const ag_view *other);

// Checks that a list holds different axes of a tensor of this rank.
ag_status ag_read_axes(ag_list list, int rank, ag_axes *axes);
ag_status ag_check_axis(int64_t axis, int rank);

// Reads an input that is taken by value: a list of `count` int64. What is not known is AG_UNKNOWN.
ag_status ag_read_integers(const char *name, const ag_view *list, int64_t count, int64_t *values);
// The same for a list of sizes, whose own length sets the rank of a result.
ag_status ag_read_shape(const ag_view *list, ag_view *result);

// The type of a result of these inputs, in a plan: float16 if it may be, and one of them is.
ag_type ag_stored_type(const ag_builder *builder, const ag_view *result,
                       const ag_view *const *inputs, int count);
