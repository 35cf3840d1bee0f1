// An arithmetic is a kind of number with all that follows from it: how weights are packed, which
// methods can use them, and how sums are ended. The methods are written once, against this table.
// There are three, in arithmetic_floats.c and arithmetic_bytes.c.
#pragma once

#include "conv/convolution.h"
#include "conv/winograd_tiling.h"

typedef struct ag_arithmetic {
    ag_type sum_type;  // of the sums and the bias
    bool is_exact;     // nothing is rounded, so sums need no splitting, nor tiles a guard

    // Fills a bank that has its sizes, kernels and `joins_taps`. `bias` may be NULL, and so may
    // `quantization` for floats. With `depthwise`, it chooses a layout for a depthwise kernel.
    ag_status (*pack)(ag_filter_bank *bank, const ag_weights *weights, const ag_tensor *bias,
                      const ag_quantization *quantization, bool depthwise);
    // Copies the weights back out.
    void (*unpack)(const ag_filter_bank *bank, const ag_weights *weights);

    // Sets the last fields of a convolution, from its bank, settings and images.
    void (*complete)(ag_convolution *c);
    // Fails if the values of the input cannot be convolved. NULL if any can.
    ag_status (*check_input)(const ag_convolution *c);
    // The product of direct convolution for one group, where the rows of `args` are the box's
    // pixels.
    void (*multiply)(const ag_convolution *c, const ag_box *box, const ag_gemm_args *args);

    // Whether it has transforms for this Winograd tile that keep its accuracy.
    bool (*has_tile)(const ag_tiling *tiling);
    // Transforms the panel of a group's weights that starts at filter `first`.
    void (*transform_panel)(const struct ag_winograd_weights *weights, int64_t group,
                            int64_t first);
} ag_arithmetic;

// The bank's bias, as a row of all its filters.
static inline ag_image ag_bias_image(const ag_filter_bank *bank) {
    return ag_dense_image(bank->bias, bank->arithmetic->sum_type,
                          (int64_t[]){1, 1, 1, ag_all_filters(bank)});
}
