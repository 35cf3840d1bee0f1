// Transposed convolution with few filters, whose phases would leave most lanes of the GEMM empty.
// Here one product takes each input pixel to all its taps and filters at once, and the results are
// then added into the outputs that they reach.
#pragma once

#include "conv/method.h"

// Its convolution runs backward: input (y, x) reaches out[origin + (y, x) * stride + tap]. The
// grid's columns count cells: see conv/scatter_weights.h.
extern const ag_method ag_scatter;
