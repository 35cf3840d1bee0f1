// The step that picks elements by their indices.
//
// As in NumPy, `count` lists of indices, which broadcast to one shape, pick along that many axes of
// a table from `axis` on. The picked tensor has their shape in place of those axes. A negative
// index counts from the end, and one that is out of range is an error of the run.
#pragma once

#include "steps/builder.h"

// The indices are int64.
ag_view ag_gathered(ag_builder *builder, const ag_view *table, int axis,
                    const ag_view *const *indices, int count, const ag_view *like);
