// Packing float32 and float16 weights.
#pragma once

#include "conv/filter_bank.h"

// Float16 weights or inputs are transformed for Winograd only if the largest is at least 2 to this
// power. Smaller ones would turn subnormal on the way, and lose their precision.
enum { AG_MIN_TRANSFORMED_EXPONENT = -9 };

// These two are as ag_arithmetic describes them.
ag_status ag_pack_floats(ag_filter_bank *bank, const ag_weights *weights, const ag_tensor *bias,
                         const ag_quantization *quantization, bool depthwise);
void ag_unpack_floats(const ag_filter_bank *bank, const ag_weights *weights);

// If so, padding of zeros adds nothing to a sum, and may be skipped. The first call reads all the
// weights, so a layer that never skips does not pay for that.
bool ag_has_finite_weights(ag_filter_bank *bank);
