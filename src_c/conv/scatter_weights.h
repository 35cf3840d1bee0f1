// Weights in AG_SCATTER_LAYOUT. docs/architecture.md draws it.
//
// A "cell" is the outputs of a row from where one input pixel's window starts to where the next
// one's does, so it is as wide as a transposed layer's stride. A window covers some whole cells,
// and perhaps the start of one more. The places of a cell thus fall in two "bands": the first few,
// which one more input reaches, and the rest.
//
// The matrix has a row for each channel. Its columns are [band][cell][window row][place][filter].
#pragma once

#include "conv/filter_bank.h"

enum { AG_BANDS = 2 };

typedef struct ag_band {
    int64_t first_place;
    int64_t places;  // may be 0
    int64_t cells;   // in which a window has these places
    int64_t first_column;
} ag_band;

static inline ag_band ag_band_of(const ag_filter_bank *bank, int index) {
    const int64_t whole = bank->window.width / bank->cell.width;
    const int64_t rest = bank->window.width % bank->cell.width;
    if (index == 0) return (ag_band){.places = rest, .cells = whole + 1};
    return (ag_band){.first_place = rest,
                     .places = bank->cell.width - rest,
                     .cells = whole,
                     .first_column = (whole + 1) * bank->window.height * rest * bank->filters};
}

static inline int64_t ag_scatter_columns(const ag_filter_bank *bank) {
    return bank->window.height * bank->window.width * bank->filters;
}

// The cycles that scattering one input pixel takes, with the outputs that it adds.
double ag_scatter_cycles(const ag_filter_bank *bank);

// As `pack` and `unpack` in ag_arithmetic.
ag_status ag_pack_for_scattering(ag_filter_bank *bank, const ag_weights *weights,
                                 const ag_tensor *bias);
void ag_unpack_from_scattering(const ag_filter_bank *bank, const ag_weights *weights);
