#include "conv/filter.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "conv/integer_filter.h"
#include "conv/multiply.h"
#include "conv/transformed.h"
#include "runtime/memory.h"
#include "runtime/pool.h"
#include "tensor/half_range.h"

enum { MAX_IMAGE_CHANNELS = 4 };

int64_t ag_run_words(const ag_filter *filter) {
    int64_t terms = filter->channels * (filter->joins_taps ? filter->size.width : 1);
    if (!filter->integer.pieces) return terms;
    return ag_cpu_bytes->gemm_order == AG_BY_EIGHTS ? (terms + 7) / 8 * 2 : (terms + 3) / 4;
}

char *ag_filter_panels(const ag_filter *filter, int64_t group, int64_t first) {
    int64_t row_offset = group * ag_packed_row_bytes(filter->kernels, filter->filters) +
                         first * filter->kernels->word;
    return filter->packed + row_offset * ag_packed_depth(filter);
}

static ag_image group_of(const ag_weights *weights, int64_t group) {
    ag_image image = weights->group;
    if (image.data) image.data += group * weights->group_stride;
    ag_join_rows((ag_image *[]){&image}, 1);
    return image;
}

typedef struct packing {
    const ag_filter *filter;
    const ag_weights *weights;
    int64_t parts, part_filters;  // of each group
} packing;

static void pack_part(const void *context, int64_t task, char *scratch) {
    (void)scratch;
    const packing *job = context;
    int64_t group = task / job->parts, first = task % job->parts * job->part_filters;
    ag_image plain = group_of(job->weights, group);
    ag_narrow(&plain, AG_C, first, ag_min(job->part_filters, job->filter->filters - first), 1);
    ag_pack(job->filter->kernels, ag_filter_panels(job->filter, group, first), &plain);
}

static ag_status pack_for_gemm(const ag_filter *filter, const ag_weights *weights, int64_t bytes) {
    int64_t threads = ag_threads_for((double)bytes / 4);
    packing job = {filter, weights, 0,
                   ag_round_up(ag_ceil_div(filter->filters, threads), filter->kernels->panel)};
    job.parts = ag_ceil_div(filter->filters, job.part_filters);
    return ag_run(&(ag_job){pack_part, &job, job.parts * filter->groups, 0, threads});
}

static void move_depthwise(const ag_filter *filter, const ag_weights *weights, bool pack) {
    int64_t panel = filter->kernels->depthwise_panel, outputs = filter->groups * filter->filters;
    bool one_each = filter->filters == 1;
    for (int64_t first = 0; first < outputs; first += one_each ? panel : 1) {
        ag_image plain = weights->group;
        plain.data += first / filter->filters * weights->group_stride +
                      first % filter->filters * plain.stride[AG_C];
        plain.stride[AG_C] = weights->group_stride, plain.size[AG_C] = panel;
        int64_t offset = first / panel * panel * ag_filter_depth(filter) + first % panel;
        ag_image packed = ag_dense_image(filter->packed + offset * filter->kernels->word,
                                         filter->kernels->type, plain.size);
        plain.size[AG_C] = packed.size[AG_C] = one_each ? ag_min(panel, outputs - first) : 1;
        pack ? ag_copy_image(&packed, &plain) : ag_copy_image(&plain, &packed);
    }
}

static int64_t packed_bytes(const ag_filter *filter) {
    if (!filter->depthwise) {
        return filter->groups * ag_packed_depth(filter) *
               ag_packed_row_bytes(filter->kernels, filter->filters);
    }
    if (ag_lists_taps(filter)) {
        return filter->integer.pieces * ag_filter_depth(filter) * ag_tap_row_bytes(filter);
    }
    int64_t taps = filter->integer.pieces ? ag_interleaved_taps(filter) : ag_filter_depth(filter);
    return taps * ag_round_up(filter->groups * filter->filters, filter->kernels->depthwise_panel) *
           filter->kernels->word;
}

// Refuses weights that cannot be held, before the time is spent to read them all.
static ag_status check_room(int64_t bytes) {
    void *memory = NULL;
    if (bytes > INT32_MAX) AG_TRY(ag_allocate(bytes, &memory));
    free(memory);
    return AG_OK;
}

// Longer sums would break the accuracy bound in float16. So would an image of a few channels, whose
// raw pixels have a large mean that edge filters cancel.
static bool sums_in_halves(const ag_filter *filter) {
    int64_t depth = ag_filter_depth(filter);
    return ag_cpu_halves && filter->groups * filter->channels > MAX_IMAGE_CHANNELS &&
           depth <= (filter->depthwise ? AG_HALF_PART : 16 * AG_HALF_DEPTH_BLOCK);
}

// Adding one to an exponent of all ones carries into the sign. A word is a float32 or two halves.
static bool are_finite(const ag_filter *filter, int64_t bytes) {
    uint32_t ones = filter->kernels->type == AG_FLOAT16 ? 0x7C007C00 : 0x7F800000, carries = 0;
    for (int64_t at = 0; at < bytes; at += 4) {
        uint32_t word;
        memcpy(&word, filter->packed + at, sizeof word);
        carries |= (word & ones) + (ones & ~(ones << 1));
    }
    return !(carries & ~ones & ones << 1);
}

