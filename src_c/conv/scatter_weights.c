#include "conv/scatter_weights.h"

#include <string.h>

#include "conv/bank_memory.h"
#include "gemm/multiply.h"
#include "runtime/tuning.h"

double ag_scatter_cycles(const ag_filter_bank *bank) {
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
        const int64_t delivered = bank->cell.height * ag_ceil_div(run, gemm->lanes);
        cycles += tuning->band_cycles + (double)added * tuning->add_cycles +
                  (double)delivered * tuning->output_cycles;
    }
    return cycles;
}

// ---- Packing and unpacking

// The column of a tap's first filter. The others follow it.
static int64_t column_of_tap(const ag_filter_bank *bank, int64_t y, int64_t x) {
    const int64_t place = x % bank->cell.width;
    const ag_band band = ag_band_of(bank, place >= ag_band_of(bank, 1).first_place);
    const int64_t row = x / bank->cell.width * bank->window.height + y;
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
    const int64_t taps = bank->window.height * bank->window.width;
    for (int64_t tap = 0; tap < taps; tap++) {
        // Gathering by a window is scattering by its mirror image.
        const int64_t plain_tap = weights->scatters ? tap : taps - 1 - tap;
        const int64_t column =
            column_of_tap(bank, tap / bank->window.width, tap % bank->window.width);
        for (int64_t done = 0; done < bank->filters;) {
            const ag_image packed = packed_columns(bank, column + done, bank->filters - done);
            const ag_box box = {
                .first = {plain_tap / bank->window.width, plain_tap % bank->window.width, 0, done},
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
    bank->cell = weights->cell;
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
