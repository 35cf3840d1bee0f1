#include "conv/layout_choice.h"

#include <math.h>

#include "conv/bundle_weights.h"
#include "conv/direct.h"
#include "conv/scatter_weights.h"
#include "conv/winograd_choice.h"
#include "gemm/multiply.h"
#include "runtime/cpu.h"
#include "runtime/tuning.h"

// The cycles of one pixel in AG_GEMM_LAYOUT, by the cheaper of its two main methods.
static double gemm_cycles(ag_filter_bank bank) {
    const int64_t side = ag_tuned->layouts.usual_side;
    bank.pieces = 1;
    bank.joins_taps = bank.groups == 1;
    bank.run_elements = ag_run_terms(&bank);
    bank.suits_winograd = true;
    ag_schedule schedule = {.convolution = {.bank = &bank,
                                            .settings = &(ag_conv_settings){.algorithm = AG_AUTO},
                                            .out = {.size = {1, side, side, ag_all_filters(&bank)}},
                                            .stride = {1, 1},
                                            .dilation = {1, 1},
                                            .kernels = bank.kernels}};
    const double direct = ag_direct_cycles(&schedule.convolution);
    return fmin(direct, ag_estimate_winograd(&schedule)) / (double)(side * side);
}

static ag_filter_bank with_float32_kernels(const ag_filter_bank *usual) {
    ag_filter_bank bank = *usual;
    bank.kernels = ag_f32;
    return bank;
}

// ---- Few filters

// The cycles of all the phases of one cell. Along each axis, some have one more tap than the rest.
static double phase_cycles(const ag_filter_bank *usual, ag_size2d cell) {
    const ag_size2d window = usual->window;
    const int64_t rows[] = {cell.height - window.height % cell.height, window.height % cell.height};
    const int64_t columns[] = {cell.width - window.width % cell.width, window.width % cell.width};
    double cycles = 0;
    for (int i = 0; i < 2 && rows[i]; i++) {
        for (int j = 0; j < 2 && columns[j]; j++) {
            ag_filter_bank phase = *usual;
            phase.window =
                (ag_size2d){window.height / cell.height + i, window.width / cell.width + j};
            cycles += (double)(rows[i] * columns[j]) * gemm_cycles(phase);
        }
    }
    return cycles;
}

static double conversion_cycles(const ag_filter_bank *usual, ag_size2d cell) {
    const ag_layout_tuning *tuning = &ag_tuned->layouts;
    if (usual->kernels->input == AG_FLOAT32) return 0;
    return (double)usual->channels * tuning->widening_cycles +
           (double)(cell.height * cell.width * usual->filters) * tuning->narrowing_cycles;
}

bool ag_suits_scattering(const ag_filter_bank *usual, ag_size2d cell) {
    const ag_size2d window = usual->window;
    const bool leaves_gaps = cell.height > window.height || cell.width > window.width;
    const bool few_filters = usual->filters < 2 * usual->kernels->gemm.lanes;
    const bool has_window = window.height * window.width > 1;
    if (leaves_gaps || !few_filters || !has_window || usual->groups > 1) return false;
    // The inputs that reach an output are added one by one, like the terms of one part of a sum.
    const int64_t inputs =
        ag_ceil_div(window.height, cell.height) * ag_ceil_div(window.width, cell.width);
    if (inputs > AG_DEPTH_BLOCK || ag_scatter_columns(usual) > ag_tuned->scatter.max_columns) {
        return false;
    }
    ag_filter_bank bank = with_float32_kernels(usual);
    bank.cell = cell;
    const double cycles = ag_scatter_cycles(&bank) + conversion_cycles(usual, cell);
    return cycles * ag_tuned->layouts.margin < phase_cycles(usual, cell);
}

// ---- Thin groups

static double depthwise_cycles(const ag_filter_bank *bank) {
    const int64_t taps = ag_sum_terms(bank) + ag_tuned->depthwise.move_taps;
    return ag_multiply_cycles(&bank->kernels->gemm, 1, taps, ag_all_filters(bank)) +
           (double)ag_all_filters(bank) * ag_tuned->layouts.repeat_cycles;
}

bool ag_suits_bundles(const ag_filter_bank *usual, bool depthwise) {
    // With one channel and one filter, there is nothing to permute.
    if (usual->groups == 1 || usual->channels * usual->filters == 1) return false;
    const ag_filter_bank bank = with_float32_kernels(usual);
    // The kernel does not split a sum into parts.
    if (ag_bundle_groups(&bank) < 2 || ag_sum_terms(&bank) > AG_DEPTH_BLOCK) return false;
    return ag_bundle_cycles(&bank) * ag_tuned->layouts.margin <
           (depthwise ? depthwise_cycles(usual) : gemm_cycles(*usual));
}
