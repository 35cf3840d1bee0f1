#include "conv/packing.h"

#include <stdlib.h>

#include "conv/arithmetic_bytes.h"
#include "conv/arithmetic_floats.h"
#include "conv/bundle_weights.h"
#include "conv/float_weights.h"
#include "conv/scatter_weights.h"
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

// A bank with only its sizes, for float32.
static ag_filter_bank outline_of(const ag_weights *weights) {
    const int64_t *size = weights->group.size;
    return (ag_filter_bank){.arithmetic = &ag_float32_arithmetic,
                            .kernels = ag_f32,
                            .window = {size[0], size[1]},
                            .groups = weights->groups,
                            .channels = size[2],
                            .filters = size[3],
                            .cell_width = weights->cell_width};
}

int64_t ag_choose_cell_width(const ag_weights *weights, const ag_sliding *sliding) {
    const ag_type type = weights->group.type;
    if (!ag_is_float(type)) return 0;
    ag_filter_bank bank = outline_of(weights);
    bank.cell_width = sliding->stride.width;
    const bool halves = type == AG_FLOAT16 && ag_f16 && suits_float16_sums(&bank, false);
    const ag_kernels *phased = halves ? ag_f16 : ag_f32;
    return ag_suits_scattering(&bank, sliding, &phased->gemm) ? bank.cell_width : 0;
}

static ag_status pack(ag_filter_bank *bank, const ag_weights *weights, const ag_tensor *bias,
                      const ag_quantization *quantization) {
    const bool depthwise = suits_depthwise_kernel(bank);
    const bool halves =
        weights->group.type == AG_FLOAT16 && ag_f16 && suits_float16_sums(bank, depthwise);
    if (quantization) {
        bank->arithmetic = &ag_byte_arithmetic;
        bank->kernels = ag_i8;
    } else if (ag_suits_bundles(bank, halves ? &ag_f16->gemm : &ag_f32->gemm, depthwise)) {
        return ag_pack_bundles(bank, weights, bias);
    } else if (halves) {
        bank->arithmetic = &ag_float16_arithmetic;
        bank->kernels = ag_f16;
    }
    bank->joins_taps = weights->adjacent && bank->groups == 1 && bank->window.width > 1;
    return bank->arithmetic->pack(bank, weights, bias, quantization, depthwise);
}

ag_status ag_pack_bank(ag_filter_bank *bank, const ag_weights *weights, const ag_tensor *bias,
                       const ag_quantization *quantization) {
    *bank = outline_of(weights);
    if (weights->cell_width) return ag_pack_for_scattering(bank, weights, bias);
    AG_TRY(pack(bank, weights, bias, quantization));
    if (!weights->scatters || ag_has_finite_weights(bank)) return AG_OK;

    // A transposed convolution has no padding, so the zeros that stand in for it here must not meet
    // an infinite weight. Going tap by tap leaves them out, and in float32 it takes any window.
    ag_free_bank(bank);
    *bank = outline_of(weights);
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
    free(bank->packed);
}
