// Chooses between the usual layouts of weights and those for few filters or thin groups. That is
// done before any input is known, so the costs are those of a usual plane.
#pragma once

#include "conv/filter_bank.h"

// Both take a bank that has its sizes, and the float arithmetic that it would otherwise be packed
// for. The other layouts are always float32.

// Whether to scatter with cells of this size: the stride of a transposed convolution, or one pixel
// for a plain one, whose stride must then be 1. There must be no dilation.
bool ag_suits_scattering(const ag_filter_bank *usual, ag_size2d cell);
// `depthwise` says that it would otherwise be packed for the depthwise kernel.
bool ag_suits_bundles(const ag_filter_bank *usual, bool depthwise);
