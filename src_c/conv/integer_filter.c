#include "conv/integer_filter.h"

#include "conv/multiply.h"

enum { MOST_IN_A_PIECE = 127 };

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

// Where one column's terms are in a packed panel: `order` together, then on to the next such set.
typedef struct column {
    int8_t *first;
    int64_t row_bytes, piece_bytes;
    ag_byte_order order;
} column;

static column column_at(char *panel, int64_t index, int64_t row_bytes, int64_t piece_rows,
                        ag_byte_order order) {
    int64_t offset = order == AG_BY_TWOS ? index / 4 * 16 + index % 4 * 2 : index * order;
    return (column){(int8_t *)panel + offset, row_bytes, piece_rows * row_bytes, order};
}

static int8_t *term_of(const column *at, int64_t term) {
    if (at->order == AG_BY_ONES) return at->first + term * at->row_bytes;
    if (at->order == AG_BY_EIGHTS) return at->first + (term >> 3) * 2 * at->row_bytes + (term & 7);
    return at->first + (term >> 2) * at->row_bytes +
           (at->order == AG_BY_TWOS ? (term & 2) * 4 + (term & 1) : term & 3);
}

static column column_of(const ag_filter *filter, int64_t output) {
    if (ag_lists_taps(filter)) {
        return column_at(filter->packed, output, ag_tap_row_bytes(filter), ag_filter_depth(filter),
                         AG_BY_ONES);
    }
    if (filter->depthwise) {
        int64_t panel = ag_cpu->depthwise_panel, index = output % panel;
        return column_at(filter->packed + (output - index) * ag_interleaved_taps(filter) * 4, index,
                         panel * 4, filter->size.width, AG_BY_FOURS);
    }
    int64_t within = output % filter->filters, index = within % ag_cpu->panel,
            first = within - index;
    return column_at(ag_filter_panels(filter, output / filter->filters, first), index,
                     ag_packed_row_bytes(ag_cpu, ag_min(ag_cpu->panel, filter->filters - first)),
                     ag_filter_runs(filter) * ag_run_words(filter), ag_cpu_bytes->gemm_order);
}

// The term of tap (y, x) and channel 0, in the first piece. `start` is for depthwise weights.
static int64_t term_at(const ag_filter *filter, int64_t start, int64_t y, int64_t x) {
    int64_t width = filter->size.width;
    if (ag_lists_taps(filter)) return y * width + x;
    if (filter->depthwise) {
        int64_t group = start * ag_row_groups(filter) + (start + y) / 4;
        return (group * filter->integer.pieces * width + x) * 4 + (start + y) % 4;
    }
    int64_t run = ag_run_words(filter) * 4;
    return filter->joins_taps ? y * run + x * filter->channels : (y * width + x) * run;
}

// Of one filter's weights less their zero point.
typedef struct totals {
    int64_t sum, magnitude, largest;
} totals;

// Moves one filter's weights, in either direction.
static totals move_filter(const ag_filter *filter, const ag_weights *weights, int64_t output,
                          int64_t start, bool pack) {
    const column at = column_of(filter, output);
    const int64_t pieces = filter->integer.pieces, channels = filter->channels,
                  stride = weights->group.stride[AG_W];
    const int zero_point = filter->integer.zero_points[output], lowest = lowest_in_a_piece();
    const ag_type type = weights->group.type;
    totals total = {0, 0, 0};
    for (int64_t tap = 0; channels && tap < filter->size.height * filter->size.width; tap++) {
        int64_t y = tap / filter->size.width, x = tap % filter->size.width,
                term = term_at(filter, start, y, x);
        char *plain = first_weight(weights, output, y, x);
        for (int64_t channel = 0; channel < channels; channel++) {
            int8_t *packed = term_of(&at, term + channel);
            int rest = pack ? ag_read_byte(plain + channel * stride, type) - zero_point : 0;
            total.sum += rest, total.magnitude += ag_abs(rest);
            total.largest = ag_max(total.largest, ag_abs(rest));
            for (int64_t piece = 0; piece < pieces; piece++) {
                if (pack) {
                    packed[piece * at.piece_bytes] =
                        (int8_t)ag_clamp(rest, lowest, MOST_IN_A_PIECE);
                }
                rest -= packed[piece * at.piece_bytes];
            }
            if (!pack) plain[channel * stride] = (char)(zero_point - rest);
        }
    }
    return total;
}

void ag_read_taps(const ag_filter *filter, int64_t output, int64_t channel, int *taps) {
    const column at = column_of(filter, output);
    for (int64_t y = 0; y < filter->size.height; y++) {
        for (int64_t x = 0; x < filter->size.width; x++, taps++) {
            const int8_t *packed = term_of(&at, term_at(filter, 0, y, x) + channel);
            *taps = 0;
            for (int64_t piece = 0; piece < filter->integer.pieces; piece++)
                *taps += packed[piece * at.piece_bytes];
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

void ag_pack_integers(ag_filter *filter, const ag_weights *weights,
                      const ag_quantization *quantization, int64_t list_bytes) {
    int32_t *lists[AG_INTEGER_LISTS + 1];
    for (int i = 0; i <= AG_INTEGER_LISTS; i++) {
        lists[i] = (int32_t *)(filter->bias + i * list_bytes);
    }
    int32_t *bias = lists[0], *zero_points = lists[1], **biases = lists + 2;
    float *multipliers = (float *)lists[4];
    filter->integer = (ag_integer_filter){filter->integer.pieces, zero_points,
                                          quantization->requantizes ? multipliers : NULL,
                                          .biases = {biases[0], biases[1]}};
    const int64_t outputs = filter->groups * filter->filters;
    bool small = quantization->requantizes && ag_cpu_bytes->uses_small_sums;
    filter->transforms = ag_cpu_bytes->winograd && filter->channels &&
                         filter->channels % AG_INTEGER_WINOGRAD_CHANNELS == 0;
    for (int64_t output = 0; output < outputs; output++) {
        zero_points[output] = zero_point_of(quantization, output);
        totals total = move_filter(filter, weights, output, 0, true);
        for (int start = 1;
             filter->depthwise && !ag_lists_taps(filter) && start < ag_window_starts(filter);
             start++) {
            move_filter(filter, weights, output, start, true);
        }
        // A transformed weight must fit 16 bits, and 64 times a sum 32.
        filter->transforms &=
            12 * 12 * total.largest <= INT16_MAX && 64 * 128 * total.magnitude <= INT32_MAX;
        if (quantization->requantizes) multipliers[output] = multiplier_of(quantization, output);
        for (int i = 0; i < 2; i++) {
            ag_type type = i ? AG_UINT8 : AG_INT8;
            int lowest = ag_lowest_byte(type), zero_point = quantization->input_zero_point;
            if (zero_point < lowest || zero_point > lowest + 255)
                continue;  // no such input is taken
            int64_t start = bias[output] - ag_staged_value(zero_point, type) * total.sum;
            // Sums wrap, so this is exact whenever the result fits an int32.
            biases[i][output] = (int32_t)(uint32_t)start;
            small &= is_small(ag_abs(start) + 128 * total.magnitude, multipliers[output]);
        }
    }
    filter->integer.small_sums = small;
    for (int64_t output = 0; small && output < outputs; output++) {
        biases[0][output] += AG_ROUNDER_BITS, biases[1][output] += AG_ROUNDER_BITS;
    }
}

void ag_unpack_integers(const ag_filter *filter, const ag_weights *weights) {
    for (int64_t output = 0; output < filter->groups * filter->filters; output++) {
        move_filter(filter, weights, output, 0, false);
    }
}
