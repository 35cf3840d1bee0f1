// All the primitives.
#pragma once

#include "primitives/primitive.h"

// NULL if there is none of this name.
const ag_primitive *ag_find_primitive(const char *name, size_t length);

// Checks which inputs a node has, infers its results, and checks their sizes.
ag_status ag_infer_node(const ag_node *node, const ag_view *const *inputs, ag_view *results);
// Plans a node whose results have been inferred, unless they pass the limit on bytes.
ag_status ag_plan_node(ag_builder *builder, const ag_node *node, const ag_view *const *inputs,
                       ag_view *results);
