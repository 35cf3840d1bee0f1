// The kernels multiply plain bytes, and know nothing of zero points. The weights' zero point is
// taken away here. The input's is folded into the bias, as sum((x - z) w) = sum(x w) - z sum(w).
#include "conv/integer_weights.h"

#include <stdlib.h>
#include <string.h>

#include "conv/bank_memory.h"
#include "conv/integer_layout.h"
#include "runtime/memory.h"

enum {
    MAX_PIECES = 3,              // as 255 = 127 + 127 + 1
    FILTERS_AT_ONCE = 16,        // filters that are packed side by side
    MAX_SUMMED_TERMS = 1 << 23,  // beyond this, the 32-bit totals of a filter's weights may wrap
};

static int zero_point_of(const ag_quantization *quantization, int64_t filter) {
    const int64_t count = quantization->weight_zero_point_count;
    return count ? quantization->weight_zero_points[count > 1 ? filter : 0] : 0;
}

// Channel 0 of tap (y, x) of a filter, counting through all groups.
static char *plain_weight(const ag_weights *weights, int64_t filter, int64_t y, int64_t x) {
    const ag_image *group = &weights->group;
    return ag_pixel(group, y, x, 0) + filter / group->size[AG_C] * weights->group_stride +
           filter % group->size[AG_C] * group->stride[AG_C];
}

// ---- Sizes

static int64_t count_pieces(const ag_filter_bank *bank, const ag_weights *weights,
                            const ag_quantization *quantization) {
    const ag_image *group = &weights->group;
    const int min_piece = bank->kernels->min_weight;
    const int64_t width = bank->window.width;
    int64_t lowest = 0;
    int64_t highest = 0;
    for (int64_t filter = 0; bank->channels && filter < ag_all_filters(bank); filter++) {
        const int zero_point = zero_point_of(quantization, filter);
        const int lowest_possible = ag_min_byte(group->type) - zero_point;
        if (lowest_possible >= min_piece && lowest_possible + 255 <= INT8_MAX) continue;
        for (int64_t tap = 0; tap < bank->window.height * width; tap++) {
            const char *first = plain_weight(weights, filter, tap / width, tap % width);
            for (int64_t channel = 0; channel < bank->channels; channel++) {
                const int value =
                    ag_read_byte(first + channel * group->stride[AG_W], group->type) - zero_point;
                lowest = ag_min(lowest, value);
                highest = ag_max(highest, value);
            }
        }
    }
    return ag_max(ag_max(ag_ceil_div(-lowest, -min_piece), ag_ceil_div(highest, INT8_MAX)), 1);
}

static int64_t packed_bytes(const ag_filter_bank *bank) {
    switch (bank->layout) {
    case AG_GEMM_LAYOUT: return bank->groups * ag_group_bytes(bank);
    case AG_TAP_LIST_LAYOUT: return bank->pieces * ag_sum_terms(bank) * ag_tap_row_bytes(bank);
    case AG_INTERLEAVED_LAYOUT:
        return ag_round_up(ag_all_filters(bank), bank->kernels->depthwise_panel) *
               ag_interleaved_elements(bank) * 4;
    case AG_DEPTHWISE_LAYOUT:
    case AG_SCATTER_LAYOUT:
    case AG_BUNDLE_LAYOUT: break;  // which are for floats
    }
    AG_UNREACHABLE();
}

// Refuses weights that cannot be held, before the time is spent to read them all.
static ag_status check_room(int64_t bytes) {
    void *memory = NULL;
    if (bytes > INT32_MAX) AG_TRY(ag_allocate(bytes, &memory));
    free(memory);
    return AG_OK;
}

// ---- The weights

// Filters that are packed side by side, in loops of fixed length that compilers turn into vectors.
// Spare places repeat the last filter.
typedef struct batch {
    int count;
    bool adjacent;  // in the plain weights, so that one load takes a term of each
    int64_t sources[FILTERS_AT_ONCE];  // how far each filter's plain weights are from the first's
    ag_column columns[FILTERS_AT_ONCE];
    int16_t zero_points[FILTERS_AT_ONCE];
    // Of each filter's weights, less their zero point.
    uint32_t totals[FILTERS_AT_ONCE];
    uint32_t magnitudes[FILTERS_AT_ONCE];  // the total of their absolute values
    int16_t largest[FILTERS_AT_ONCE];      // absolute value
} batch;

// One element of each filter of a batch, in pieces.
typedef int8_t element_pieces[MAX_PIECES][AG_ELEMENT_TERMS][FILTERS_AT_ONCE];

