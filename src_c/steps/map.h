// The step that computes an expression for each element.
#pragma once

#include "steps/builder.h"
#include "steps/program.h"

// The inputs broadcast to the shape of `out`.
void ag_emit_map(ag_builder *builder, const ag_expression *expression, const ag_view *out,
                 const ag_view *const *inputs);
// The same for one function, of values that have the type of `out` unless it is a cast.
void ag_emit_function(ag_builder *builder, ag_function function, const ag_view *out,
                      const ag_view *const *inputs);

// Whether a step is one that these emit. Its options are then its ag_expression.
bool ag_is_map(const ag_step *step);

// The order of the axes of a result that has the shape of `like`: that of its largest input.
ag_axes ag_order_of_largest(const ag_view *like, const ag_view *const *inputs, int count);
