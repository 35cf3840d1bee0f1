// The rules of quantized arithmetic.
#pragma once

#include "tensor/tensor.h"

// The type of a product whose input has type `input`. `quantization` may be NULL.
static inline ag_type ag_result_type(ag_type input, const ag_quantization *quantization) {
    return ag_is_float(input) || (quantization && quantization->requantizes) ? input : AG_INT32;
}

ag_status ag_check_scale(const char *name, float scale);
// Checks that a byte of this type can hold it. That of int32 must be 0.
ag_status ag_check_zero_point(const char *name, int32_t value, ag_type type);

// Checks that `given`, which may be NULL, suits a layer with a resolved `activation`.
ag_status ag_resolve_quantization(const ag_quantization *given, ag_type weight, int64_t filters,
                                  const ag_activation *activation, ag_quantization *resolved);
// Checks that the zero points of the input and the output fit the input's type.
ag_status ag_check_zero_points(const ag_quantization *quantization, ag_type input);
