// Packing int8 and uint8 weights. Both functions are as ag_arithmetic describes them.
#pragma once

#include "conv/filter_bank.h"

ag_status ag_pack_integers(ag_filter_bank *bank, const ag_weights *weights, const ag_tensor *bias,
                           const ag_quantization *quantization, bool depthwise);
void ag_unpack_integers(const ag_filter_bank *bank, const ag_weights *weights);
