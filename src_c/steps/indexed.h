// The steps that pick elements by their indices, and that put elements where indices say.
//
// As in NumPy, `count` lists of int64 indices, which broadcast to one shape, pick along that many
// axes of a table from `axis` on. The picked tensor has their shape in place of those axes. A
// negative index counts from the end, and one that is out of range is an error of the run.
#pragma once

#include "steps/builder.h"

typedef struct ag_indexing {
    int axis;
    int count;
    // As NumPy's take_along_axis: there is one list, with the rank of the table and the shape of
    // the picked tensor. Along the other axes, an element has the same place in all three.
    bool is_elementwise;
} ag_indexing;

ag_view ag_gathered_by(ag_builder *builder, const ag_view *table, ag_indexing indexing,
                       const ag_view *const *indices, const ag_view *like);

// What becomes of an element of a table and an update to it.
typedef enum ag_combination {
    AG_COMBINE_NONE,  // the update replaces it
    AG_COMBINE_ADD,
    AG_COMBINE_MULTIPLY,
    AG_COMBINE_MAXIMUM,
    AG_COMBINE_MINIMUM,
} ag_combination;

// A copy of the table in which what the indices would pick is combined with `updates`. Those that
// meet in one element do so in row-major order. Any combination but the first needs a type for
// which ag_is_wide holds.
ag_view ag_scattered(ag_builder *builder, const ag_view *table, ag_indexing indexing,
                     const ag_view *const *indices, const ag_view *updates,
                     ag_combination combination);
