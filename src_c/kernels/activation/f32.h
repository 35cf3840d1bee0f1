// Activations in float32, as a pass of their own over results that are still in cache.
//
// To add one, write a function as activation/common.h describes, and give it a case in
// activate_any.
//
// Needs: a float32 vocabulary.
#pragma once

#include "kernels/activation/common.h"
#include "kernels/activation/silu.h"
#include "kernels/f32_vectors.h"
#include "kernels/math/exp.h"

// 1 / (1 + e^-x)
INLINE void sigmoid(vec *x, int count, ag_activation how) {
    (void)how;
    static const splat_constant one = SPLAT(1);
    vec power[BATCH];
    vec factor[BATCH];
    exp_negative(power, factor, x, count);
    add_products(x, &one, factor, power, count);
    EACH (v, count) x[v] = vec_reciprocal(x[v]);
}

// The polynomial is the 16th root of erfc(t / sqrt 2) / 2. The result is within 2e-7.
INLINE void gelu(vec *x, int count, ag_activation how) {
    (void)how;
    static const splat_constant root_of_tail[] = {
        SPLAT(6.485253e-7f),   SPLAT(-8.498534e-6f),  SPLAT(-2.8687557e-6f), SPLAT(5.870322e-4f),
        SPLAT(-1.2608935e-3f), SPLAT(-1.7855471e-2f), SPLAT(-4.7754005e-2f), SPLAT(0.9576033f)};
    gate_by_tail(x, count, 7, root_of_tail, 8, 4);
}

INLINE void activate_any(ag_activation how, activated_rows rows) {
    switch (how.kind) {
    case AG_CLIP: ACTIVATE_ROWS(clip, how, rows); return;
    case AG_LEAKY_RELU: ACTIVATE_ROWS(leaky_relu, how, rows); return;
    case AG_HARDSWISH: ACTIVATE_ROWS(hardswish, how, rows); return;
    case AG_SILU: silu_rows(how, rows); return;
    case AG_SIGMOID: ACTIVATE_ROWS(sigmoid, how, rows); return;
    case AG_GELU: ACTIVATE_ROWS(gelu, how, rows); return;
    // Drivers skip the identity, and ag_resolve_activation restates the other two as AG_CLIP.
    case AG_IDENTITY:
    case AG_RELU:
    case AG_RELU6: break;
    }
    AG_UNREACHABLE();
}

static void activate(const ag_activation *activation, char *rows, int64_t count, int64_t stride,
                     int64_t width) {
    activate_any(*activation, rows_to_activate(rows, count, stride, width, false));
}

static void activate_halves(const ag_activation *activation, char *rows, int64_t count,
                            int64_t stride, int64_t width) {
    activate_any(*activation, rows_to_activate(rows, count, stride, width, true));
}
