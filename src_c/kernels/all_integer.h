// Every integer kernel, for the vocabulary of bytes that was included before this header.
#pragma once

#include "kernels/integer_sums.h"

// These are written against the arithmetic above.
#include "kernels/depthwise.h"
#include "kernels/gemm.h"

#define ALL_INTEGER_KERNELS                                                              \
    .input = BYTE_INPUT, .gemm_order = GEMM_ORDER, .gemm = gemm, .depthwise = depthwise, \
    .interleave = interleave
