// Transforming float weights for Winograd convolution.
#pragma once

#include "conv/winograd_weights.h"

// As `transform_panel` in ag_arithmetic.
void ag_transform_float_panel(const ag_winograd_weights *weights, int64_t group, int64_t first,
                              char *scratch);
