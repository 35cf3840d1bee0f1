// Every kernel, for the vector vocabulary that was included before this header.
#pragma once

#include "kernels/float_sums.h"

// The GEMM and depthwise tiles are written against the arithmetic above.
#include "kernels/activation.h"
#include "kernels/blend.h"
#include "kernels/convert.h"
#include "kernels/copy.h"
#include "kernels/depthwise.h"
#include "kernels/dot.h"
#include "kernels/energy.h"
#include "kernels/gemm.h"
#include "kernels/reduce.h"
#include "kernels/reduce_bytes.h"
#include "kernels/rows.h"
#include "kernels/slide.h"
#include "kernels/winograd.h"

#define ALL_KERNELS                                                                               \
    .type = AG_FLOAT32, .word = 4, .term = 4, .most_points = MOST_POINTS,                         \
    .depth_block = AG_DEPTH_BLOCK, .lanes = LANES, .panel = PANEL,                                \
    .depthwise_panel = DEPTHWISE_PANEL, .gemm = gemm, .dot = dot, .sweep = sweep,                 \
    .depthwise = depthwise, .winograd_input = winograd_input, .winograd_output = winograd_output, \
    .energies = energies, .energy_extremes = energy_extremes, .reduce = reduce,                   \
    .reduce_bytes = reduce_bytes, .slide = slide, .activate = activate,                           \
    .activate_halves = activate_halves, .combine = combine, .convert = convert,                   \
    .copy_rows = copy_rows, .transpose = transpose, .compute_rows = compute_rows, .blend = blend
