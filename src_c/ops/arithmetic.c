#include "ops/arithmetic.h"

#include <math.h>

#include "conv/integer_filter.h"
#include "ops/quantization.h"
#include "runtime/cpu.h"

// A bound that rounds to infinity would count as an overflow when a kernel converts it.
static float within_halves(float bound) {
    return fabsf(bound) < 65520 ? bound : copysignf(INFINITY, bound);
}

// A clamp joins the bias in the kernel's registers; any other activation is a pass of its own.
static void use_floats(const ag_layer *layer, ag_convolution *c) {
    ag_activation activation = layer->options.activation;
    bool clamps = activation.kind == AG_CLIP;
    c->reads = c->writes = c->kernels->type, c->padding_value = layer->padding_value;
    c->epilogue = (ag_epilogue){c->filter->bias, .low = clamps ? activation.low : -INFINITY,
                                .high = clamps ? activation.high : INFINITY};
    if (!clamps) c->activation = activation;
    if (c->writes == AG_FLOAT16) {
        c->epilogue.low = within_halves(c->epilogue.low);
        c->epilogue.high = within_halves(c->epilogue.high);
    }
}

static void use_integers(const ag_layer *layer, ag_convolution *c) {
    const ag_integer_filter *integer = &c->filter->integer;
    c->reads = ag_cpu_bytes->input, c->writes = c->out.type;
    c->padding_value = (float)ag_staged_value((int)layer->padding_value, c->in.type);
    c->epilogue = ag_requantizing(&layer->quantization, &layer->options.activation, c->out.type);
    c->epilogue.bias = (const char *)integer->biases[c->in.type == AG_UINT8];
    c->epilogue.multipliers = integer->multipliers, c->epilogue.small_sums = integer->small_sums;
}

void ag_choose_arithmetic(const ag_layer *layer, ag_convolution *c) {
    c->kernels = c->filter->kernels;
    c->filter->integer.pieces ? use_integers(layer, c) : use_floats(layer, c);
}
