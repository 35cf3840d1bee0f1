#include "conv/direct.h"

#include <math.h>

#include "conv/arithmetic.h"
#include "gemm/multiply.h"
#include "runtime/tuning.h"

// ---- Computing a box

ag_direct_layout ag_lay_out_direct(const ag_convolution *c, const int64_t size[AG_IMAGE_AXES]) {
    const int64_t offset_bytes = sizeof(int64_t);
    int64_t total = 0;
    ag_direct_layout layout;
    layout.a_rows = ag_reserve(&total, ag_pixels(size) * offset_bytes);
    layout.c_rows = ag_reserve(&total, ag_pixels(size) * offset_bytes);
    layout.a_runs = ag_reserve(&total, c->bank->pieces * ag_window_runs(c->bank) * offset_bytes);
    layout.sink = ag_reserve(&total, ag_sink_bytes(c, size));
    layout.patch = total;
    return layout;
}

// Whether the kernel's runs would go wrong in the input itself. Joined taps need adjacent pixels.
// And a run of bytes is read on to the end of its last element, which may be past the array's end.
static bool runs_need_staging(const ag_convolution *c) {
    const ag_filter_bank *bank = c->bank;
    const int64_t term_bytes = ag_type_bytes(c->reads);
    if (bank->joins_taps && c->in.stride[AG_W] != bank->channels * term_bytes) return true;
    return bank->run_elements * c->kernels->gemm.element_bytes != ag_run_terms(bank) * term_bytes;
}

static bool any_box_is_staged(const ag_convolution *c) {
    const ag_span y = ag_input_span(c, AG_H, 0, c->out.size[AG_H]);
    const ag_span x = ag_input_span(c, AG_W, 0, c->out.size[AG_W]);
    return runs_need_staging(c) || ag_must_stage(&c->in, &y, &x, c->reads);
}

int64_t ag_direct_scratch(const ag_convolution *c, const int64_t size[AG_IMAGE_AXES],
                          int64_t groups) {
    const int64_t bytes = ag_lay_out_direct(c, size).patch;
    if (!any_box_is_staged(c)) return bytes;
    const ag_span y = ag_input_span(c, AG_H, 0, size[AG_H]);
    const ag_span x = ag_input_span(c, AG_W, 0, size[AG_W]);
    const int64_t overrun = AG_CACHE_LINE;  // of the last run
    return bytes + ag_patch_bytes(y, x, size[AG_N] * groups * c->bank->channels, c->reads) +
           overrun;
}

// The input under a box, in the channels of some groups.
static ag_patch patch_under(const ag_convolution *c, const ag_box *box, ag_range groups,
                            char *scratch) {
    const int64_t channels = c->bank->channels;
    ag_image in = c->in;
    ag_narrow(&in, AG_N, box->first[AG_N], box->size[AG_N], 1);
    ag_narrow(&in, AG_C, groups.first * channels, (groups.end - groups.first) * channels, 1);
    const ag_span y = ag_box_span(c, AG_H, box);
    const ag_span x = ag_box_span(c, AG_W, box);
    if (runs_need_staging(c)) return ag_stage(&in, y, x, c->reads, c->padding_value, scratch);
    return ag_patch_of(&in, y, x, c->reads, c->padding_value, scratch);
}

// Lists in `offsets` where each run of a window starts, and does so again for each further piece.
static void list_runs(ag_gemm_args *args, int64_t *offsets, const ag_filter_bank *bank,
                      const ag_patch *patch) {
    const ag_size2d steps = {ag_tap_step(patch, AG_H), ag_tap_step(patch, AG_W)};
    ag_set_runs(args, offsets, bank->window, steps, bank->channels, bank->joins_taps);
    const int64_t runs = args->runs;
    args->runs = runs * bank->pieces;
    args->depth = bank->run_elements;
    for (int64_t i = runs; i < args->runs; i++) offsets[i] = offsets[i - runs];
}

