// The kernels multiply plain bytes, and know nothing of zero points. The weights' zero point is
// taken away here. If they then do not fit int8, they are centred, or else split into pieces.
#include "conv/integer_weights.h"

#include <stdlib.h>
#include <string.h>

#include "conv/bank_memory.h"
#include "conv/integer_layout.h"
#include "conv/integer_sums.h"
#include "runtime/memory.h"

enum { FILTERS_AT_ONCE = 16 };  // that are packed side by side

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

// Whether the GEMM takes the weights in one piece once they are less `middle`, which must bring
// them all into int8. Then only two of the lowest in one 16-bit sum can be too much: see
// `min_weight`.
static bool fits_centred(const ag_filter_bank *bank, const ag_weights *weights, int middle) {
    if (bank->kernels->min_weight == INT8_MIN) return true;
    const int64_t width = bank->window.width;
    const char lowest = (char)(middle + INT8_MIN);
    for (int64_t filter = 0; filter < ag_all_filters(bank); filter++) {
        unsigned history = 0;  // bit i is set if the term that is i back was the lowest
        for (int64_t tap = 0; tap < bank->window.height * width; tap++) {
            const char *first = plain_weight(weights, filter, tap / width, tap % width);
            for (int64_t channel = 0; channel < bank->channels; channel++) {
                history = history << 1 | (first[channel * weights->group.stride[AG_W]] == lowest);
                if ((history & 5) == 5) return false;
            }
        }
    }
    return true;
}

// Sets `pieces`, and returns whether the weights are to be centred.
static bool choose_pieces(ag_filter_bank *bank, const ag_weights *weights,
                          const ag_quantization *quantization) {
    bank->pieces = count_pieces(bank, weights, quantization);
    AG_ASSERT(bank->pieces <= AG_MAX_PIECES);
    if (bank->pieces == 1 || bank->layout != AG_GEMM_LAYOUT) return false;
    const int middle = ag_min_byte(weights->group.type) + 128;
    bool has_excess = false;
    for (int64_t filter = 0; filter < ag_all_filters(bank); filter++) {
        has_excess |= zero_point_of(quantization, filter) != middle;
    }
    // In steps of one vector of sums. Summing the inputs waits for its loads, and so takes two for
    // each element. Adding the excess takes two for each vector of filters.
    const int64_t depth = ag_packed_depth(bank) / bank->pieces;
    const int64_t vectors = ag_ceil_div(bank->filters, bank->kernels->gemm.lanes);
    const int64_t centring_steps = has_excess ? 2 * (depth + vectors) : 0;
    if (centring_steps >= (bank->pieces - 1) * depth * vectors) return false;
    if (!fits_centred(bank, weights, middle)) return false;
    bank->pieces = 1;
    return has_excess;
}

static int64_t elements_for(const ag_filter_bank *bank, int64_t terms) {
    return ag_round_up(terms, ag_step_terms(bank->kernels)) / AG_ELEMENT_TERMS;
}

// An image of a few channels has short runs, and the zeros that pad each are a fair share of the
// work. Copying the runs together saves most of those, and the kernel's loop then starts just once.
static bool suits_gathering(const ag_filter_bank *bank) {
    if (bank->layout != AG_GEMM_LAYOUT || !bank->joins_taps) return false;
    if (ag_sum_terms(bank) > AG_MAX_GATHERED_TERMS || ag_run_terms(bank) > AG_MAX_GATHERED_RUN) {
        return false;
    }
    // Copying a run takes about as long as four steps of one vector of sums.
    const int64_t runs = bank->window.height;
    const int64_t saved = runs * bank->run_elements - elements_for(bank, ag_sum_terms(bank));
    return saved * ag_ceil_div(bank->filters, bank->kernels->gemm.lanes) >= 4 * runs;
}

static int64_t packed_bytes(const ag_filter_bank *bank, bool is_centred) {
    switch (bank->layout) {
    case AG_GEMM_LAYOUT:
        return bank->groups * ag_group_bytes(bank) +
               is_centred * ag_packed_depth(bank) * ag_packed_row_bytes(&bank->kernels->gemm, 1);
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
    int16_t excesses[FILTERS_AT_ONCE];
    // Of each filter's weights, less their zero point.
    uint32_t totals[FILTERS_AT_ONCE];
    uint32_t magnitudes[FILTERS_AT_ONCE];  // the total of their absolute values
    int16_t largest[FILTERS_AT_ONCE];      // absolute value
} batch;

// One element of each filter of a batch, in pieces.
typedef int8_t element_pieces[AG_MAX_PIECES][AG_ELEMENT_TERMS][FILTERS_AT_ONCE];

static void open_batch(batch *all, const ag_filter_bank *bank, const ag_weights *weights,
                       int64_t first) {
    const char *first_source = plain_weight(weights, first, 0, 0);
    all->adjacent = true;
    for (int i = 0; i < FILTERS_AT_ONCE; i++) {
        const int64_t filter = first + ag_min(i, all->count - 1);
        all->sources[i] = plain_weight(weights, filter, 0, 0) - first_source;
        all->columns[i] = ag_column_of(bank, filter);
        all->zero_points[i] = (int16_t)bank->integer.zero_points[filter];
        all->excesses[i] = (int16_t)all->columns[i].excess;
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
        rest[i] -= all->excesses[i];
    }
    const int64_t pieces = bank->pieces;
    const int16_t min_piece = (int16_t)(pieces == 1 ? INT8_MIN : bank->kernels->min_weight);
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
        if (bank->integer.tap_totals) {
            memcpy(ag_totals_before(bank, tap + 1) + first, all->totals,
                   (size_t)all->count * sizeof *all->totals);
        }
    }
}

