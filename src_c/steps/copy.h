// The step that copies, and what a plan does with copies: changing a tensor's type or layout.
#pragma once

#include "steps/builder.h"

// Between views of one shape and type. The planner removes those that it can.
extern const ag_operation ag_copy_operation;

// `x` broadcasts to the shape of `out`, and is cast if its type is another.
void ag_emit_copy(ag_builder *builder, const ag_view *out, const ag_view *x);
// A copy with no gaps.
ag_view ag_copied(ag_builder *builder, const ag_view *x, ag_type type, ag_axes order);
// These two copy only if they must. The second takes a shape with the same number of elements.
ag_view ag_as_type(ag_builder *builder, const ag_view *x, ag_type type);
ag_view ag_reshaped(ag_builder *builder, const ag_view *x, const ag_view *like);
