#include "conv/integer_filter.h"

#include <stdlib.h>
#include <string.h>

#include "conv/integer_layout.h"

enum { MOST_IN_A_PIECE = 127, MOST_PIECES = 3, TOGETHER = 16, MOST_COUNTED = 1 << 23 };

static int zero_point_of(const ag_quantization *quantization, int64_t filter) {
    int64_t count = quantization->weight_zero_point_count;
    return count ? quantization->weight_zero_points[count > 1 ? filter : 0] : 0;
}

static char *first_weight(const ag_weights *weights, int64_t output, int64_t y, int64_t x) {
    const ag_image *group = &weights->group;
    return ag_pixel(group, y, x, 0) + output / group->size[AG_C] * weights->group_stride +
           output % group->size[AG_C] * group->stride[AG_C];
}

// Only the ARMv8.0 kernels cannot take -128.
static int lowest_in_a_piece(void) { return ag_cpu_bytes->gemm_order == AG_BY_TWOS ? -127 : -128; }

int64_t ag_count_pieces(const ag_weights *weights, const ag_quantization *quantization) {
    const ag_image *group = &weights->group;
    int64_t lowest = 0, highest = 0;
    for (int64_t output = 0; group->size[AG_W] && output < weights->groups * group->size[AG_C];
         output++) {
        int zero_point = zero_point_of(quantization, output);
        int least = ag_lowest_byte(group->type) - zero_point;
        if (least >= lowest_in_a_piece() && least + 255 <= MOST_IN_A_PIECE) continue;  // all fit
        for (int64_t tap = 0; tap < group->size[0] * group->size[1]; tap++) {
            const char *first =
                first_weight(weights, output, tap / group->size[1], tap % group->size[1]);
            for (int64_t channel = 0; channel < group->size[AG_W]; channel++) {
                int value =
                    ag_read_byte(first + channel * group->stride[AG_W], group->type) - zero_point;
                lowest = ag_min(lowest, value), highest = ag_max(highest, value);
            }
        }
    }
    return ag_max(
        ag_max(ag_ceil_div(-lowest, -lowest_in_a_piece()), ag_ceil_div(highest, MOST_IN_A_PIECE)),
        1);
}

// Filters are packed side by side, in loops of fixed length that compilers turn into vectors.
// Spare places repeat the last filter.
typedef struct side_by_side {
    int count;
    int64_t sources[TOGETHER];  // from the first filter's weights
    ag_column columns[TOGETHER];
    int16_t zero_points[TOGETHER];
    // Of each filter's weights, less their zero point. They wrap only beyond MOST_COUNTED terms.
    uint32_t sums[TOGETHER], magnitudes[TOGETHER];
    int16_t largest[TOGETHER];
} side_by_side;

// Splits one term of each filter into its pieces, which go `4 * TOGETHER` apart.
static void split_term(side_by_side *restrict all, const char *plain, ag_type type, bool adjacent,
                       int64_t pieces, int8_t *restrict to) {
    uint8_t bytes[TOGETHER], flip = type == AG_INT8 ? 128 : 0;
    int16_t rest[TOGETHER], lowest = (int16_t)lowest_in_a_piece();
    if (adjacent) memcpy(bytes, plain, TOGETHER);
    for (int i = 0; !adjacent && i < TOGETHER; i++) bytes[i] = (uint8_t)plain[all->sources[i]];
    for (int i = 0; i < TOGETHER; i++) {
        rest[i] = (int16_t)((bytes[i] ^ flip) - flip - all->zero_points[i]);
        int16_t size = (int16_t)abs(rest[i]);
        all->sums[i] += (uint32_t)rest[i], all->magnitudes[i] += (uint32_t)size;
        all->largest[i] = size > all->largest[i] ? size : all->largest[i];
    }
    for (; pieces; pieces--, to += 4 * TOGETHER) {
        for (int i = 0; i < TOGETHER; i++) {
            int16_t piece = rest[i] < lowest ? lowest : rest[i];
            piece = piece > MOST_IN_A_PIECE ? MOST_IN_A_PIECE : piece;
            to[i] = (int8_t)piece, rest[i] -= piece;
        }
    }
}

