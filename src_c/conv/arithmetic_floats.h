// Float32, which also serves float16 tensors by converting them, and ARMv8.2's own float16.
#pragma once

#include "conv/arithmetic.h"

extern const ag_arithmetic ag_float32_arithmetic;
extern const ag_arithmetic ag_float16_arithmetic;
