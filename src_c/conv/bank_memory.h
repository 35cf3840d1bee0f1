// The one allocation of a filter bank: its packed weights, its bias, and any more lists.
#pragma once

#include "conv/filter_bank.h"

// The bytes of the bias, or of another list with a 4-byte value for each filter. Kernels read lists
// by whole panels.
static inline int64_t ag_list_bytes(const ag_filter_bank *bank) {
    return (ag_all_filters(bank) + AG_MAX_PANEL) * 4;
}

// Sets `packed` to room for `weight_bytes`, and `bias` to a copy of the one given, or to zeros for
// NULL. So many `more_lists` of zeros follow the bias.
ag_status ag_allocate_bank(ag_filter_bank *bank, int64_t weight_bytes, const ag_tensor *bias,
                           int64_t more_lists);