// Whether a filter's weights, not counting zeros, are all positive or all negative. Trained weights
// show both signs after a few reads.
static bool is_of_one_sign(const ag_image *group, int64_t filter) {
    bool seen[2] = {false, false};
    for (int64_t tap = 0; tap < group->size[AG_N] * group->size[AG_H]; tap++) {
        const char *first = ag_pixel(group, tap / group->size[AG_H], tap % group->size[AG_H], 0) +
                            filter * group->stride[AG_C];
        for (int64_t channel = 0; channel < group->size[AG_W]; channel++) {
            uint32_t bits;
            if (group->type == AG_FLOAT16) {
                uint16_t half;
                memcpy(&half, first + channel * group->stride[AG_W], sizeof half);
                bits = (uint32_t)half << 16;
            } else {
                memcpy(&bits, first + channel * group->stride[AG_W], sizeof bits);
            }
            if (bits << 1) seen[bits >> 31] = true;
            if (seen[0] && seen[1]) return false;
        }
    }
    return seen[0] != seen[1];
}

static bool any_is_of_one_sign(const ag_weights *weights) {
    for (int64_t index = 0; index < weights->groups; index++) {
        const ag_image group = group_of(weights, index);
        for (int64_t filter = 0; filter < group.size[AG_C]; filter++) {
            if (is_of_one_sign(&group, filter)) return true;
        }
    }
    return false;
}

static void choose_kernels(ag_filter *filter, ag_type type, bool adjacent) {
    // With a vector of filters on each channel, the GEMM fills its lanes too. It alone splits sums.
    filter->depthwise = filter->channels == 1 && filter->groups > 1 &&
                        filter->filters < ag_max(ag_cpu->lanes, 2) &&
                        ag_filter_depth(filter) <= 2 * AG_DEPTH_BLOCK;
    if (type == AG_FLOAT16 && sums_in_halves(filter)) filter->kernels = ag_cpu_halves;
    filter->joins_taps = adjacent && filter->groups == 1 && filter->size.width > 1;
}

// Fills a filter that has its sizes and kernels.
static ag_status pack(ag_filter *filter, const ag_weights *weights, const ag_tensor *bias,
                      const ag_quantization *quantization) {
    int64_t outputs = filter->groups * filter->filters;
    if (quantization) {
        AG_TRY(check_room(outputs * ag_filter_depth(filter)));
        filter->integer.pieces = ag_count_pieces(weights, quantization);
    }

    int64_t total = 0, bytes = packed_bytes(filter), list_bytes = (outputs + AG_MAX_PANEL) * 4;
    ag_reserve(&total, bytes);
    int64_t lists = quantization ? 1 + AG_INTEGER_LISTS : 1,
            lists_at = ag_reserve(&total, lists * list_bytes);
    void *memory;
    AG_TRY(ag_allocate(total, &memory));
    filter->packed = memory;
    filter->bias = memset(filter->packed + lists_at, 0, (size_t)(lists * list_bytes));
    if (bias) {
        ag_image given = ag_last_axes(bias, 0), kept = ag_filter_bias(filter);
        ag_copy_image(&kept, &given);
    }
    if (quantization || filter->depthwise) memset(filter->packed, 0, (size_t)bytes);
    if (quantization) {
        ag_pack_integers(filter, weights, quantization, list_bytes);
    } else if (filter->depthwise) {
        move_depthwise(filter, weights, true);
    } else if (bytes) {
        AG_TRY(pack_for_gemm(filter, weights, bytes));
        // Transforming subnormal weights would lose their precision.
        ag_image all = ag_dense_image(memory, AG_FLOAT16, (int64_t[]){1, 1, 1, bytes / 2});
        filter->transforms = filter->size.height * filter->size.width > 1 &&
                             (filter->kernels == ag_cpu ? !filter->tap_by_tap
                                                        : ag_reaches(&all, AG_LEAST_TRANSFORMED));
        filter->has_one_sign = filter->transforms && any_is_of_one_sign(weights);
    }
    if (!quantization && (filter->depthwise || weights->scatters)) {
        filter->finite = are_finite(filter, bytes);
    }
    return AG_OK;
}

ag_status ag_filter_init(ag_filter *filter, const ag_weights *weights, const ag_tensor *bias,
                         const ag_quantization *quantization, bool adjacent) {
    const int64_t *size = weights->group.size;
    const ag_filter plain = {{size[AG_N], size[AG_H]}, weights->groups, size[AG_W], size[AG_C],
                             .kernels = ag_cpu,        .finite = true};
    *filter = plain;
    choose_kernels(filter, weights->group.type, adjacent);
    AG_TRY(pack(filter, weights, bias, quantization));
    if (filter->finite || !weights->scatters) return AG_OK;
    ag_filter_free(filter);
    *filter = plain, filter->tap_by_tap = true;
    return pack(filter, weights, bias, NULL);
}

ag_image ag_filter_bias(const ag_filter *filter) {
    return ag_dense_image(filter->bias, filter->integer.pieces ? AG_INT32 : filter->kernels->type,
                          (int64_t[]){1, 1, 1, filter->groups * filter->filters});
}

void ag_filter_unpack(const ag_filter *filter, const ag_weights *weights) {
    if (filter->integer.pieces) {
        ag_unpack_integers(filter, weights);
        return;
    }
    if (filter->depthwise) {
        move_depthwise(filter, weights, false);
        return;
    }
    for (int64_t group = 0; ag_filter_depth(filter) && group < filter->groups; group++) {
        ag_image plain = group_of(weights, group);
        ag_unpack(filter->kernels, &plain, ag_filter_panels(filter, group, 0));
    }
}

void ag_filter_free(ag_filter *filter) {
    ag_free_transformed(filter);
    free(filter->packed);
}