static void open_batch(batch *all, const ag_filter_bank *bank, const ag_weights *weights,
                       int64_t first) {
    const char *first_source = plain_weight(weights, first, 0, 0);
    all->adjacent = true;
    for (int i = 0; i < FILTERS_AT_ONCE; i++) {
        const int64_t filter = first + ag_min(i, all->count - 1);
        all->sources[i] = plain_weight(weights, filter, 0, 0) - first_source;
        all->columns[i] = ag_column_of(bank, filter);
        all->zero_points[i] = (int16_t)bank->integer.zero_points[filter];
        all->adjacent &= all->sources[i] == i;
    }
}

// Reads one term of each filter, and splits it into its pieces as term `place` of an element.
static void split_term(batch *restrict all, const ag_filter_bank *bank, const char *plain,
                       ag_type type, int8_t to[restrict][AG_ELEMENT_TERMS][FILTERS_AT_ONCE],
                       int64_t place) {
    uint8_t bytes[FILTERS_AT_ONCE];
    if (all->adjacent) {
        memcpy(bytes, plain, FILTERS_AT_ONCE);
    } else {
        for (int i = 0; i < FILTERS_AT_ONCE; i++) bytes[i] = (uint8_t)plain[all->sources[i]];
    }
    // Flipping the top bit and taking it away again reads a byte as signed.
    const uint8_t sign = type == AG_INT8 ? 128 : 0;
    int16_t rest[FILTERS_AT_ONCE];
    for (int i = 0; i < FILTERS_AT_ONCE; i++) {
        rest[i] = (int16_t)((bytes[i] ^ sign) - sign - all->zero_points[i]);
        const int16_t magnitude = (int16_t)abs(rest[i]);
        all->totals[i] += (uint32_t)rest[i];
        all->magnitudes[i] += (uint32_t)magnitude;
        all->largest[i] = magnitude > all->largest[i] ? magnitude : all->largest[i];
    }
    const int16_t min_piece = (int16_t)bank->kernels->min_weight;
    const int64_t pieces = bank->pieces;
    for (int64_t piece = 0; piece < pieces; piece++) {
        for (int i = 0; i < FILTERS_AT_ONCE; i++) {
            int16_t value = rest[i] < min_piece ? min_piece : rest[i];
            value = value > INT8_MAX ? INT8_MAX : value;
            to[piece][place][i] = (int8_t)value;
            rest[i] -= value;
        }
    }
}

// Stores one piece of each filter's element that starts at `term`, in the GEMM's layout.
static void store_element(const batch *all, int8_t terms[AG_ELEMENT_TERMS][FILTERS_AT_ONCE],
                          int64_t piece, int64_t term) {
    int8_t elements[FILTERS_AT_ONCE][AG_ELEMENT_TERMS];
    for (int i = 0; i < FILTERS_AT_ONCE; i++) {
        EACH (t, AG_ELEMENT_TERMS) elements[i][t] = terms[t][i];
    }
    // Terms are adjacent in pairs at least, and the second pair is as far on in every column.
    const int64_t second_pair = ag_term_address(all->columns, 2) - all->columns->first;
    for (int i = 0; i < all->count; i++) {
        const ag_column *column = &all->columns[i];
        int8_t *to = ag_term_address(column, term) + piece * column->piece_bytes;
        memcpy(to, elements[i], 2);
        memcpy(to + second_pair, elements[i] + 2, 2);
    }
}

// Stores one piece of each filter's tap (y, x), in either depthwise layout.
static void store_tap(const ag_filter_bank *bank, const batch *all,
                      const int8_t terms[FILTERS_AT_ONCE], int64_t piece, int64_t y, int64_t x) {
    const int64_t shifts = bank->layout == AG_INTERLEAVED_LAYOUT ? ag_window_shifts(bank) : 1;
    for (int64_t shift = 0; shift < shifts; shift++) {
        const int64_t term = ag_term_of_tap(bank, shift, y, x);
        for (int i = 0; i < all->count; i++) {
            const ag_column *column = &all->columns[i];
            ag_term_address(column, term)[piece * column->piece_bytes] = terms[i];
        }
    }
}

