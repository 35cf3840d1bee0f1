// Depthwise convolution of floats, a row of outputs at a time. The kernel skips padding of zeros,
// so a channels-last input is read where it lies, borders and all.
#pragma once

#include "conv/method.h"

extern const ag_method ag_depthwise_floats;
