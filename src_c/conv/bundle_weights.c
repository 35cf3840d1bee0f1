#include "conv/bundle_weights.h"

#include <string.h>

#include "conv/bank_memory.h"
#include "gemm/multiply.h"
#include "runtime/tuning.h"

// ---- The choice

double ag_bundle_cycles(const ag_filter_bank *bank) {
    const double terms = (double)ag_sum_terms(bank) * ag_tuned->bundles.term_factor;
    return (double)ag_bundle_count(bank) * (terms + ag_tuned->gemm.end_terms) /
           ag_tuned->gemm.vectors_per_cycle;
}

static double depthwise_cycles(const ag_filter_bank *bank, const ag_gemm_kernel *gemm) {
    const int64_t taps = ag_sum_terms(bank) + ag_tuned->depthwise.move_taps;
    return ag_multiply_cycles(gemm, 1, taps, ag_all_filters(bank)) +
           (double)ag_all_filters(bank) * ag_tuned->bundles.repeat_cycles;
}

static double gemm_cycles(const ag_filter_bank *bank, const ag_gemm_kernel *gemm) {
    const int64_t depth = ag_sum_terms(bank) + ag_window_runs(bank);
    return ag_multiply_cycles(gemm, (double)bank->groups, depth, bank->filters);
}

bool ag_suits_bundles(const ag_filter_bank *bank, const ag_gemm_kernel *other, bool depthwise) {
    // With one channel and one filter, there is nothing to permute.
    const bool is_thin =
        bank->groups > 1 && bank->channels * bank->filters > 1 && ag_bundle_groups(bank) > 1;
    // The kernel does not split a sum into parts.
    if (!is_thin || ag_sum_terms(bank) > AG_DEPTH_BLOCK) return false;
    return ag_bundle_cycles(bank) <
           (depthwise ? depthwise_cycles(bank, other) : gemm_cycles(bank, other));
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