// Stores four terms of one piece of each filter, from a `term` at which an element starts.
static void store_elements(const side_by_side *all, int8_t terms[4][TOGETHER], int64_t piece,
                           int64_t term) {
    int8_t elements[TOGETHER][4];
    for (int i = 0; i < TOGETHER; i++) {
        EACH (t, 4) elements[i][t] = terms[t][i];
    }
    for (int i = 0; i < all->count; i++) {
        const ag_column *at = &all->columns[i];
        int8_t *to = ag_term_of(at, term) + piece * at->piece_bytes;
        memcpy(to, elements[i], 2);
        memcpy(to + (at->order == AG_BY_TWOS ? 8 : 2), elements[i] + 2, 2);
    }
}

static void store_depthwise(const ag_filter *filter, const side_by_side *all, const int8_t *terms,
                            int64_t piece, int64_t y, int64_t x) {
    for (int64_t start = 0; start < (ag_lists_taps(filter) ? 1 : ag_window_starts(filter));
         start++) {
        int64_t term = ag_term_at(filter, start, y, x);
        for (int i = 0; i < all->count; i++) {
            ag_term_of(&all->columns[i], term)[piece * all->columns[i].piece_bytes] = terms[i];
        }
    }
}

static void pack_side_by_side(const ag_filter *filter, const ag_weights *weights, int64_t first,
                              side_by_side *all) {
    *all = (side_by_side){.count = (int)ag_min(TOGETHER, filter->groups * filter->filters - first)};
    if (!filter->channels) return;
    bool adjacent = true;
    for (int i = 0; i < TOGETHER; i++) {
        int64_t output = first + ag_min(i, all->count - 1);
        all->sources[i] = first_weight(weights, output, 0, 0) - first_weight(weights, first, 0, 0);
        all->columns[i] = ag_column_of(filter, output);
        all->zero_points[i] = (int16_t)filter->integer.zero_points[output];
        adjacent &= all->sources[i] == i;
    }
    const int64_t pieces = filter->integer.pieces, width = filter->size.width;
    int8_t held[MOST_PIECES][4][TOGETHER];
    for (int64_t tap = 0; tap < filter->size.height * width; tap++) {
        int64_t y = tap / width, x = tap % width,
                term = filter->depthwise ? 0 : ag_term_at(filter, 0, y, x);
        const char *plain = first_weight(weights, first, y, x);
        for (int64_t channel = 0; channel < filter->channels; channel++, term++) {
            if (term % 4 == 0) memset(held, 0, sizeof held);
            split_term(all, plain + channel * weights->group.stride[AG_W], weights->group.type,
                       adjacent, pieces, (int8_t *)held + term % 4 * TOGETHER);
            // An element that a tap leaves unfinished is stored again if the next goes on with it.
            if (term % 4 < 3 && channel + 1 < filter->channels) continue;
            for (int64_t piece = 0; piece < pieces; piece++) {
                filter->depthwise ? store_depthwise(filter, all, held[piece][0], piece, y, x)
                                  : store_elements(all, held[piece], piece, term & -4);
            }
        }
    }
}

int ag_staged_value(int value, ag_type type) {
    return value - ag_lowest_byte(type) + ag_lowest_byte(ag_cpu_bytes->input);
}

static float multiplier_of(const ag_quantization *quantization, int64_t filter) {
    float scale = quantization->weight_scales[quantization->weight_scale_count > 1 ? filter : 0];
    return quantization->input_scale * scale / quantization->output_scale;
}

static bool is_small(int64_t sum, float multiplier) {
    return sum < 1 << 22 && (double)sum * multiplier < 32000;
}

// Whether int32 holds a filter's sum for any input from `below` under its zero point to `above`
// over it. `total` and `magnitude` are the sums of its weights and of their sizes.
static bool always_fits(int64_t bias, int64_t total, int64_t magnitude, int below, int above) {
    const int64_t positive = (magnitude + total) / 2;
    const int64_t negative = magnitude - positive;
    return bias + above * positive + below * negative <= INT32_MAX &&
           bias - below * positive - above * negative >= INT32_MIN;
}

