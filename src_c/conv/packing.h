// Making a filter bank: choosing its arithmetic and layout, and packing its weights.
#pragma once

#include "conv/filter_bank.h"

// Sets the `cell` of weights that are better scattered, for a layer whose padding is zeros.
void ag_choose_cell(ag_weights *weights, const ag_sliding *sliding);

// The arguments have been checked. `bias` may be NULL, and `quantization` is NULL for floats.
ag_status ag_pack_bank(ag_filter_bank *bank, const ag_weights *weights, const ag_tensor *bias,
                       const ag_quantization *quantization);
// Copies the weights back out.
void ag_unpack_bank(const ag_filter_bank *bank, const ag_weights *weights);
// Also takes a bank whose packing failed, or that is all zeros.
void ag_free_bank(ag_filter_bank *bank);
