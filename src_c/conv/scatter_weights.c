#include "conv/scatter_weights.h"

#include <string.h>

#include "conv/bank_memory.h"
#include "gemm/multiply.h"
#include "runtime/tuning.h"

// ---- The choice

double ag_scatter_cycles(const ag_filter_bank *bank, ag_size2d stride) {
    const ag_scatter_tuning *tuning = &ag_tuned->scatter;
    const ag_gemm_kernel *gemm = &bank->kernels->gemm;
    double cycles = ag_multiply_cycles(gemm, 1, bank->channels, ag_scatter_columns(bank));
    for (int index = 0; index < AG_BANDS; index++) {
        const ag_band band = ag_band_of(bank, index);
        const int64_t run = band.places * bank->filters;
        if (!run) continue;
        // A vector of sums is loaded, takes a product from each cell, and is stored.
        const int64_t added =
            ag_ceil_div(bank->window.height * run, gemm->lanes) * (band.cells + 2);
        const int64_t delivered = stride.height * ag_ceil_div(run, gemm->lanes);
        cycles += tuning->band_cycles + (double)added * tuning->add_cycles +
                  (double)delivered * tuning->output_cycles;
    }
    return cycles;
}

bool ag_suits_scattering(const ag_filter_bank *bank, const ag_sliding *sliding,
                         const ag_gemm_kernel *phased) {
    const ag_size2d window = bank->window;
    const ag_size2d stride = sliding->stride;
    const bool leaves_gaps = stride.height > window.height || stride.width > window.width ||
                             sliding->dilation.height > 1 || sliding->dilation.width > 1;
    if (leaves_gaps || bank->groups > 1) return false;
    // The inputs that reach an output are added one by one, like the terms of one part of a sum.
    const int64_t inputs =
        ag_ceil_div(window.height, stride.height) * ag_ceil_div(window.width, stride.width);
    if (inputs > AG_DEPTH_BLOCK || ag_scatter_columns(bank) > ag_tuned->scatter.max_columns) {
        return false;
    }
    const int64_t phases = stride.height * stride.width;
    const double by_phases =
        ag_multiply_cycles(phased, (double)phases, ag_sum_terms(bank) / phases, bank->filters);
    return ag_scatter_cycles(bank, stride) * ag_tuned->scatter.margin < by_phases;
}

// ---- Packing and unpacking

// The column of a tap's first filter. The others follow it.
static int64_t column_of_tap(const ag_filter_bank *bank, int64_t y, int64_t x) {
    const int64_t place = x % bank->cell_width;
    const ag_band band = ag_band_of(bank, place >= ag_band_of(bank, 1).first_place);
    const int64_t row = x / bank->cell_width * bank->window.height + y;
    return band.first_column + (row * band.places + place - band.first_place) * bank->filters;
}

// The packed columns from `first` on, up to `count` of them but all in one panel.
static ag_image packed_columns(const ag_filter_bank *bank, int64_t first, int64_t count) {
    const ag_gemm_kernel *gemm = &bank->kernels->gemm;
    const int64_t start = first - first % gemm->panel;
    const int64_t width = ag_min(gemm->panel, ag_scatter_columns(bank) - start);
    return ag_matrix(bank->packed + (start * bank->channels + first - start) * 4, AG_FLOAT32,
                     bank->channels, ag_packed_row_bytes(gemm, width),
                     ag_min(count, start + width - first), 4);
}

static void copy_weights(const ag_filter_bank *bank, const ag_weights *weights,
                         ag_packing_way way) {
    for (int64_t tap = 0; tap < bank->window.height * bank->window.width; tap++) {
        const int64_t y = tap / bank->window.width;
        const int64_t x = tap % bank->window.width;
        for (int64_t done = 0; done < bank->filters;) {
            const ag_image packed =
                packed_columns(bank, column_of_tap(bank, y, x) + done, bank->filters - done);
            const ag_box box = {.first = {y, x, 0, done},
                                .size = {1, 1, bank->channels, packed.size[AG_C]}};
            const ag_image plain = ag_crop(&weights->group, &box);
            ag_copy_weights(&packed, &plain, way);
            done += packed.size[AG_C];
        }
    }
}

ag_status ag_pack_for_scattering(ag_filter_bank *bank, const ag_weights *weights,
                                 const ag_tensor *bias) {
    AG_ASSERT(bank->groups == 1 && bank->kernels->input == AG_FLOAT32);
    bank->layout = AG_SCATTER_LAYOUT;
    const int64_t bytes =
        bank->channels * ag_packed_row_bytes(&bank->kernels->gemm, ag_scatter_columns(bank));
    AG_TRY(ag_allocate_bank(bank, bytes, bias, 0));
    memset(bank->packed, 0, (size_t)bytes);
    copy_weights(bank, weights, AG_TO_PACKED);
    return AG_OK;
}

void ag_unpack_from_scattering(const ag_filter_bank *bank, const ag_weights *weights) {
    copy_weights(bank, weights, AG_TO_PLAIN);
}
