// Transforming integer weights for F(4x4, 3x3), exactly, into 16 bits.
#pragma once

#include "conv/winograd_weights.h"

// As `transform_panel` in ag_arithmetic.
void ag_transform_integer_panel(const ag_winograd_weights *weights, int64_t group, int64_t first);
