// What is done to a map when it is planned, so that its step gets quicker kernels or longer rows.
#pragma once

#include "steps/builder.h"
#include "steps/program.h"

// An expression, and the views of its step: the result, and then the inputs, with its shape.
typedef struct ag_map {
    ag_expression expression;
    ag_view views[AG_MAX_BLOCK_OPERANDS];
} ag_map;

// Where a map's rows would be narrow, finds the innermost axes that would make them long. False if
// there is no need.
bool ag_find_row_axes(const ag_map *map, ag_axes *axes);
// An input cuts those rows short if it repeats along some of the axes but not all. If it does, and
// is small, gives the part of it that is to be copied, so that it repeats along none of them.
bool ag_find_part_to_spread(const ag_view *input, const ag_axes *axes, ag_view *part);

// Finds the terms that take one tensor of bytes to bytes, and that so could be a table if they were
// a map of their own. If there are such, it moves them to `part`, and returns the view of `map`
// that is to be their result, which then has only its type and shape. Otherwise it returns NULL.
ag_view *ag_split_off_table(ag_map *map, ag_map *part);
