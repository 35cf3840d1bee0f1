// Direct convolution of thin groups, several of which share each vector: see kernels/bundles.h.
#pragma once

#include "conv/method.h"

// The grid's channels count bundles.
extern const ag_method ag_bundles;