void ag_pack_integers(ag_filter *filter, const ag_weights *weights,
                      const ag_quantization *quantization, int64_t list_bytes) {
    int32_t *lists[AG_INTEGER_LISTS + 1];
    for (int i = 0; i <= AG_INTEGER_LISTS; i++) {
        lists[i] = (int32_t *)(filter->bias + i * list_bytes);
    }
    int32_t *bias = lists[0], *zero_points = lists[1], **biases = lists + 2;
    float *multipliers = (float *)lists[4];
    uint32_t *risks = (uint32_t *)lists[5];
    filter->integer = (ag_integer_filter){filter->integer.pieces, zero_points,
                                          quantization->requantizes ? multipliers : NULL,
                                          .risks = risks, .biases = {biases[0], biases[1]}};
    const int64_t outputs = filter->groups * filter->filters;
    for (int64_t output = 0; output < outputs; output++) {
        zero_points[output] = zero_point_of(quantization, output);
    }
    side_by_side all;
    bool counted = ag_filter_depth(filter) <= MOST_COUNTED;
    bool small = counted && quantization->requantizes && ag_cpu_bytes->uses_small_sums;
    filter->transforms = counted && ag_cpu_bytes->winograd && filter->channels &&
                         filter->channels % AG_INTEGER_WINOGRAD_CHANNELS == 0;
    for (int64_t output = 0; output < outputs; output++) {
        int64_t i = output % TOGETHER;
        if (!i) pack_side_by_side(filter, weights, output, &all);
        // A transformed weight must fit 16 bits, and 64 times a sum 32.
        filter->transforms &=
            12 * 12 * all.largest[i] <= INT16_MAX && all.magnitudes[i] <= INT32_MAX / (64 * 128);
        if (quantization->requantizes) multipliers[output] = multiplier_of(quantization, output);
        for (int is_unsigned = 0; is_unsigned < 2; is_unsigned++) {
            ag_type type = is_unsigned ? AG_UINT8 : AG_INT8;
            int lowest = ag_lowest_byte(type), zero_point = quantization->input_zero_point;
            // An input whose type cannot hold the zero point is refused.
            if (zero_point < lowest || zero_point > lowest + 255) continue;
            int64_t start =
                bias[output] - ag_staged_value(zero_point, type) * (int64_t)(int32_t)all.sums[i];
            // Sums wrap, so this is exact whenever the result fits an int32.
            biases[is_unsigned][output] = (int32_t)(uint32_t)start;
            if (!counted || !always_fits(bias[output], (int32_t)all.sums[i], all.magnitudes[i],
                                         zero_point - lowest, lowest + 255 - zero_point)) {
                risks[output] |= ag_risk_of(type);
                filter->integer.any_risks |= ag_risk_of(type);
            }
            small &=
                is_small(ag_abs(start) + 128 * (int64_t)all.magnitudes[i], multipliers[output]);
        }
    }
    filter->integer.small_sums = small;
    for (int64_t output = 0; small && output < outputs; output++) {
        biases[0][output] += AG_ROUNDER_BITS, biases[1][output] += AG_ROUNDER_BITS;
    }
}

void ag_unpack_integers(const ag_filter *filter, const ag_weights *weights) {
    const int64_t width = filter->size.width,
                  taps = filter->channels ? filter->size.height * width : 0;
    for (int64_t output = 0; output < filter->groups * filter->filters; output++) {
        const ag_column at = ag_column_of(filter, output);
        for (int64_t tap = 0; tap < taps; tap++) {
            char *plain = first_weight(weights, output, tap / width, tap % width);
            int64_t term = ag_term_at(filter, 0, tap / width, tap % width);
            for (int64_t channel = 0; channel < filter->channels; channel++) {
                plain[channel * weights->group.stride[AG_W]] =
                    (char)(ag_read_term(filter, &at, term + channel) +
                           filter->integer.zero_points[output]);
            }
        }
    }
}
