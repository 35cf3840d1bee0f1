// Products of direct convolution on bytes that leave out padding.
//
// Padding is the input's zero point and not 0, so it cannot just be skipped. But what it adds to a
// sum follows from the totals of the weights that meet it. On a 7x7 image it is nearly a fifth of a
// 3x3 convolution.
#pragma once

#include "conv/convolution.h"

// As `multiply` in ag_arithmetic. False, with nothing done, if it would not pay.
bool ag_multiply_around_padding(const ag_convolution *c, const ag_box *box,
                                const ag_gemm_args *args);
