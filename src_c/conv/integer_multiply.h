// The product of direct convolution on bytes.
//
// Padding is the input's zero point and not 0, so it cannot be skipped. But whole rows of it add
// the same to every pixel of a row, so that is found once, and added to the bias. On a 7x7 image
// those rows are a tenth of a 3x3 convolution.
#pragma once

#include "conv/convolution.h"

// As `multiply` in ag_arithmetic.
void ag_multiply_integers(const ag_convolution *c, const ag_box *box, const ag_gemm_args *args);
