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

// One walk over a float layout serves both to pack it and to unpack it.
typedef enum ag_packing_way { AG_TO_PACKED, AG_TO_PLAIN } ag_packing_way;

static inline void ag_copy_weights(const ag_image *packed, const ag_image *plain,
                                   ag_packing_way way) {
    ag_copy_image(way == AG_TO_PACKED ? packed : plain, way == AG_TO_PACKED ? plain : packed);
}
