// Integer kernels sum modulo 2^32. Packing marks the few filters, very long or with a huge bias,
// whose sum could leave int32 for some input, and each call checks those against its own input.
#pragma once

#include "conv/convolution.h"

// Fails if a sum does not fit int32.
ag_status ag_check_integer_sums(const ag_convolution *c);