ag_gemm_args ag_list_windows(const ag_convolution *c, const ag_box *box, const ag_sink *sink,
                             char *scratch) {
    const ag_direct_layout layout = ag_lay_out_direct(c, box->size);
    const ag_patch patch = patch_under(c, box, ag_box_groups(c, box), scratch + layout.patch);
    int64_t *a_rows = (int64_t *)(scratch + layout.a_rows);
    int64_t *c_rows = (int64_t *)(scratch + layout.c_rows);
    ag_list_pixels(a_rows, box->size, patch.image.stride[AG_N], ag_window_step(&patch, AG_H),
                   ag_window_step(&patch, AG_W));
    ag_list_image(c_rows, &sink->image);
    ag_gemm_args args = {.a = patch.image.data,
                         .a_rows = a_rows,
                         .b_depth = ag_packed_depth(c->bank),
                         .c = sink->image.data,
                         .c_rows = c_rows,
                         .rows = ag_pixels(box->size)};
    list_runs(&args, (int64_t *)(scratch + layout.a_runs), c->bank, &patch);
    return args;
}

void ag_direct_box(const ag_convolution *c, const ag_box *box, char *scratch) {
    const ag_filter_bank *bank = c->bank;
    const ag_sink sink = ag_open_box(c, box, scratch + ag_lay_out_direct(c, box->size).sink);
    ag_gemm_args args = ag_list_windows(c, box, &sink, scratch);
    const char *inputs = args.a;
    const int64_t first = box->first[AG_C];
    const int64_t end = first + box->size[AG_C];
    const ag_range groups = ag_box_groups(c, box);
    const int64_t group_bytes = bank->channels * ag_type_bytes(c->reads);
    for (int64_t group = groups.first; group < groups.end; group++) {
        const int64_t filter = ag_max(first, group * bank->filters);
        const int64_t offset = (filter - first) * ag_type_bytes(c->writes);
        args.a = inputs + (group - groups.first) * group_bytes;
        args.b = ag_panels_from(bank, group, filter - group * bank->filters);
        args.c = sink.image.data + offset;
        args.columns = ag_min(end, (group + 1) * bank->filters) - filter;
        args.epilogue = ag_epilogue_from(c, filter);
        args.epilogue.addend = sink.addend ? sink.addend + offset : NULL;
        bank->arithmetic->multiply(c, box, &args);
    }
    ag_close_box(c, &sink);
}

// ---- The method

double ag_direct_cycles(const ag_convolution *c) {
    const ag_filter_bank *bank = c->bank;
    const int64_t pixels = ag_pixels(c->out.size);
    // Each run restarts the kernel's loop, which costs about as much as one element of the sum.
    const int64_t depth = ag_packed_depth(bank) + ag_window_runs(bank);
    const double passes = 1 + (double)pixels / ag_tuned->direct.pixels_per_pass;
    return ag_multiply_cycles(&c->kernels->gemm, (double)(pixels * bank->groups), depth,
                              bank->filters) +
           ag_stream_cycles((double)(bank->groups * ag_group_bytes(bank)), passes, 0);
}

static double estimate(ag_schedule *schedule) {
    const ag_convolution *c = &schedule->convolution;
    return c->bank->must_skip_padding ? INFINITY : ag_direct_cycles(c);
}

// Each panel of weights goes over all the inputs of a block, so those should stay in L2. So should
// its outputs, if they are visited again.
static int64_t pixels_per_block(const ag_convolution *c) {
    const ag_direct_tuning *tuning = &ag_tuned->direct;
    const ag_filter_bank *bank = c->bank;
    const int64_t element_bytes = c->kernels->gemm.element_bytes;
    // The inputs that each further pixel adds, and the elements of them that one call reads.
    const int64_t fresh = ag_min(c->stride.height, bank->window.height) *
                          ag_min(c->stride.width, bank->window.width) * bank->channels;
    int64_t elements = fresh * ag_type_bytes(c->reads) / element_bytes;
    if (!bank->arithmetic->is_exact) elements = ag_min(elements, AG_DEPTH_BLOCK);
    // Several groups, or a pass after the GEMM, come back to the same lines of the output.
    if (bank->groups > 1 || c->activation.kind != AG_IDENTITY ||
        !ag_is_kernel_ready(&c->out, c->writes)) {
        elements = (elements + ag_min(bank->filters, tuning->max_kept_filters)) * bank->groups;
    }
    int64_t pixels = ag_clamp(ag_tuned->cache.l2_bytes / element_bytes / ag_max(elements, 1),
                              tuning->min_block_pixels, tuning->max_block_pixels);
    if (fresh * pixels * 4 > tuning->max_staged_bytes && any_box_is_staged(c)) {
        pixels = tuning->max_staged_bytes / 4 / fresh;
    }
    return ag_max(pixels, AG_TILE_ROWS);
}

static bool is_pointwise(const ag_filter_bank *bank) {
    return bank->window.height == 1 && bank->window.width == 1;
}

