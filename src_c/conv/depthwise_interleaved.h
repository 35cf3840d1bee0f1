// Depthwise convolution of bytes, on CPUs with a dot product of four. The rows under a row of
// outputs are first interleaved into quads, padding and all, so that one dot product takes four
// taps. conv/integer_layout.h says what quads and shifts are.
#pragma once

#include "conv/method.h"

extern const ag_method ag_depthwise_interleaved;
