// Weights in AG_BUNDLE_LAYOUT.
//
// A "bundle" is as many thin groups as fit one vector, with both their channels and their filters.
// It has a vector of weights for each tap and channel, in which the spare lanes are zeros.
#pragma once

#include "conv/filter_bank.h"

// The groups in a whole bundle.
static inline int64_t ag_bundle_groups(const ag_filter_bank *bank) {
    return bank->kernels->gemm.lanes / ag_max(bank->channels, bank->filters);
}

static inline int64_t ag_bundle_count(const ag_filter_bank *bank) {
    return ag_ceil_div(bank->groups, ag_bundle_groups(bank));
}

static inline int64_t ag_bundle_bytes(const ag_filter_bank *bank) {
    return ag_sum_terms(bank) * bank->kernels->gemm.lanes * 4;
}

// The cycles of one pixel of the output.
double ag_bundle_cycles(const ag_filter_bank *bank);

// As `pack` and `unpack` in ag_arithmetic.
ag_status ag_pack_bundles(ag_filter_bank *bank, const ag_weights *weights, const ag_tensor *bias);
void ag_unpack_bundles(const ag_filter_bank *bank, const ag_weights *weights);
