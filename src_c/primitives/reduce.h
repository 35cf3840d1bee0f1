// Reductions, for the primitives that are planned with them.
#pragma once

#include "primitives/primitive.h"

// A global pool of float32 over any axes, which stay, with size 1. `x` must not be empty.
ag_view ag_pooled(ag_builder *builder, const ag_view *x, const ag_axes *axes, ag_pooling_type type);
