// What each filter's sum starts from, how large it can get, and so how it may be requantized.
#pragma once

#include "conv/filter_bank.h"

// Beyond this many terms, the 32-bit totals of a filter's weights may wrap.
enum { AG_MAX_SUMMED_TERMS = 1 << 23 };

// What is known of one filter once its weights are packed, less their zero point.
typedef struct ag_filter_totals {
    int64_t total;
    int64_t magnitude;  // the total of their absolute values
} ag_filter_totals;

// These fill the bank's `sums`, `multipliers` and risks, whose lists must be in place. The second
// is called once for each filter, in between the others.
void ag_begin_sums(ag_filter_bank *bank, const ag_quantization *quantization);
void ag_add_filter_sums(ag_filter_bank *bank, const ag_quantization *quantization, int64_t filter,
                        ag_filter_totals totals);
void ag_end_sums(ag_filter_bank *bank);
