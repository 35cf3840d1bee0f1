#include "conv/packing.h"

#include "conv/arithmetic_bytes.h"
#include "conv/arithmetic_floats.h"
#include "conv/bundle_weights.h"
#include "conv/float_weights.h"
#include "conv/layout_choice.h"
#include "conv/scatter_weights.h"
#include "conv/winograd_cache.h"
#include "runtime/cpu.h"
#include "runtime/loans.h"

// The depthwise kernels are for groups of one channel with few filters. If a group has a vector of
// filters, the GEMM fills its lanes just as well.
static bool suits_depthwise_kernel(const ag_filter_bank *bank) {
    enum { MAX_TAPS = 32 * 32 };  // the largest window that the depthwise methods are tested on
    return bank->channels == 1 && bank->groups > 1 && bank->filters < ag_max(ag_vector->lanes, 2) &&
           ag_sum_terms(bank) <= MAX_TAPS;
}

// Longer sums would break the accuracy bound in float16. So would an image of a few channels, whose
// raw pixels have a large mean that edge filters cancel.
static bool suits_float16_sums(const ag_filter_bank *bank) {
    enum { MAX_IMAGE_CHANNELS = 4, MAX_CALLS = 16 };
    const int64_t max_terms =
        suits_depthwise_kernel(bank) ? AG_HALF_PART : MAX_CALLS * AG_HALF_DEPTH_BLOCK;
    return bank->groups * bank->channels > MAX_IMAGE_CHANNELS && ag_sum_terms(bank) <= max_terms;
}

// A bank with only its sizes, for float32.
static ag_filter_bank float32_outline(const ag_weights *weights) {
    const int64_t *size = weights->group.size;
    return (ag_filter_bank){.arithmetic = &ag_float32_arithmetic,
                            .kernels = ag_f32,
                            .window = {size[0], size[1]},
                            .groups = weights->groups,
                            .channels = size[2],
                            .filters = size[3]};
}

// The same for the arithmetic that the weights have in the usual layouts.
static ag_filter_bank usual_outline(const ag_weights *weights) {
    ag_filter_bank bank = float32_outline(weights);
    if (ag_is_byte(weights->group.type)) {
        bank.arithmetic = &ag_byte_arithmetic;
        bank.kernels = ag_i8;
    } else if (weights->group.type == AG_FLOAT16 && ag_f16 && suits_float16_sums(&bank)) {
        bank.arithmetic = &ag_float16_arithmetic;
        bank.kernels = ag_f16;
    }
    return bank;
}

// Scattering multiplies every input by every tap. A large window with little padding could leave
// far fewer outputs than inputs, and most of those products would then go unused.
static bool may_shrink_much(const ag_weights *weights, const ag_sliding *sliding) {
    enum { SMALL_WINDOW = 3 };
    const ag_padding2d *padding = &sliding->padding;
    if (weights->scatters || sliding->same_padding) return false;
    return weights->group.size[0] - padding->top - padding->bottom > SMALL_WINDOW ||
           weights->group.size[1] - padding->left - padding->right > SMALL_WINDOW;
}

void ag_choose_cell(ag_weights *weights, const ag_sliding *sliding) {
    const ag_size2d stride = sliding->stride;
    const bool skips_inputs = !weights->scatters && stride.height * stride.width > 1;
    const bool dilated = sliding->dilation.height * sliding->dilation.width > 1;
    if (skips_inputs || dilated || !ag_is_float(weights->group.type)) return;
    if (may_shrink_much(weights, sliding)) return;
    const ag_filter_bank usual = usual_outline(weights);
    if (ag_suits_scattering(&usual, stride)) weights->cell = stride;
}

static ag_status pack_for_gathering(ag_filter_bank *bank, const ag_weights *weights,
                                    const ag_tensor *bias, const ag_quantization *quantization) {
    *bank = usual_outline(weights);
    const bool depthwise = suits_depthwise_kernel(bank);
    if (!quantization && ag_suits_bundles(bank, depthwise)) {
        *bank = float32_outline(weights);
        return ag_pack_bundles(bank, weights, bias);
    }
    bank->joins_taps = weights->adjacent && bank->groups == 1 && bank->window.width > 1;
    return bank->arithmetic->pack(bank, weights, bias, quantization, depthwise);
}

ag_status ag_pack_bank(ag_filter_bank *bank, const ag_weights *weights, const ag_tensor *bias,
                       const ag_quantization *quantization) {
    if (weights->cell.width) {
        *bank = float32_outline(weights);
        AG_TRY(ag_pack_for_scattering(bank, weights, bias));
        if (weights->scatters || ag_has_finite_weights(bank)) return AG_OK;
        // A plain convolution's infinite weight must meet the padding, which scattering skips.
        ag_free_bank(bank);
    }
    AG_TRY(pack_for_gathering(bank, weights, bias, quantization));
    if (!weights->scatters || ag_has_finite_weights(bank)) return AG_OK;

    // A transposed convolution has no padding, so the zeros that stand in for it here must not meet
    // an infinite weight. Going tap by tap leaves them out, and in float32 it takes any window.
    ag_free_bank(bank);
    *bank = float32_outline(weights);
    bank->must_skip_padding = true;
    return bank->arithmetic->pack(bank, weights, bias, NULL, false);
}

void ag_unpack_bank(const ag_filter_bank *bank, const ag_weights *weights) {
    if (bank->layout == AG_SCATTER_LAYOUT) {
        ag_unpack_from_scattering(bank, weights);
    } else if (bank->layout == AG_BUNDLE_LAYOUT) {
        ag_unpack_bundles(bank, weights);
    } else {
        bank->arithmetic->unpack(bank, weights);
    }
}

void ag_free_bank(ag_filter_bank *bank) {
    ag_free_winograd_weights(bank);
    if (!bank->is_in_slab) ag_free_for_layer(bank->packed);
}
