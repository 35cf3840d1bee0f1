// The kernels multiply plain bytes, and know nothing of the input's zero point. It is folded into
// the bias here, as sum((x - z) w) = sum(x w) - z sum(w).
#include "conv/integer_sums.h"

#include <math.h>
#include <string.h>

#include "conv/integer_layout.h"

enum {
    // A float's bits plus or minus this many are still those of a finite, positive float, if it is
    // one that a small sum starts from.
    MAX_BIT_STEPS = 1 << 29,
    MAX_SCALED_SUM = 32000,  // leaves room in an int16 for a byte's range
};

static const ag_type input_types[] = {AG_INT8, AG_UINT8};

// The least and the greatest of something.
typedef struct bounds {
    int64_t low, high;
} bounds;

// ---- Small sums: see ag_sum_form

// The bits that a sum starts from.
static int32_t start_bits(ag_sum_form form) {
    switch (form) {
    case AG_PLAIN_SUMS: return 0;
    case AG_SMALL_SUMS: return AG_ROUNDER_BITS;
    case AG_RECTIFIED_SUMS: return AG_UNIT_STEPS_BITS;
    }
    AG_UNREACHABLE();
}

// What the kernels take a sum for. That is the sum itself while its bits stay among the floats
// that are one apart. Beyond those it is wrong, but still grows with the sum.
static double as_kernels_read(ag_sum_form form, int64_t sum) {
    const int32_t bits[] = {start_bits(form), (int32_t)(start_bits(form) + sum)};
    float values[2];
    memcpy(values, bits, sizeof values);
    return (double)values[1] - values[0];
}

// The result for a sum, counted from the zero point.
static float level_of(int64_t sum, float multiplier, bounds levels) {
    const float scaled = (float)sum * multiplier;
    return rintf(fminf(fmaxf(scaled, (float)levels.low), (float)levels.high));
}

// Whether the kernels give the right level for all of these sums. They may misread those that are
// clamped anyway, so long as the scaled value fits their int16.
static bool suits_form(ag_sum_form form, bounds sums, float multiplier, bounds levels) {
    if (sums.low < -MAX_BIT_STEPS || sums.high > MAX_BIT_STEPS) return false;
    const int64_t first_exact = AG_UNIT_STEPS_BITS - start_bits(form);
    const int64_t last_exact = first_exact + (int64_t)AG_UNIT_STEPS;
    if (sums.low < first_exact && level_of(first_exact, multiplier, levels) > (float)levels.low) {
        return false;
    }
    if (sums.high > last_exact && level_of(last_exact, multiplier, levels) < (float)levels.high) {
        return false;
    }
    return as_kernels_read(form, sums.low) * multiplier > -MAX_SCALED_SUM &&
           as_kernels_read(form, sums.high) * multiplier < MAX_SCALED_SUM;
}

// Fills in a filter's multiplier and offset for small sums, or gives up on that form. `terms`
// bounds its sum without the bias.
static void note_small_sum(ag_sum_lists *lists, int64_t filter, int64_t bias, bounds terms,
                           float multiplier, bounds levels) {
    const bounds sums = {bias + terms.low, bias + terms.high};
    const float level = level_of(sums.low, multiplier, levels);
    // Trained networks have dead filters, whose tiny scales give them biases of up to 2^31. Their
    // result is always the same, so it can come from the offset alone.
    if (level == level_of(sums.high, multiplier, levels) &&
        terms.high - terms.low <= MAX_BIT_STEPS) {
        lists->multipliers[filter] = 0;
        lists->offsets[filter] = level;
    } else if (suits_form(lists->form, sums, multiplier, levels)) {
        lists->multipliers[filter] = multiplier;
        lists->offsets[filter] = -AG_UNIT_STEPS * multiplier;
    } else {
        lists->form = AG_PLAIN_SUMS;
    }
}

// ---- The three steps

void ag_begin_sums(ag_filter_bank *bank, const ag_quantization *quantization) {
    const bool may_be_small = quantization->requantizes && bank->kernels->uses_small_sums &&
                              ag_sum_terms(bank) <= AG_MAX_SUMMED_TERMS;
    for (int i = 0; may_be_small && i < 2; i++) {
        const bool rectifies = quantization->output_zero_point == ag_min_byte(input_types[i]);
        ag_sums_for(bank, input_types[i])->form = rectifies ? AG_RECTIFIED_SUMS : AG_SMALL_SUMS;
    }
}

static void add_for_type(ag_filter_bank *bank, const ag_quantization *quantization, int64_t filter,
                         ag_filter_totals totals, ag_type type) {
    ag_sum_lists *lists = ag_sums_for(bank, type);
    const int zero_point = quantization->input_zero_point;
    const int below = zero_point - ag_min_byte(type);
    const int above = 255 - below;
    if (below < 0 || above < 0) return;  // an input of this type will be refused
    const int64_t bias = ((const int32_t *)bank->bias)[filter];
    // The kernels' sums wrap, so this is exact whenever the result fits an int32.
    lists->bias[filter] = (uint32_t)(bias - ag_staged_value(bank, zero_point, type) * totals.total);

    const int64_t positive = (totals.magnitude + totals.total) / 2;
    const int64_t negative = totals.magnitude - positive;
    const bounds terms = {-below * positive - above * negative,
                          above * positive + below * negative};
    if (ag_sum_terms(bank) > AG_MAX_SUMMED_TERMS || bias + terms.low < INT32_MIN ||
        bias + terms.high > INT32_MAX) {
        bank->integer.risks[filter] |= ag_risk_of(type);
        bank->integer.any_risks |= ag_risk_of(type);
    }
    if (lists->form == AG_PLAIN_SUMS) return;
    const int64_t lowest = ag_min_byte(type) - quantization->output_zero_point;
    note_small_sum(lists, filter, bias, terms, bank->integer.multipliers[filter],
                   (bounds){lowest, lowest + 255});
}

void ag_add_filter_sums(ag_filter_bank *bank, const ag_quantization *quantization, int64_t filter,
                        ag_filter_totals totals) {
    if (quantization->requantizes) {
        const int64_t index = quantization->weight_scale_count > 1 ? filter : 0;
        bank->integer.multipliers[filter] = quantization->input_scale *
                                            quantization->weight_scales[index] /
                                            quantization->output_scale;
    }
    for (int i = 0; i < 2; i++) add_for_type(bank, quantization, filter, totals, input_types[i]);
}

void ag_end_sums(ag_filter_bank *bank) {
    const uint32_t *own_bias = (const uint32_t *)bank->bias;
    for (int i = 0; i < 2; i++) {
        ag_sum_lists *lists = ag_sums_for(bank, input_types[i]);
        if (lists->form == AG_PLAIN_SUMS) {
            lists->multipliers = bank->integer.multipliers;
            lists->offsets = NULL;
            continue;
        }
        for (int64_t filter = 0; filter < ag_all_filters(bank); filter++) {
            // A dead filter's bias could make the bits of a NaN, which even 0 does not cancel.
            if (lists->multipliers[filter] == 0) lists->bias[filter] -= own_bias[filter];
            lists->bias[filter] += (uint32_t)start_bits(lists->form);
        }
    }
}
