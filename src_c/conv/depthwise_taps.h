// Depthwise convolution of bytes on ARMv8.0. It has no dot product, so interleaving rows would gain
// nothing. The kernel is given a pointer for each tap instead: to its pixel, or else to padding.
#pragma once

#include "conv/method.h"

extern const ag_method ag_depthwise_taps;