static void pack_batch(batch *all, const ag_filter_bank *bank, const ag_weights *weights,
                       int64_t first) {
    *all = (batch){.count = (int)ag_min(FILTERS_AT_ONCE, ag_all_filters(bank) - first)};
    if (!bank->channels) return;
    open_batch(all, bank, weights, first);
    const bool for_gemm = bank->layout == AG_GEMM_LAYOUT;
    element_pieces held;
    for (int64_t tap = 0; tap < bank->window.height * bank->window.width; tap++) {
        const int64_t y = tap / bank->window.width;
        const int64_t x = tap % bank->window.width;
        const int64_t first_term = for_gemm ? ag_term_of_tap(bank, 0, y, x) : 0;
        const char *plain = plain_weight(weights, first, y, x);
        for (int64_t channel = 0; channel < bank->channels; channel++) {
            const int64_t term = first_term + channel;
            const int64_t place = term & (AG_ELEMENT_TERMS - 1);
            if (place == 0) memset(held, 0, sizeof held);
            split_term(all, bank, plain + channel * weights->group.stride[AG_W],
                       weights->group.type, held, place);
            // An element that a tap leaves unfinished is stored again if the next goes on with it.
            if (place < AG_ELEMENT_TERMS - 1 && channel + 1 < bank->channels) continue;
            for (int64_t piece = 0; piece < bank->pieces; piece++) {
                if (for_gemm) {
                    store_element(all, held[piece], piece, term - place);
                } else {
                    store_tap(bank, all, held[piece][0], piece, y, x);
                }
            }
        }
    }
}

// ---- The lists

// The writable form of ag_integer_lists, which follow the bias in memory.
typedef struct lists {
    int32_t *zero_points;
    float *multipliers;
    int32_t *int8_bias;
    int32_t *uint8_bias;
    uint32_t *risks;
} lists;

enum { LIST_COUNT = sizeof(lists) / sizeof(void *) };

static lists place_lists(ag_filter_bank *bank, bool requantizes) {
    const int64_t step = ag_list_bytes(bank);
    const lists placed = {.zero_points = (int32_t *)(bank->bias + step),
                          .multipliers = requantizes ? (float *)(bank->bias + 2 * step) : NULL,
                          .int8_bias = (int32_t *)(bank->bias + 3 * step),
                          .uint8_bias = (int32_t *)(bank->bias + 4 * step),
                          .risks = (uint32_t *)(bank->bias + 5 * step)};
    bank->integer = (ag_integer_lists){.zero_points = placed.zero_points,
                                       .multipliers = placed.multipliers,
                                       .int8_bias = placed.int8_bias,
                                       .uint8_bias = placed.uint8_bias,
                                       .risks = placed.risks};
    return placed;
}

// What is known of one filter once its weights are packed.
typedef struct filter_sums {
    int64_t filter;
    int64_t bias;
    int64_t total;      // of its weights
    int64_t magnitude;  // of its weights
    float multiplier;
} filter_sums;

// Whether int32 holds the sum for any input from `below` under its zero point to `above` over it.
static bool always_fits(const filter_sums *sums, int below, int above) {
    const int64_t positive = (sums->magnitude + sums->total) / 2;
    const int64_t negative = sums->magnitude - positive;
    return sums->bias + above * positive + below * negative <= INT32_MAX &&
           sums->bias - below * positive - above * negative >= INT32_MIN;
}

// Folds the zero point of an input of `type` into a filter's bias, and notes how large its sum can
// get.
static void fold_zero_point(ag_filter_bank *bank, const lists *to, const filter_sums *sums,
                            ag_type type, int zero_point) {
    const int below = zero_point - ag_min_byte(type);
    if (below < 0 || below > 255) return;  // an input of this type will be refused
    const int64_t start = sums->bias - ag_staged_value(bank, zero_point, type) * sums->total;
    // The kernels' sums wrap, so this is exact whenever the result fits an int32.
    (type == AG_UINT8 ? to->uint8_bias : to->int8_bias)[sums->filter] = (int32_t)(uint32_t)start;
    if (ag_sum_terms(bank) > MAX_SUMMED_TERMS || !always_fits(sums, below, 255 - below)) {
        to->risks[sums->filter] |= ag_risk_of(type);
        bank->integer.any_risks |= ag_risk_of(type);
    }
    // These bounds are ag_epilogue's. Kernels that use them read int8, whose absolute value is up
    // to 128.
    const int64_t largest = ag_abs(start) + 128 * sums->magnitude;
    bank->integer.small_sums &= largest < 1 << 22 && (double)largest * sums->multiplier < 32000;
}