void ag_join_rows_if_plain(ag_convolution *c) {
    if (is_pointwise(c->bank) && c->stride.height == 1 && c->stride.width == 1 &&
        !c->origin.height && !c->origin.width && c->in.size[AG_H] == c->out.size[AG_H] &&
        c->in.size[AG_W] == c->out.size[AG_W]) {
        ag_join_rows((ag_image *[]){&c->in, &c->out, &c->residual}, c->residual.data ? 3 : 2);
    }
}

static void size_blocks(ag_grid *grid, const ag_convolution *c) {
    const ag_filter_bank *bank = c->bank;
    const int64_t panel = c->kernels->gemm.panel;
    const int64_t panels = ag_ceil_div(bank->filters, panel);
    const int64_t *size = c->out.size;
    *grid = ag_grid_of((int64_t[]){size[AG_N], size[AG_H], size[AG_W], bank->groups * panels});
    // The rows of a block share most of their input rows, so it should have a few.
    const int64_t min_rows = is_pointwise(bank) ? 1 : 4;
    const bool writes_in_place = ag_is_kernel_ready(&c->out, c->writes);
    ag_grid_cap_pixels(grid, pixels_per_block(c), min_rows,
                       writes_in_place ? AG_TILE_ROWS : ag_tuned->direct.transposed_pixels);
    const int64_t cached_channels = ag_tuned->cache.l2_bytes / 4 / ag_pixels(grid->block);
    if (!writes_in_place) {
        ag_grid_cap_block(grid, AG_C, cached_channels / ag_min(panel, bank->filters), 1);
    }
    if (bank->groups > 1) {
        ag_grid_cap_block(grid, AG_C, cached_channels / ag_max(bank->channels, 1) * panels, panels);
    }
}

// Threads share out whichever is larger, the weights or the pixels, and each reads all of the
// other.
static void share_blocks(ag_grid *grid, const ag_convolution *c, int64_t tasks) {
    const int64_t min_pixels = ag_tuned->direct.min_block_pixels / 2;
    if (c->bank->filters > ag_pixels(c->out.size)) ag_grid_split(grid, AG_C, tasks, 1, 1);
    ag_grid_split(grid, AG_N, tasks, 1, 1);
    ag_grid_split(grid, AG_H, tasks, ag_ceil_div(min_pixels, grid->block[AG_W]), 1);
    ag_grid_split(grid, AG_W, tasks, min_pixels, AG_TILE_ROWS);
    ag_grid_split(grid, AG_C, tasks, 1, 1);
}

static int64_t scratch_of_block(void *given) {
    const ag_schedule *schedule = given;
    const ag_convolution *c = &schedule->convolution;
    const int64_t panel = c->kernels->gemm.panel;
    const int64_t *block = schedule->grid.block;
    const int64_t filters = block[AG_C] * ag_min(panel, c->bank->filters);
    return ag_direct_scratch(c, (int64_t[]){block[AG_N], block[AG_H], block[AG_W], filters},
                             ag_groups_under(c->bank, panel, block[AG_C]));
}

ag_status ag_prepare_direct(ag_schedule *schedule, int64_t tasks) {
    ag_join_rows_if_plain(&schedule->convolution);
    size_blocks(&schedule->grid, &schedule->convolution);
    share_blocks(&schedule->grid, &schedule->convolution, tasks);
    schedule->scratch_bytes = ag_grid_fit_scratch(&schedule->grid, 0, scratch_of_block, schedule);
    return AG_OK;
}

ag_box ag_box_of_panels(const ag_convolution *c, const ag_box *block) {
    const int64_t panel = c->kernels->gemm.panel;
    const int64_t end = ag_unit_start(c->bank, panel, block->first[AG_C] + block->size[AG_C]);
    ag_box box = *block;
    box.first[AG_C] = ag_unit_start(c->bank, panel, block->first[AG_C]);
    box.size[AG_C] = end - box.first[AG_C];
    return box;
}

static void run(const ag_schedule *schedule, const ag_box *block, char *scratch) {
    const ag_box box = ag_box_of_panels(&schedule->convolution, block);
    ag_direct_box(&schedule->convolution, &box, scratch);
}

const ag_method ag_direct = {
    .name = "direct",
    .algorithm = "direct",
    .layout = AG_GEMM_LAYOUT,
    .estimate = estimate,
    .prepare = ag_prepare_direct,
    .run = run,
};
