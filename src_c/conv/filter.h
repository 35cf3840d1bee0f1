// The packed weights of one plain convolution.
#pragma once

#include "kernels/table.h"
#include "runtime/cpu.h"
#include "runtime/integers.h"
#include "tensor/image.h"

// Float16 values are transformed only if the largest is at least 2 to this power.
enum { AG_LEAST_TRANSFORMED = -9 };

// Plain weights: one group's are an image with axes (kernel row, kernel column, channel, filter).
typedef struct ag_weights {
    ag_image group;
    int64_t groups, group_stride;
    bool scatters;  // as in a transposed convolution, whose weights never meet padding
} ag_weights;

// What integer weights add. A weight less its zero point may not fit the kernels' [-127, 127], so
// it is split into `pieces` that do, each of which meets the same inputs.
typedef struct ag_integer_filter {
    int64_t pieces;  // 0 for float weights
    const int32_t *zero_points;
    const float *multipliers;  // NULL for int32 results
    bool small_sums;           // see ag_epilogue
    const uint32_t *risks;     // of each filter: the ag_risk_of the inputs that could overflow it
    uint32_t any_risks;        // of all filters together
    const int32_t
        *biases[2];  // with the input's zero point folded in, for int8 and for uint8 input
} ag_integer_filter;

static inline uint32_t ag_risk_of(ag_type input) { return 1u << input; }

typedef struct ag_filter {
    ag_size2d size;
    int64_t groups, channels, filters;  // the last two are those of one group
    const ag_kernels *kernels;          // whose layout the weights have
    bool depthwise;                     // packed for the depthwise kernel, not for the GEMM
    bool finite;        // zero padding adds exactly nothing; checked only where that is relied on
    bool tap_by_tap;    // the weights scatter and are not finite, so padding must be left out
    bool transforms;    // the weights suit Winograd's arithmetic
    bool has_one_sign;  // some filter's float weights do, like a blur's; found if it `transforms`
    bool joins_taps;    // a kernel row is one run of the input, which matters if channels are few
    ag_integer_filter integer;
    char *packed;
    char *bias;  // each filter's, in the type of the sums, then a panel of zeros
    struct ag_transformed *transformed;  // see transformed.h
} ag_filter;

// The arguments are checked, and `bias` may be NULL. `quantization` is for integer weights. With
// `adjacent`, the windows of a row leave no gaps, within or between them. A filter that failed, or
// is all zeros, may still be freed.
ag_status ag_filter_init(ag_filter *filter, const ag_weights *weights, const ag_tensor *bias,
                         const ag_quantization *quantization, bool adjacent);
void ag_filter_unpack(const ag_filter *filter, const ag_weights *weights);
ag_image ag_filter_bias(const ag_filter *filter);
void ag_filter_free(ag_filter *filter);

// The terms of one output's sum.
static inline int64_t ag_filter_depth(const ag_filter *filter) {
    return filter->size.height * filter->size.width * filter->channels;
}

// The runs of input that one output reads, and the GEMM's elements in each.
static inline int64_t ag_filter_runs(const ag_filter *filter) {
    return filter->size.height * (filter->joins_taps ? 1 : filter->size.width);
}
int64_t ag_run_words(const ag_filter *filter);
// The rows of the GEMM's packed matrix.
static inline int64_t ag_packed_depth(const ag_filter *filter) {
    return ag_filter_runs(filter) * ag_run_words(filter) * ag_max(filter->integer.pieces, 1);
}

// The packed GEMM weights of `group`, from a filter at which a panel starts.
char *ag_filter_panels(const ag_filter *filter, int64_t group, int64_t first);

// The kernels that multiply the filter's transformed weights.
static inline const ag_kernels *ag_winograd_kernels(const ag_filter *filter) {
    return filter->integer.pieces ? ag_cpu_bytes->winograd : filter->kernels;
}
