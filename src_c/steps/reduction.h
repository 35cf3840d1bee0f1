// Reductions of float32 over any axes, which read their input where it lies.
#pragma once

#include "steps/rowwise.h"

// The axes stay, with size 1. `x` is not empty, and an index is along one axis only. `centre` is
// for AG_ROWWISE_SQUARED_ERROR, and has the shape of the result; otherwise it is NULL.
ag_view ag_reduced(ag_builder *builder, const ag_rowwise_options *options, const ag_view *x,
                   const ag_axes *axes, const ag_view *centre);
