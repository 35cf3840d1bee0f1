#include "conv/arithmetic_floats.h"

#include <math.h>

#include "conv/float_weights.h"
#include "conv/winograd_float_weights.h"
#include "gemm/multiply.h"

// A clip joins the bias in the kernel's registers. Any other activation is a pass of its own.
static void complete_float32(ag_convolution *c) {
    const ag_activation activation = c->settings->activation;
    const bool clips = activation.kind == AG_CLIP;
    c->kernels = c->bank->kernels;
    c->reads = c->kernels->input;
    c->writes = c->kernels->input;
    c->padding_value = c->settings->padding_value;
    c->epilogue = (ag_epilogue){.bias = c->bank->bias,
                                .low = clips ? activation.low : -INFINITY,
                                .high = clips ? activation.high : INFINITY};
    c->activation = clips ? (ag_activation){.kind = AG_IDENTITY} : activation;
}

// A bound that rounds to infinity would raise the overflow flag when a kernel converts it.
static float float16_bound(float bound) {
    const float rounds_to_infinity = 65520;
    return fabsf(bound) < rounds_to_infinity ? bound : copysignf(INFINITY, bound);
}

static void complete_float16(ag_convolution *c) {
    complete_float32(c);
    c->epilogue.low = float16_bound(c->epilogue.low);
    c->epilogue.high = float16_bound(c->epilogue.high);
    if (c->out.type != AG_FLOAT32) return;
    // Only a model's dense layer asks for this, to halve the weights that it streams.
    AG_ASSERT(c->bank->layout == AG_GEMM_LAYOUT && !c->bank->suits_winograd);
    c->kernels = c->kernels->wider;
    c->writes = AG_FLOAT32;
    c->epilogue = (ag_epilogue){.bias = c->bank->bias,
                                .low = -INFINITY,
                                .high = INFINITY,
                                .activation = &c->settings->activation,
                                .stores_float32 = true};
}

static void multiply(const ag_convolution *c, const ag_box *box, const ag_gemm_args *args) {
    (void)box;
    ag_multiply(&c->kernels->gemm, args);
}

static bool has_float32_tile(const ag_tiling *tiling) {
    return ag_winograd_exists(tiling->y.points, tiling->y.outputs) &&
           ag_winograd_exists(tiling->x.points, tiling->x.outputs);
}

// The two axes' errors multiply. So if one has the most points, the other must have fewer, and
// fewer outputs.
static bool has_float16_tile(const ag_tiling *tiling) {
    const ag_axis_tiling *y = &tiling->y;
    const ag_axis_tiling *x = &tiling->x;
    const bool is_wide = x->points == AG_MAX_HALF_POINTS;
    return has_float32_tile(tiling) && y->points < AG_MAX_HALF_POINTS &&
           x->outputs <= AG_MAX_HALF_OUTPUTS && y->outputs + is_wide <= AG_MAX_HALF_OUTPUTS;
}

const ag_arithmetic ag_float32_arithmetic = {
    .sum_type = AG_FLOAT32,
    .pack = ag_pack_floats,
    .unpack = ag_unpack_floats,
    .complete = complete_float32,
    .multiply = multiply,
    .has_tile = has_float32_tile,
    .transform_panel = ag_transform_float_panel,
};

const ag_arithmetic ag_float16_arithmetic = {
    .sum_type = AG_FLOAT16,
    .pack = ag_pack_floats,
    .unpack = ag_unpack_floats,
    .complete = complete_float16,
    .multiply = multiply,
    .has_tile = has_float16_tile,
    .transform_panel = ag_transform_float_panel,
};
