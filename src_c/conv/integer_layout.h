// Where each integer weight lies once it is packed.
#pragma once

#include "conv/integer_filter.h"
#include "conv/multiply.h"

// Where one column's terms are in a packed panel: `order` together, then on to the next such set.
typedef struct ag_column {
    int8_t *first;
    int64_t row_bytes, piece_bytes;
    ag_byte_order order;
} ag_column;

static inline ag_column ag_column_at(char *panel, int64_t index, int64_t row_bytes,
                                     int64_t piece_rows, ag_byte_order order) {
    int64_t offset = order == AG_BY_TWOS ? index / 4 * 16 + index % 4 * 2 : index * order;
    return (ag_column){(int8_t *)panel + offset, row_bytes, piece_rows * row_bytes, order};
}

static inline int8_t *ag_term_of(const ag_column *at, int64_t term) {
    if (at->order == AG_BY_ONES) return at->first + term * at->row_bytes;
    if (at->order == AG_BY_EIGHTS) return at->first + (term >> 3) * 2 * at->row_bytes + (term & 7);
    return at->first + (term >> 2) * at->row_bytes +
           (at->order == AG_BY_TWOS ? (term & 2) * 4 + (term & 1) : term & 3);
}

static inline ag_column ag_column_of(const ag_filter *filter, int64_t output) {
    if (ag_lists_taps(filter)) {
        return ag_column_at(filter->packed, output, ag_tap_row_bytes(filter),
                            ag_filter_depth(filter), AG_BY_ONES);
    }
    if (filter->depthwise) {
        int64_t panel = ag_cpu->depthwise_panel, index = output % panel;
        return ag_column_at(filter->packed + (output - index) * ag_interleaved_taps(filter) * 4,
                            index, panel * 4, filter->size.width, AG_BY_FOURS);
    }
    int64_t within = output % filter->filters, index = within % ag_cpu->panel,
            first = within - index;
    return ag_column_at(ag_filter_panels(filter, output / filter->filters, first), index,
                        ag_packed_row_bytes(ag_cpu, ag_min(ag_cpu->panel, filter->filters - first)),
                        ag_filter_runs(filter) * ag_run_words(filter), ag_cpu_bytes->gemm_order);
}

// The term of tap (y, x) and channel 0, in the first piece. `start` is for depthwise weights.
static inline int64_t ag_term_at(const ag_filter *filter, int64_t start, int64_t y, int64_t x) {
    int64_t width = filter->size.width;
    if (ag_lists_taps(filter)) return y * width + x;
    if (filter->depthwise) {
        int64_t group = start * ag_row_groups(filter) + (start + y) / 4;
        return (group * filter->integer.pieces * width + x) * 4 + (start + y) % 4;
    }
    int64_t run = ag_run_words(filter) * 4;
    return filter->joins_taps ? y * run + x * filter->channels : (y * width + x) * run;
}

// A weight less its zero point.
static inline int ag_read_term(const ag_filter *filter, const ag_column *at, int64_t term) {
    const int8_t *packed = ag_term_of(at, term);
    int value = 0;
    for (int64_t piece = 0; piece < filter->integer.pieces; piece++) {
        value += packed[piece * at->piece_bytes];
    }
    return value;
}
