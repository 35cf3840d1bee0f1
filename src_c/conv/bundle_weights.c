#include "conv/bundle_weights.h"

#include <string.h>

#include "conv/bank_memory.h"
#include "runtime/tuning.h"

double ag_bundle_cycles(const ag_filter_bank *bank) {
    const ag_bundle_tuning *tuning = &ag_tuned->bundles;
    const double taps = (double)(bank->window.height * bank->window.width);
    const double terms = taps * (tuning->load_terms + (double)bank->channels * tuning->term_factor);
    return (double)ag_bundle_count(bank) * (terms + ag_tuned->gemm.end_terms) /
           ag_tuned->gemm.vectors_per_cycle;
}

// ---- Packing and unpacking

static void copy_weights(const ag_filter_bank *bank, const ag_weights *weights,
                         ag_packing_way way) {
    const int64_t size[] = {bank->window.height, bank->window.width, bank->channels,
                            bank->kernels->gemm.lanes};
    for (int64_t group = 0; group < bank->groups; group++) {
        char *bundle = bank->packed + group / ag_bundle_groups(bank) * ag_bundle_bytes(bank);
        ag_image packed = ag_dense_image(bundle, AG_FLOAT32, size);
        ag_narrow(&packed, AG_C, group % ag_bundle_groups(bank) * bank->filters, bank->filters, 1);
        ag_image plain = weights->group;
        plain.data += group * weights->group_stride;
        ag_copy_weights(&packed, &plain, way);
    }
}

ag_status ag_pack_bundles(ag_filter_bank *bank, const ag_weights *weights, const ag_tensor *bias) {
    AG_ASSERT(bank->kernels->input == AG_FLOAT32);
    bank->layout = AG_BUNDLE_LAYOUT;
    bank->run_elements = bank->channels;
    bank->pieces = 1;
    const int64_t bytes = ag_bundle_count(bank) * ag_bundle_bytes(bank);
    AG_TRY(ag_allocate_bank(bank, bytes, bias, 0));
    memset(bank->packed, 0, (size_t)bytes);
    copy_weights(bank, weights, AG_TO_PACKED);
    return AG_OK;
}

void ag_unpack_bundles(const ag_filter_bank *bank, const ag_weights *weights) {
    copy_weights(bank, weights, AG_TO_PLAIN);
}
