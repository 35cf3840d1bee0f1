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
}

// Takes one pixel at a time, and only its taps that are on the image. The first and the last call
// of the kernel have no terms: one stores the bias and the residual, and the other clamps.
static void multiply_skipping_padding(const ag_convolution *c, const ag_box *box,
                                      const ag_gemm_args *args) {
    AG_ASSERT(!c->bank->joins_taps);
    const ag_gemm_kernel *gemm = &c->kernels->gemm;
    const ag_span down = ag_box_span(c, AG_H, box);
    const ag_span across = ag_box_span(c, AG_W, box);
    for (int64_t pixel = 0; pixel < args->rows; pixel++) {
        const int64_t row = pixel / across.count % down.count;
        const ag_range rows = ag_taps_within(&down, row, c->in.size[AG_H]);
        const ag_range columns = ag_taps_within(&across, pixel % across.count, c->in.size[AG_W]);
        ag_gemm_args one = *args;
        one.a_rows += pixel;
        one.c_rows += pixel;
        one.rows = 1;
        one.runs = 1;
        one.depth = 0;
        one.epilogue.low = -INFINITY;
        one.epilogue.high = INFINITY;
        gemm->run(&one);

        one.epilogue.bias = NULL;
        one.epilogue.addend = args->c;
        one.depth = args->depth;
        for (int64_t y = rows.first; y < rows.end; y++) {
            for (int64_t x = columns.first; x < columns.end; x++) {
                const int64_t tap = y * across.taps + x;
                one.a_runs = args->a_runs + tap;
                one.b_first = tap * args->depth;
                ag_multiply(gemm, &one);
            }
        }

        one.depth = 0;
        one.epilogue.low = args->epilogue.low;
        one.epilogue.high = args->epilogue.high;
        gemm->run(&one);
    }
}

static void multiply(const ag_convolution *c, const ag_box *box, const ag_gemm_args *args) {
    if (c->bank->must_skip_padding) {
        multiply_skipping_padding(c, box, args);
    } else {
        ag_multiply(&c->kernels->gemm, args);
    }
}

static bool has_float32_tile(const ag_tiling *tiling) {
    return ag_winograd_exists(tiling->y.points, tiling->y.outputs) &&
           ag_winograd_exists(tiling->x.points, tiling->x.outputs);
}

static bool has_float16_tile(const ag_tiling *tiling) {
    return has_float32_tile(tiling) &&
           ag_max(tiling->y.outputs, tiling->x.outputs) <= AG_MAX_HALF_OUTPUTS;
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
