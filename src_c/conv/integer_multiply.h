// The product of direct convolution on bytes.
#pragma once

#include "conv/convolution.h"

// As `multiply` in ag_arithmetic.
void ag_multiply_integers(const ag_convolution *c, const ag_box *box, const ag_gemm_args *args);
