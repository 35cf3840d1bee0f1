// Activations in float16 arithmetic: see ag_kernels.activate. Each is within 2.5e-3 of |x|.
//
// Needs: a float16 vocabulary.
#pragma once

#ifndef PROVIDES_F16_VECTORS
#error "include a float16 vocabulary first, such as simd/neon_f16.h"
#endif

#include "kernels/activation/common.h"

// In these two, the polynomial is the fourth root of the tail. Its coefficients were searched among
// those of float16, for the least error with every step rounded.
INLINE void silu(vec *x, int count, ag_activation how) {
    (void)how;
    static const splat_constant root_of_tail[] = {SPLAT(2.2173e-5f), SPLAT(-6.6566e-4f),
                                                  SPLAT(6.8932e-3f), SPLAT(-0.021652f),
                                                  SPLAT(-0.10596f),  SPLAT(0.84131f)};
    gate_by_tail(x, count, 11, root_of_tail, 6, 2);
}

INLINE void gelu(vec *x, int count, ag_activation how) {
    (void)how;
    static const splat_constant root_of_tail[] = {SPLAT(-4.5443e-4f), SPLAT(2.5482e-3f),
                                                  SPLAT(9.2697e-3f),  SPLAT(-0.055328f),
                                                  SPLAT(-0.16577f),   SPLAT(0.84082f)};
    gate_by_tail(x, count, 4.5f, root_of_tail, 6, 2);
}

static bool activate(const ag_activation *activation, char *data, int64_t count, int64_t stride,
                     int64_t width) {
    const ag_activation how = *activation;
    const activated_rows rows = rows_to_activate(data, count, stride, width, false);
    switch (how.kind) {
    case AG_LEAKY_RELU: ACTIVATE_ROWS(leaky_relu, how, rows); return true;
    case AG_HARDSWISH: ACTIVATE_ROWS(hardswish, how, rows); return true;
    case AG_SILU: ACTIVATE_ROWS(silu, how, rows); return true;
    case AG_GELU: ACTIVATE_ROWS(gelu, how, rows); return true;
    // A sigmoid's small results should keep their precision, and layers clamp in their epilogue.
    case AG_SIGMOID:
    case AG_CLIP:
    case AG_IDENTITY:
    case AG_RELU:
    case AG_RELU6: return false;
    }
    AG_UNREACHABLE();
}
