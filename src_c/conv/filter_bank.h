// The packed weights of one plain convolution. A "filter" makes one channel of the output, from
// all the channels of its group under a window.
#pragma once

#include "gemm/packing.h"
#include "kernels/table.h"
#include "runtime/integers.h"
#include "tensor/image.h"

// Weights as the caller has them.
typedef struct ag_weights {
    ag_image group;  // the first, with the axes (window row, window column, channel, filter)
    int64_t groups;
    int64_t group_stride;
    bool scatters;  // as in a transposed convolution, whose weights never meet padding
    bool adjacent;  // the windows of a row leave no gaps in the input, within or between them
    // If they are to be packed in AG_SCATTER_LAYOUT, how far apart in the output the windows of
    // neighbouring inputs are. They are then not dealt out to phases. Otherwise it is zeros.
    ag_size2d cell;
} ag_weights;

// The order of packed weights. docs/architecture.md draws each.
typedef enum ag_weight_layout {
    AG_GEMM_LAYOUT,         // for direct convolution, and the source of Winograd's weights
    AG_DEPTHWISE_LAYOUT,    // for floats: [panel of channels][tap][channel]
    AG_INTERLEAVED_LAYOUT,  // for bytes and a depthwise kernel with dot products
    AG_TAP_LIST_LAYOUT,     // for bytes and ARMv8.0's depthwise kernel: [piece][tap][channel]
    AG_SCATTER_LAYOUT,      // for float32: one matrix with a column for each tap and filter
    AG_BUNDLE_LAYOUT,       // for float32: [bundle of groups][tap][channel][filter of the bundle]
} ag_weight_layout;

// How sums start and end, which differs by the type of the input. These are ag_epilogue's.
typedef struct ag_sum_lists {
    ag_sum_form form;
    uint32_t *bias;  // with the input's zero point folded in, modulo 2^32
    float *multipliers;
    float *offsets;
} ag_sum_lists;

// What integer weights add. Each list has a value for each filter of all groups.
typedef struct ag_integer_lists {
    int32_t *zero_points;
    // NULL unless the weights are "centred": stored less the middle of their type, so that they fit
    // one piece. Each then lacks its filter's excess, which is that middle less its zero point.
    int32_t *excesses;
    float *multipliers;  // NULL for int32 results
    ag_sum_lists sums[2];
    uint32_t *risks;       // the ag_risk_of each type of input that could overflow the sum
    uint32_t any_risks;    // of all filters together
    uint32_t *tap_totals;  // see ag_totals_before; NULL if padding is multiplied like any input
} ag_integer_lists;

static inline uint32_t ag_risk_of(ag_type input) { return 1u << input; }

typedef enum ag_finiteness { AG_UNEXAMINED, AG_FINITE, AG_NOT_FINITE } ag_finiteness;

typedef struct ag_filter_bank {
    const struct ag_arithmetic *arithmetic;
    const ag_kernels *kernels;  // that arithmetic's, on this CPU

    ag_size2d window;
    int64_t groups;
    int64_t channels;  // of one group
    int64_t filters;   // of one group

    ag_weight_layout layout;
    // The GEMM sums "runs" of adjacent inputs. A run is one tap's channels, or if this is set,
    // those of a whole row of the window. That makes sums of few channels much faster.
    bool joins_taps;
    int64_t run_elements;
    // If this is not 0, the runs of each window of bytes are copied into one run of so many
    // elements.
    int64_t gathered_elements;
    // An integer weight less its zero point may not fit int8. It is then split into two or three
    // pieces that do, each of which meets the same inputs. Any other weight is one piece.
    int64_t pieces;
    ag_size2d cell;  // see ag_weights
    char *packed;
    int64_t packed_bytes;
    bool is_in_slab;  // which its model frees
    char *bias;       // each filter's, in the type of the sums, then a panel of zeros

    _Atomic ag_finiteness finiteness;  // see ag_has_finite_weights
    bool must_skip_padding;  // the weights scatter and are not finite, so padding would give NaN
    bool suits_winograd;     // transforming the weights keeps their precision
    bool has_one_sign;       // some float filter does, like a blur; found only if it suits Winograd
    ag_integer_lists integer;

    struct ag_winograd_weights *transformed;  // a list that winograd_cache.c keeps
} ag_filter_bank;

// The filters of all groups, which are the channels of the output.
static inline int64_t ag_all_filters(const ag_filter_bank *bank) {
    return bank->groups * bank->filters;
}

// The terms of one output's sum.
static inline int64_t ag_sum_terms(const ag_filter_bank *bank) {
    return bank->window.height * bank->window.width * bank->channels;
}

// ---- AG_GEMM_LAYOUT: for each group, a packed matrix with a column for each filter

// The runs of input that one output reads.
static inline int64_t ag_window_runs(const ag_filter_bank *bank) {
    return bank->window.height * (bank->joins_taps ? 1 : bank->window.width);
}

static inline int64_t ag_run_terms(const ag_filter_bank *bank) {
    return bank->channels * (bank->joins_taps ? bank->window.width : 1);
}

// The rows of a packed matrix: [piece][run][element].
static inline int64_t ag_packed_depth(const ag_filter_bank *bank) {
    if (bank->gathered_elements) return bank->pieces * bank->gathered_elements;
    return bank->pieces * ag_window_runs(bank) * bank->run_elements;
}

static inline int64_t ag_group_bytes(const ag_filter_bank *bank) {
    return ag_packed_depth(bank) * ag_packed_row_bytes(&bank->kernels->gemm, bank->filters);
}

// The panels of a group from its filter `first` on, at which a panel must start.
static inline char *ag_panels_from(const ag_filter_bank *bank, int64_t group, int64_t first) {
    const ag_gemm_kernel *gemm = &bank->kernels->gemm;
    AG_ASSERT(bank->layout == AG_GEMM_LAYOUT && first % gemm->panel == 0);
    return bank->packed + group * ag_group_bytes(bank) +
           first * gemm->element_bytes * ag_packed_depth(bank);
}

// ---- Sharing out filters
//
// Methods share them out in units of up to `width`, which never straddle groups.

// The first filter of unit `index`, counting through all groups.
static inline int64_t ag_unit_start(const ag_filter_bank *bank, int64_t width, int64_t index) {
    if (bank->groups == 1) return ag_min(index * width, bank->filters);
    const int64_t units = ag_ceil_div(bank->filters, width);
    return index / units * bank->filters + index % units * width;
}

// The most groups that a block of so many units touches.
static inline int64_t ag_groups_under(const ag_filter_bank *bank, int64_t width, int64_t units) {
    if (bank->groups == 1) return 1;
    const int64_t each = ag_ceil_div(bank->filters, width);
    return ag_min(bank->groups, ag_ceil_div(units, each) + (units % each != 0));
}
