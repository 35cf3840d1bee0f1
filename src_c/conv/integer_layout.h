// Where each integer weight lies once it is packed. docs/architecture.md draws the layouts.
//
// In every layout, one filter's weights are a "column" of terms. The layouts differ in which tap
// and channel each term is, and in how a column's terms are interleaved with those of its
// neighbours.
#pragma once

#include "conv/filter_bank.h"

// What the kernels see of a value of an input of `type`. They read one type of byte, and staging
// shifts the other by 128 into that type's range.
static inline int ag_staged_value(const ag_filter_bank *bank, int value, ag_type type) {
    return value - ag_min_byte(type) + ag_min_byte(bank->kernels->input);
}

static inline ag_sum_lists *ag_sums_for(ag_filter_bank *bank, ag_type input) {
    return &bank->integer.sums[input == AG_UINT8];
}

enum { AG_MAX_PIECES = 3 };  // as 255 = 127 + 127 + 1

// ---- AG_GEMM_LAYOUT

// The most terms in a window that is gathered, and in one of its runs.
enum { AG_MAX_GATHERED_TERMS = 512, AG_MAX_GATHERED_RUN = 48 };

// Centred weights are followed by a packed matrix with one column, which has a 1 for each term.
static inline char *ag_ones_of(const ag_filter_bank *bank) {
    return bank->packed + bank->groups * ag_group_bytes(bank);
}

// For each filter, the total of its weights at the taps before this one. That may be the count of
// the window's taps.
static inline uint32_t *ag_totals_before(const ag_filter_bank *bank, int64_t tap) {
    return bank->integer.tap_totals + tap * ag_all_filters(bank);
}

// The terms that the GEMM takes at once, to which each run is padded with zeros.
static inline int64_t ag_step_terms(const ag_kernels *kernels) {
    return ag_max(kernels->k_interleave, AG_ELEMENT_TERMS);
}

// ---- AG_TAP_LIST_LAYOUT: [piece][tap][filter]

// The bytes from one tap to the next.
static inline int64_t ag_tap_row_bytes(const ag_filter_bank *bank) {
    return ag_round_up(ag_all_filters(bank), AG_TAP_CHANNELS);
}

// ---- AG_INTERLEAVED_LAYOUT: [panel][shift][quad][piece][window column][filter][row of the quad]
//
// An element of the input is one channel of a "quad" of four rows, so that one dot product takes
// four taps. A 3-row window fits a quad at two "shifts", rows 0 to 2 or 1 to 3, and so one quad
// serves two rows of outputs. The weights are stored for each shift, with zeros in the rows that it
// leaves out.

static inline int64_t ag_window_quads(const ag_filter_bank *bank) {
    return ag_ceil_div(bank->window.height, AG_ELEMENT_TERMS);
}

static inline int64_t ag_window_shifts(const ag_filter_bank *bank) {
    return AG_ELEMENT_TERMS * ag_window_quads(bank) - bank->window.height + 1;
}

// The elements that one filter has.
static inline int64_t ag_interleaved_elements(const ag_filter_bank *bank) {
    return ag_window_shifts(bank) * ag_window_quads(bank) * bank->pieces * bank->window.width;
}

// ---- Any layout

typedef struct ag_column {
    int8_t *first;        // term 0 of piece 0
    int k_interleave;     // so many of its consecutive terms are adjacent: 1, 2, 4 or 8
    int64_t row_bytes;    // of the packed matrix: a row has one element of each column, or one term
    int64_t piece_bytes;  // from one piece of a term to the next
    int excess;           // what each term lacks: see ag_integer_lists
} ag_column;

// The column of a filter, counting through all groups.
ag_column ag_column_of(const ag_filter_bank *bank, int64_t filter);
// The column at ag_ones_of.
ag_column ag_column_of_ones(const ag_filter_bank *bank);

// The term that is channel 0 of tap (y, x). The other channels follow it. `shift` is 0 except in
// AG_INTERLEAVED_LAYOUT.
int64_t ag_term_of_tap(const ag_filter_bank *bank, int64_t shift, int64_t y, int64_t x);

// The first piece of a term.
static inline int8_t *ag_term_address(const ag_column *column, int64_t term) {
    const int64_t element = term >> 2;
    switch (column->k_interleave) {
    case 1: return column->first + term * column->row_bytes;
    // A vector has the first two terms of four columns, and then their last two.
    case 2: return column->first + element * column->row_bytes + (term & 2) * 4 + (term & 1);
    case 4: return column->first + element * column->row_bytes + (term & 3);
    // Two rows together have eight terms of each column.
    case 8: return column->first + (element & -2) * column->row_bytes + (term & 7);
    }
    AG_UNREACHABLE();
}

// A weight less its zero point.
static inline int ag_read_term(const ag_filter_bank *bank, const ag_column *column, int64_t term) {
    const int8_t *first = ag_term_address(column, term);
    int value = column->excess;
    for (int64_t piece = 0; piece < bank->pieces; piece++)
        value += first[piece * column->piece_bytes];
    return value;
}
