// Every kernel of ag_vector_kernels.
//
// Needs: a float32 vocabulary.
#pragma once

#include "kernels/activation/f32.h"
#include "kernels/blend.h"
#include "kernels/convert.h"
#include "kernels/copy.h"
#include "kernels/dot.h"
#include "kernels/grid_taps.h"
#include "kernels/pooling/reduce_bytes.h"
#include "kernels/rows/byte_sum.h"
#include "kernels/rows/byte_table.h"
#include "kernels/rows/columnwise.h"
#include "kernels/rows/elementwise.h"
#include "kernels/rows/integers.h"
#include "kernels/rows/rowwise.h"
#include "kernels/sweep.h"
#include "kernels/winograd/loudness.h"

// The table of them.
#define VECTOR_KERNELS                      \
    {                                       \
        .lanes = LANES,                     \
        .dot = dot,                         \
        .sweep = sweep,                     \
        .energies = energies,               \
        .energy_extremes = energy_extremes, \
        .reduce_bytes = reduce_bytes,       \
        .activate = activate,               \
        .activate_halves = activate_halves, \
        .convert = convert,                 \
        .copy_rows = copy_rows,             \
        .transpose = transpose,             \
        .elementwise = elementwise,         \
        .rowwise = rowwise,                 \
        .columnwise = columnwise,           \
        .integerwise = integerwise,         \
        .look_up = look_up,                 \
        .cast = cast,                       \
        .truncate_floats = truncate_floats, \
        .add_bytes = add_bytes,             \
        .blend_pixels = blend_pixels,       \
        .blend_elements = blend_elements,   \
        .find_taps = find_taps,             \
    }
