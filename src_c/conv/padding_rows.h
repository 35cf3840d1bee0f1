// An integer sum's rows of padding add the same to every pixel of a row, so that is found once, as
// part of the bias. On a 7x7 image they are a tenth of a 3x3 convolution.
#pragma once

#include "conv/convolution.h"

// As ag_multiply_bytes, where the rows of `args` are the pixels of `box`.
void ag_multiply_padded_bytes(const ag_convolution *c, const ag_box *box, const ag_gemm_args *args);
