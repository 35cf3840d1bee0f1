// Convolution with few filters, which would leave most lanes of the GEMM empty. Here one product
// takes each input pixel to all its taps and filters at once, and the results are then added into
// the outputs that they reach. That serves all the phases of a transposed convolution together.
#pragma once

#include "conv/method.h"

// The grid's columns count cells: see conv/scatter_weights.h.
extern const ag_method ag_scatter;