// Transformed weights are up to 12 x 12 times as large, and must fit 16 bits. A transformed sum is
// 576 times the true one. divide_by_576 in kernels/winograd/integers.h undoes the factor of 9 even
// if the sum has wrapped, so only 64 times the true sum must fit 32 bits.
static bool transforms_exactly(int64_t largest, int64_t magnitude) {
    return 12 * 12 * largest <= INT16_MAX && magnitude <= INT32_MAX / (64 * 128);
}

static void fill_bank(ag_filter_bank *bank, const ag_weights *weights,
                      const ag_quantization *quantization) {
    const lists to = place_lists(bank, quantization->requantizes);
    const int64_t filters = ag_all_filters(bank);
    for (int64_t filter = 0; filter < filters; filter++) {
        to.zero_points[filter] = zero_point_of(quantization, filter);
    }
    // Both hold until some filter shows otherwise.
    const bool summed = ag_sum_terms(bank) <= MAX_SUMMED_TERMS;
    bank->integer.small_sums = summed && to.multipliers && bank->kernels->uses_small_sums;
    bank->suits_winograd = summed && bank->kernels->winograd && bank->channels &&
                           bank->channels % AG_INTEGER_WINOGRAD_CHANNELS == 0;
    batch all;
    for (int64_t filter = 0; filter < filters; filter++) {
        const int64_t i = filter % FILTERS_AT_ONCE;
        if (i == 0) pack_batch(&all, bank, weights, filter);
        filter_sums sums = {.filter = filter,
                            .bias = ((const int32_t *)bank->bias)[filter],
                            .total = (int32_t)all.totals[i],
                            .magnitude = all.magnitudes[i]};
        if (to.multipliers) {
            const int64_t index = quantization->weight_scale_count > 1 ? filter : 0;
            sums.multiplier = quantization->input_scale * quantization->weight_scales[index] /
                              quantization->output_scale;
            to.multipliers[filter] = sums.multiplier;
        }
        fold_zero_point(bank, &to, &sums, AG_INT8, quantization->input_zero_point);
        fold_zero_point(bank, &to, &sums, AG_UINT8, quantization->input_zero_point);
        bank->suits_winograd &= transforms_exactly(all.largest[i], sums.magnitude);
    }
    for (int64_t filter = 0; bank->integer.small_sums && filter < filters; filter++) {
        to.int8_bias[filter] += AG_ROUNDER_BITS;
        to.uint8_bias[filter] += AG_ROUNDER_BITS;
    }
}

// ---- Packing and unpacking

ag_status ag_pack_integers(ag_filter_bank *bank, const ag_weights *weights, const ag_tensor *bias,
                           const ag_quantization *quantization, bool depthwise) {
    const ag_kernels *kernels = bank->kernels;
    const ag_weight_layout for_depthwise =
        kernels->depthwise_taps ? AG_TAP_LIST_LAYOUT : AG_INTERLEAVED_LAYOUT;
    bank->layout = depthwise ? for_depthwise : AG_GEMM_LAYOUT;
    // A run is padded with zeros to as many terms as the kernel takes at once.
    const int64_t unit = ag_max(kernels->k_interleave, AG_ELEMENT_TERMS);
    bank->run_elements = ag_round_up(ag_run_terms(bank), unit) / AG_ELEMENT_TERMS;
    bank->finiteness = AG_FINITE;
    AG_TRY(check_room(ag_all_filters(bank) * ag_sum_terms(bank)));
    bank->pieces = count_pieces(bank, weights, quantization);
    AG_ASSERT(bank->pieces <= MAX_PIECES);

    const int64_t bytes = packed_bytes(bank);
    AG_TRY(ag_allocate_bank(bank, bytes, bias, LIST_COUNT));
    memset(bank->packed, 0, (size_t)bytes);
    fill_bank(bank, weights, quantization);
    return AG_OK;
}

void ag_unpack_integers(const ag_filter_bank *bank, const ag_weights *weights) {
    const int64_t width = bank->window.width;
    for (int64_t filter = 0; bank->channels && filter < ag_all_filters(bank); filter++) {
        const ag_column column = ag_column_of(bank, filter);
        const int zero_point = bank->integer.zero_points[filter];
        for (int64_t tap = 0; tap < bank->window.height * width; tap++) {
            char *plain = plain_weight(weights, filter, tap / width, tap % width);
            const int64_t term = ag_term_of_tap(bank, 0, tap / width, tap % width);
            for (int64_t channel = 0; channel < bank->channels; channel++) {
                plain[channel * weights->group.stride[AG_W]] =
                    (char)(ag_read_term(bank, &column, term + channel) + zero_point);
            }
        }
    }
}
