// The numbers in which a layer's kernels work.
#pragma once

#include "ops/layer.h"

// Sets the types, padding value, epilogue and activation of a convolution that has its filter.
void ag_choose_arithmetic(const ag_layer *layer, ag_convolution *convolution);
