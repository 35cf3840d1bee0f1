#include "conv/integer_layout.h"

// Column `index` of a panel, in which each piece takes `piece_rows` rows.
static ag_column column_in(char *panel, int64_t index, int k_interleave, int64_t row_bytes,
                           int64_t piece_rows) {
    const int64_t offset =
        k_interleave == 2 ? index / 4 * 16 + index % 4 * 2 : index * k_interleave;
    return (ag_column){.first = (int8_t *)panel + offset,
                       .k_interleave = k_interleave,
                       .row_bytes = row_bytes,
                       .piece_bytes = piece_rows * row_bytes};
}

ag_column ag_column_of(const ag_filter_bank *bank, int64_t filter) {
    const ag_kernels *kernels = bank->kernels;
    switch (bank->layout) {
    case AG_TAP_LIST_LAYOUT:
        return column_in(bank->packed, filter, 1, ag_tap_row_bytes(bank), ag_sum_terms(bank));
    case AG_INTERLEAVED_LAYOUT: {
        const int64_t index = filter % kernels->depthwise_panel;
        char *panel = bank->packed + (filter - index) * ag_interleaved_elements(bank) * 4;
        return column_in(panel, index, 4, kernels->depthwise_panel * 4, bank->window.width);
    }
    case AG_GEMM_LAYOUT: {
        const int64_t within_group = filter % bank->filters;
        const int64_t index = within_group % kernels->gemm.panel;
        const int64_t first = within_group - index;
        const int64_t columns = ag_min(kernels->gemm.panel, bank->filters - first);
        ag_column column = column_in(
            ag_panels_from(bank, filter / bank->filters, first), index, kernels->k_interleave,
            ag_packed_row_bytes(&kernels->gemm, columns), ag_packed_depth(bank) / bank->pieces);
        column.excess = bank->integer.excesses ? bank->integer.excesses[filter] : 0;
        return column;
    }
    case AG_DEPTHWISE_LAYOUT:
    case AG_SCATTER_LAYOUT:
    case AG_BUNDLE_LAYOUT: break;  // which are for floats
    }
    AG_UNREACHABLE();
}

ag_column ag_column_of_ones(const ag_filter_bank *bank) {
    const ag_kernels *kernels = bank->kernels;
    return column_in(ag_ones_of(bank), 0, kernels->k_interleave,
                     ag_packed_row_bytes(&kernels->gemm, 1), 0);
}

int64_t ag_term_of_tap(const ag_filter_bank *bank, int64_t shift, int64_t y, int64_t x) {
    const int64_t width = bank->window.width;
    switch (bank->layout) {
    case AG_TAP_LIST_LAYOUT: return y * width + x;
    case AG_INTERLEAVED_LAYOUT: {
        const int64_t row = shift + y;
        const int64_t quad = shift * ag_window_quads(bank) + row / AG_ELEMENT_TERMS;
        return (quad * bank->pieces * width + x) * AG_ELEMENT_TERMS + row % AG_ELEMENT_TERMS;
    }
    case AG_GEMM_LAYOUT: {
        if (bank->gathered_elements) return (y * width + x) * bank->channels;
        const int64_t run = bank->run_elements * AG_ELEMENT_TERMS;  // with its padding of zeros
        return bank->joins_taps ? y * run + x * bank->channels : (y * width + x) * run;
    }
    case AG_DEPTHWISE_LAYOUT:
    case AG_SCATTER_LAYOUT:
    case AG_BUNDLE_LAYOUT: break;
    }
    AG_UNREACHABLE();
}
