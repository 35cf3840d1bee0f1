// The fields that the ag_kernels of several targets have alike, so that a new kernel is listed
// once.
#pragma once

// Needs: gemm/tiles.h, depthwise/tap_sets.h, pooling/reduce.h and pooling/slide.h.
#define FLOAT_KERNELS                                                                \
    .gemm = GEMM_KERNEL, .depthwise_panel = DEPTHWISE_PANEL, .depthwise = depthwise, \
    .reduce = reduce, .slide = slide

// Needs: a vocabulary of bytes, sums/i32.h and gemm/tiles.h.
#define BYTE_GEMM                                                          \
    .input = DOT_INPUT, .gemm = GEMM_KERNEL, .min_weight = DOT_MIN_WEIGHT, \
    .uses_small_sums = USES_SMALL_SUMS, .finish_sums = finish_sums

// Needs: depthwise/interleave.h and depthwise/tap_sets.h.
#define INTERLEAVED_DEPTHWISE \
    .depthwise_panel = DEPTHWISE_PANEL, .depthwise = depthwise, .interleave = interleave
