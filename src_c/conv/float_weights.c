#include "conv/float_weights.h"

#include <string.h>

#include "conv/bank_memory.h"
#include "runtime/pool.h"
#include "tensor/half_range.h"

// One group's weights, as a matrix with a column for each filter as far as the strides allow.
static ag_image group_of(const ag_weights *weights, int64_t group) {
    ag_image image = weights->group;
    if (image.data) image.data += group * weights->group_stride;
    ag_join_rows((ag_image *[]){&image}, 1);
    return image;
}

// ---- The two layouts

typedef struct gemm_packing {
    const ag_filter_bank *bank;
    const ag_weights *weights;
    int64_t shares;         // of each group
    int64_t share_filters;  // whole panels
} gemm_packing;

static void pack_share(const void *context, int64_t task, char *scratch) {
    (void)scratch;
    const gemm_packing *job = context;
    const int64_t group = task / job->shares;
    const int64_t first = task % job->shares * job->share_filters;
    ag_image plain = group_of(job->weights, group);
    ag_narrow(&plain, AG_C, first, ag_min(job->share_filters, job->bank->filters - first), 1);
    ag_pack(job->bank->kernels, ag_panels_from(job->bank, group, first), &plain);
}

static ag_status pack_for_gemm(const ag_filter_bank *bank, const ag_weights *weights,
                               int64_t bytes) {
    const double cycles = (double)bytes / 4;  // about a float a cycle
    const int64_t threads = ag_threads_for(cycles);
    gemm_packing job = {.bank = bank, .weights = weights};
    job.share_filters = ag_round_up(ag_ceil_div(bank->filters, threads), bank->kernels->gemm.panel);
    job.shares = ag_ceil_div(bank->filters, job.share_filters);
    return ag_run(&(ag_job){.run = pack_share,
                            .context = &job,
                            .tasks = job.shares * bank->groups,
                            .cycles = cycles,
                            .threads = threads});
}

// With one filter a group, a whole panel of groups is one copy. Otherwise each filter is.
static void copy_depthwise(const ag_filter_bank *bank, const ag_weights *weights,
                           ag_packing_way way) {
    const ag_kernels *kernels = bank->kernels;
    const int64_t panel = kernels->depthwise_panel;
    const int64_t at_once = bank->filters == 1 ? panel : 1;
    for (int64_t first = 0; first < ag_all_filters(bank); first += at_once) {
        ag_image plain = weights->group;
        plain.data += first / bank->filters * weights->group_stride +
                      first % bank->filters * plain.stride[AG_C];
        plain.stride[AG_C] = weights->group_stride;
        plain.size[AG_C] = panel;
        const int64_t element = first / panel * panel * ag_sum_terms(bank) + first % panel;
        ag_image packed = ag_dense_image(bank->packed + element * ag_type_bytes(kernels->input),
                                         kernels->input, plain.size);
        plain.size[AG_C] = ag_min(at_once, ag_all_filters(bank) - first);
        packed.size[AG_C] = plain.size[AG_C];
        ag_copy_weights(&packed, &plain, way);
    }
}

// ---- What the values allow

// An infinity or a NaN has an exponent of all ones, and only then does adding one to the exponent
// carry into the sign. This tests 32 bits at a time: one float32, or two halves.
static bool are_finite(const ag_filter_bank *bank) {
    typedef uint32_t words __attribute__((vector_size(16)));
    const bool halves = bank->kernels->input == AG_FLOAT16;
    const uint32_t signs = halves ? 0x80008000 : 0x80000000;
    const uint32_t exponents = halves ? 0x7C007C00 : 0x7F800000;
    const uint32_t ones = halves ? 0x04000400 : 0x00800000;
    const int64_t whole = bank->packed_bytes & -(int64_t)sizeof(words);
    words last = {0};
    memcpy(&last, bank->packed + whole, (size_t)(bank->packed_bytes - whole));
    words carries = (last & exponents) + ones;
    for (int64_t at = 0; at < whole; at += (int64_t)sizeof(words)) {
        words bits;
        memcpy(&bits, bank->packed + at, sizeof bits);
        carries |= (bits & exponents) + ones;
    }
    return !((carries[0] | carries[1] | carries[2] | carries[3]) & signs);
}

