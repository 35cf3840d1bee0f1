// Packing int8 and uint8 weights.
#pragma once

#include "conv/filter.h"
#include "runtime/cpu.h"

// The lists, with a value for each filter, that follow an integer filter's bias.
enum { AG_INTEGER_LISTS = 5 };

// The ARMv8.0 depthwise kernel takes a list of taps. Its weights are [piece][tap][channel].
static inline bool ag_lists_taps(const ag_filter *filter) {
    return filter->depthwise && filter->integer.pieces && ag_cpu_bytes->depthwise_taps;
}

static inline int64_t ag_tap_row_bytes(const ag_filter *filter) {
    return ag_round_up(filter->groups * filter->filters, AG_TAP_CHANNELS);
}

// Any other integer depthwise kernel reads a band of rows that are interleaved by fours, and a
// window may start at any row from which it fits. Its weights are, for each panel: [start][group of
// rows][piece][kernel column][channel], four rows to an element.
static inline int64_t ag_row_groups(const ag_filter *filter) {
    return (filter->size.height + 3) / 4;
}

static inline int64_t ag_window_starts(const ag_filter *filter) {
    return 4 * ag_row_groups(filter) - filter->size.height + 1;
}

static inline int64_t ag_interleaved_taps(const ag_filter *filter) {
    return ag_window_starts(filter) * ag_row_groups(filter) * filter->integer.pieces *
           filter->size.width;
}

int64_t ag_count_pieces(const ag_weights *weights, const ag_quantization *quantization);
// Completes a filter whose memory is zeroed but for its bias, with lists `list_bytes` apart.
void ag_pack_integers(ag_filter *filter, const ag_weights *weights,
                      const ag_quantization *quantization, int64_t list_bytes);
void ag_unpack_integers(const ag_filter *filter, const ag_weights *weights);

// What the kernels see of a value of an input of `type`, whose range staging may shift.
int ag_staged_value(int value, ag_type type);
