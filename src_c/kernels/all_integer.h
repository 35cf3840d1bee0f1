// Every integer kernel, for the vocabulary of bytes that was included before this header.
#pragma once

#include "kernels/integer_sums.h"

// These are written against the arithmetic above.
#include "kernels/gemm.h"

#ifdef HAS_WIDENING_ONLY
#include "kernels/depthwise_widening.h"
#define DEPTHWISE_KERNELS .depthwise_taps = depthwise_taps
#else
#include "kernels/depthwise.h"
#include "kernels/interleave.h"
#define DEPTHWISE_KERNELS .depthwise = depthwise, .interleave = interleave
#endif

#define ALL_INTEGER_KERNELS                                                            \
    .input = BYTE_INPUT, .gemm_order = GEMM_ORDER, .uses_small_sums = USES_SMALL_SUMS, \
    .gemm = gemm, DEPTHWISE_KERNELS
