// Packing int8 and uint8 weights.
#pragma once

#include "conv/filter.h"

// The lists, with a value for each filter, that follow an integer filter's bias.
enum { AG_INTEGER_LISTS = 4 };

// The integer depthwise kernel reads rows that are interleaved by fours, so a window may start at
// any of four places in its first group. Its weights are, for each panel:
// [start][group of rows][piece][kernel column][channel], four rows to an element.
static inline int64_t ag_row_groups(const ag_filter *filter, int64_t start) {
    return (start + filter->size.height + 3) / 4;
}

static inline int64_t ag_interleaved_taps(const ag_filter *filter) {
    return 4 * ag_row_groups(filter, 3) * filter->integer.pieces * filter->size.width;
}

int64_t ag_count_pieces(const ag_weights *weights, const ag_quantization *quantization);
// Completes a filter whose memory is zeroed but for its bias, with lists `list_bytes` apart.
void ag_pack_integers(ag_filter *filter, const ag_weights *weights,
                      const ag_quantization *quantization, int64_t list_bytes);
void ag_unpack_integers(const ag_filter *filter, const ag_weights *weights);

// What the kernels see of a value of an input of `type`, whose range staging may shift.
int ag_staged_value(int value, ag_type type);