bool ag_has_finite_weights(ag_filter_bank *bank) {
    // Threads that race here find the same answer.
    if (bank->finiteness == AG_UNEXAMINED) {
        bank->finiteness = are_finite(bank) ? AG_FINITE : AG_NOT_FINITE;
    }
    return bank->finiteness == AG_FINITE;
}

static bool suits_winograd(const ag_filter_bank *bank, int64_t bytes) {
    if (bank->window.height * bank->window.width == 1 || bank->must_skip_padding) return false;
    if (bank->kernels->input == AG_FLOAT32) return true;
    const ag_image all = ag_dense_image(bank->packed, AG_FLOAT16, (int64_t[]){1, 1, 1, bytes / 2});
    return ag_any_at_least_pow2(&all, AG_MIN_TRANSFORMED_EXPONENT);
}

// The bits of a float of either type, with its sign at the top.
static uint32_t read_bits(const char *at, ag_type type) {
    if (type == AG_FLOAT16) {
        uint16_t half;
        memcpy(&half, at, sizeof half);
        return (uint32_t)half << 16;
    }
    uint32_t bits;
    memcpy(&bits, at, sizeof bits);
    return bits;
}

// Whether a filter's weights, not counting zeros, are all positive or all negative. Trained weights
// show both signs after a few reads.
static bool is_of_one_sign(const ag_image *group, int64_t filter) {
    bool seen[2] = {false, false};
    for (int64_t tap = 0; tap < group->size[0] * group->size[1]; tap++) {
        const char *first = ag_pixel(group, tap / group->size[1], tap % group->size[1], 0) +
                            filter * group->stride[AG_C];
        for (int64_t channel = 0; channel < group->size[AG_W]; channel++) {
            const uint32_t bits = read_bits(first + channel * group->stride[AG_W], group->type);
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

// ---- Packing and unpacking

ag_status ag_pack_floats(ag_filter_bank *bank, const ag_weights *weights, const ag_tensor *bias,
                         const ag_quantization *quantization, bool depthwise) {
    (void)quantization;
    bank->layout = depthwise ? AG_DEPTHWISE_LAYOUT : AG_GEMM_LAYOUT;
    bank->run_elements = ag_run_terms(bank);
    bank->pieces = 1;
    const int64_t panel_filters = ag_round_up(ag_all_filters(bank), bank->kernels->depthwise_panel);
    const int64_t bytes =
        depthwise ? panel_filters * ag_sum_terms(bank) * ag_type_bytes(bank->kernels->input)
                  : bank->groups * ag_group_bytes(bank);
    // The later parts of a long depthwise sum take a list of zeros as their bias.
    AG_TRY(ag_allocate_bank(bank, bytes, bias, depthwise ? 1 : 0));
    if (depthwise) {
        memset(bank->packed, 0, (size_t)bytes);
        copy_depthwise(bank, weights, AG_TO_PACKED);
    } else if (bytes) {
        AG_TRY(pack_for_gemm(bank, weights, bytes));
        bank->suits_winograd = suits_winograd(bank, bytes);
        bank->has_one_sign = bank->suits_winograd && any_is_of_one_sign(weights);
    }
    return AG_OK;
}

void ag_unpack_floats(const ag_filter_bank *bank, const ag_weights *weights) {
    if (bank->layout == AG_DEPTHWISE_LAYOUT) {
        copy_depthwise(bank, weights, AG_TO_PLAIN);
        return;
    }
    for (int64_t group = 0; ag_sum_terms(bank) && group < bank->groups; group++) {
        const ag_image plain = group_of(weights, group);
        ag_unpack(bank->kernels, &plain, ag_panels_from(bank, group, 0));
    }
}
