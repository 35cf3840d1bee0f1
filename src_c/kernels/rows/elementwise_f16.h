// Arithmetic on rows of float16, element by element: see ag_kernels.elementwise.
//
// Needs: a float16 vocabulary.
#pragma once

#ifndef PROVIDES_F16_VECTORS
#error "include a float16 vocabulary first, such as simd/neon_f16.h"
#endif

#include "kernels/rows/map.h"

INLINE vec apply_elementwise(ag_elementwise function, const vec x[AG_MAX_ROW_INPUTS]) {
    if (function == AG_ELEMENTWISE_ADD) return x[0] + x[1];
    return function == AG_ELEMENTWISE_SUBTRACT ? x[0] - x[1] : x[0] * x[1];
}

static void elementwise(ag_elementwise function, const ag_rows *rows) {
    AG_ASSERT(ag_rounds_once_in_f16(function));
    if (function == AG_ELEMENTWISE_ADD) {
        map_rows(rows, AG_ELEMENTWISE_ADD, 2);
    } else if (function == AG_ELEMENTWISE_SUBTRACT) {
        map_rows(rows, AG_ELEMENTWISE_SUBTRACT, 2);
    } else {
        map_rows(rows, AG_ELEMENTWISE_MULTIPLY, 2);
    }
}
