#include "conv/packing.h"

#include <stdlib.h>

#include "conv/arithmetic_bytes.h"
#include "conv/arithmetic_floats.h"
#include "conv/float_weights.h"
#include "conv/winograd_cache.h"
#include "runtime/cpu.h"

// The depthwise kernels are for groups of one channel with few filters. If a group has a vector of
// filters, the GEMM fills its lanes just as well.
static bool suits_depthwise_kernel(const ag_filter_bank *bank) {
    enum { MAX_TAPS = 32 * 32 };  // the largest window that the depthwise methods are tested on
    return bank->channels == 1 && bank->groups > 1 && bank->filters < ag_max(ag_vector->lanes, 2) &&
           ag_sum_terms(bank) <= MAX_TAPS;
}

// Longer sums would break the accuracy bound in float16. So would an image of a few channels, whose
// raw pixels have a large mean that edge filters cancel.
static bool suits_float16_sums(const ag_filter_bank *bank, bool depthwise) {
    enum { MAX_IMAGE_CHANNELS = 4, MAX_CALLS = 16 };
    const int64_t max_terms = depthwise ? AG_HALF_PART : MAX_CALLS * AG_HALF_DEPTH_BLOCK;
    return bank->groups * bank->channels > MAX_IMAGE_CHANNELS && ag_sum_terms(bank) <= max_terms;
}

ag_status ag_pack_bank(ag_filter_bank *bank, const ag_weights *weights, const ag_tensor *bias,
                       const ag_quantization *quantization) {
    const int64_t *size = weights->group.size;
    const ag_filter_bank plain = {.arithmetic = &ag_float32_arithmetic,
                                  .kernels = ag_f32,
                                  .window = {size[0], size[1]},
                                  .groups = weights->groups,
                                  .channels = size[2],
                                  .filters = size[3]};
    *bank = plain;
    const bool depthwise = suits_depthwise_kernel(bank);
    if (quantization) {
        bank->arithmetic = &ag_byte_arithmetic;
        bank->kernels = ag_i8;
    } else if (weights->group.type == AG_FLOAT16 && ag_f16 && suits_float16_sums(bank, depthwise)) {
        bank->arithmetic = &ag_float16_arithmetic;
        bank->kernels = ag_f16;
    }
    bank->joins_taps = weights->adjacent && bank->groups == 1 && bank->window.width > 1;
    AG_TRY(bank->arithmetic->pack(bank, weights, bias, quantization, depthwise));
    if (!weights->scatters || ag_has_finite_weights(bank)) return AG_OK;

    // A transposed convolution has no padding, so the zeros that stand in for it here must not meet
    // an infinite weight. Going tap by tap leaves them out, and in float32 it takes any window.
    ag_free_bank(bank);
    *bank = plain;
    bank->must_skip_padding = true;
    return bank->arithmetic->pack(bank, weights, bias, NULL, false);
}

void ag_free_bank(ag_filter_bank *bank) {
    ag_free_winograd_weights(bank);
    free(bank->packed);
}
