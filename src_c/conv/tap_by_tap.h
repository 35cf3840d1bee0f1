// Direct convolution in floats that skips the padding. Each tap is a product of its own, over just
// the outputs for which it is on the image, and adds to what the taps before it left. That pays if
// the window is large beside the image, as with a wide dilation or a plane of a few pixels.
#pragma once

#include "conv/method.h"

// It has the grid and the scratch of ag_direct.
extern const ag_method ag_tap_by_tap;
