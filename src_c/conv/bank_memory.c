#include "conv/bank_memory.h"

#include <string.h>

#include "conv/arithmetic.h"
#include "runtime/loans.h"
#include "runtime/memory.h"
#include "runtime/slab.h"

ag_status ag_allocate_bank(ag_filter_bank *bank, int64_t weight_bytes, const ag_tensor *bias,
                           int64_t more_lists) {
    const int64_t list_bytes = (1 + more_lists) * ag_list_bytes(bank);
    int64_t total = 0;
    ag_reserve(&total, weight_bytes);
    const int64_t lists_at = ag_reserve(&total, list_bytes);
    void *memory = ag_take_from_slab(total);
    bank->is_in_slab = memory;
    if (!memory) AG_TRY(ag_allocate_for_layer(total, &memory));
    bank->packed = memory;
    bank->packed_bytes = weight_bytes;
    bank->bias = memset(bank->packed + lists_at, 0, (size_t)list_bytes);
    if (bias) {
        const ag_image given = ag_last_axes(bias, 0);
        const ag_image kept = ag_bias_image(bank);
        ag_copy_image(&kept, &given);
    }
    return AG_OK;
}