static void pack_ones(const ag_filter_bank *bank) {
    const ag_column column = ag_column_of_ones(bank);
    const int64_t width = bank->window.width;
    for (int64_t tap = 0; tap < bank->window.height * width; tap++) {
        const int64_t term = ag_term_of_tap(bank, 0, tap / width, tap % width);
        for (int64_t channel = 0; channel < bank->channels; channel++) {
            *ag_term_address(&column, term + channel) = 1;
        }
    }
}

// ---- The lists

// The lists of ag_totals_before. Only taps with many channels are worth leaving out of a sum.
static int64_t count_tap_totals(const ag_filter_bank *bank, bool is_centred) {
    enum { MIN_CHANNELS = 16 };
    const int64_t taps = bank->window.height * bank->window.width;
    const bool is_plain = bank->layout == AG_GEMM_LAYOUT && bank->pieces == 1 && !is_centred &&
                          !bank->gathered_elements;
    return is_plain && bank->channels >= MIN_CHANNELS && taps > 1 ? taps + 1 : 0;
}

enum { LIST_COUNT = 10 };  // besides the totals of taps

// They follow the bias in memory.
static void place_lists(ag_filter_bank *bank, bool requantizes, bool is_centred) {
    void *at[LIST_COUNT + 1];
    for (int i = 0; i <= LIST_COUNT; i++) at[i] = bank->bias + (1 + i) * ag_list_bytes(bank);
    bank->integer = (ag_integer_lists){
        .zero_points = at[0],
        .excesses = is_centred ? at[1] : NULL,
        .multipliers = requantizes ? at[2] : NULL,
        .sums = {{.bias = at[3], .multipliers = at[4], .offsets = at[5]},
                 {.bias = at[6], .multipliers = at[7], .offsets = at[8]}},
        .risks = at[9],
        .tap_totals = count_tap_totals(bank, is_centred) ? at[LIST_COUNT] : NULL,
    };
}

// Transformed weights are up to 12 x 12 times as large, and must fit 16 bits. A transformed sum is
// 576 times the true one. divide_by_576 in kernels/winograd/integers.h undoes the factor of 9 even
// if the sum has wrapped, so only 64 times the true sum must fit 32 bits.
static bool transforms_exactly(int64_t largest, int64_t magnitude) {
    return 12 * 12 * largest <= INT16_MAX && magnitude <= INT32_MAX / (64 * 128);
}

static void fill_bank(ag_filter_bank *bank, const ag_weights *weights,
                      const ag_quantization *quantization) {
    const ag_integer_lists *lists = &bank->integer;
    const int64_t filters = ag_all_filters(bank);
    const int middle = ag_min_byte(weights->group.type) + 128;
    for (int64_t filter = 0; filter < filters; filter++) {
        lists->zero_points[filter] = zero_point_of(quantization, filter);
        if (lists->excesses) lists->excesses[filter] = middle - lists->zero_points[filter];
    }
    if (lists->excesses) pack_ones(bank);
    // This holds until some filter shows otherwise.
    bank->suits_winograd = ag_sum_terms(bank) <= AG_MAX_SUMMED_TERMS && bank->kernels->winograd &&
                           bank->channels && bank->channels % AG_INTEGER_WINOGRAD_CHANNELS == 0;
    ag_begin_sums(bank, quantization);
    batch all;
    for (int64_t filter = 0; filter < filters; filter++) {
        const int64_t i = filter % FILTERS_AT_ONCE;
        if (i == 0) pack_batch(&all, bank, weights, filter);
        const ag_filter_totals totals = {(int32_t)all.totals[i], all.magnitudes[i]};
        ag_add_filter_sums(bank, quantization, filter, totals);
        bank->suits_winograd &= transforms_exactly(all.largest[i], totals.magnitude);
    }
    ag_end_sums(bank);
}

// ---- Packing and unpacking

ag_status ag_pack_integers(ag_filter_bank *bank, const ag_weights *weights, const ag_tensor *bias,
                           const ag_quantization *quantization, bool depthwise) {
    const ag_kernels *kernels = bank->kernels;
    const ag_weight_layout for_depthwise =
        kernels->depthwise_taps ? AG_TAP_LIST_LAYOUT : AG_INTERLEAVED_LAYOUT;
    bank->layout = depthwise ? for_depthwise : AG_GEMM_LAYOUT;
    bank->run_elements = elements_for(bank, ag_run_terms(bank));
    bank->finiteness = AG_FINITE;
    AG_TRY(check_room(ag_all_filters(bank) * ag_sum_terms(bank)));
    bank->gathered_elements = suits_gathering(bank) ? elements_for(bank, ag_sum_terms(bank)) : 0;
    const bool is_centred = choose_pieces(bank, weights, quantization);

    const int64_t bytes = packed_bytes(bank, is_centred);
    AG_TRY(ag_allocate_bank(bank, bytes, bias, LIST_COUNT + count_tap_totals(bank, is_centred)));
    memset(bank->packed, 0, (size_t)bytes);
    place_lists(bank, quantization->requantizes, is_centred);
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
