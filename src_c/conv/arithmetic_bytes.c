#include "conv/arithmetic_bytes.h"

#include "conv/integer_layout.h"
#include "conv/integer_multiply.h"
#include "conv/integer_range.h"
#include "conv/integer_weights.h"
#include "conv/winograd_integer_weights.h"
#include "gemm/requantizing.h"

static void complete(ag_convolution *c) {
    const ag_conv_settings *settings = c->settings;
    const ag_sum_lists *lists = ag_sums_for(c->bank, c->in.type);
    c->kernels = c->bank->kernels;
    c->reads = c->kernels->input;
    c->writes = c->out.type;
    c->padding_value = (float)ag_staged_value(c->bank, (int)settings->padding_value, c->in.type);
    c->epilogue = ag_requantizing(&settings->quantization, &settings->activation, c->out.type);
    c->epilogue.bias = (const char *)lists->bias;
    c->epilogue.multipliers = lists->multipliers;
    c->epilogue.sum_form = lists->form;
    c->epilogue.offsets = lists->offsets;
    c->epilogue.excesses = c->bank->integer.excesses;
    c->activation = (ag_activation){.kind = AG_IDENTITY};  // the epilogue's bounds are all of it
}

// Only F(4x4, 3x3) has transforms that fit 16 bits.
static bool has_tile(const ag_tiling *tiling) {
    const ag_axis_tiling *y = &tiling->y;
    const ag_axis_tiling *x = &tiling->x;
    return y->taps == 3 && x->taps == 3 && y->outputs == 4 && x->outputs == 4 &&
           y->phases * x->phases == 1;
}

const ag_arithmetic ag_byte_arithmetic = {
    .sum_type = AG_INT32,
    .is_exact = true,
    .pack = ag_pack_integers,
    .unpack = ag_unpack_integers,
    .complete = complete,
    .check_input = ag_check_integer_sums,
    .multiply = ag_multiply_integers,
    .has_tile = has_tile,
    .transform_panel = ag_transform_integer_panel,
};
