#include "conv/bundles.h"

#include "conv/bundle_weights.h"
#include "conv/direct.h"
#include "runtime/tuning.h"

static double estimate(ag_schedule *schedule) {
    const ag_convolution *c = &schedule->convolution;
    return (double)ag_pixels(c->out.size) * ag_bundle_cycles(c->bank);
}

static int64_t scratch_of_block(void *given) {
    const ag_schedule *schedule = given;
    const ag_convolution *c = &schedule->convolution;
    const int64_t *block = schedule->grid.block;
    const int64_t groups = ag_min(block[AG_C] * ag_bundle_groups(c->bank), c->bank->groups);
    const int64_t size[] = {block[AG_N], block[AG_H], block[AG_W], groups * c->bank->filters};
    return ag_direct_scratch(c, size, groups);
}

// Each tile of pixels goes over all the weights of its block, so those should stay in L1. The
// block's patch and outputs should stay in L2.
static ag_status prepare(ag_schedule *schedule, int64_t tasks) {
    ag_convolution *c = &schedule->convolution;
    const ag_filter_bank *bank = c->bank;
    ag_join_rows_if_plain(c);
    const int64_t *size = c->out.size;
    ag_grid *grid = &schedule->grid;
    *grid = ag_grid_of((int64_t[]){size[AG_N], size[AG_H], size[AG_W], ag_bundle_count(bank)});
    const int64_t line_bundles = ag_ceil_div(AG_CACHE_LINE / 4, c->kernels->gemm.lanes);
    ag_grid_cap_block(grid, AG_C, ag_tuned->cache.l1_bytes / ag_bundle_bytes(bank), line_bundles);

    const int64_t fresh = ag_min(c->stride.height, bank->window.height) *
                          ag_min(c->stride.width, bank->window.width) * bank->channels;
    const int64_t groups = grid->block[AG_C] * ag_bundle_groups(bank);
    const int64_t pixels = ag_tuned->cache.l2_bytes / (groups * (fresh + bank->filters) * 4);
    const ag_direct_tuning *tuning = &ag_tuned->direct;
    ag_grid_cap_pixels(grid, ag_clamp(pixels, tuning->min_block_pixels, tuning->max_block_pixels),
                       bank->window.height, tuning->transposed_pixels);
    ag_grid_split(grid, AG_N, tasks, 1, 1);
    ag_grid_split(grid, AG_H, tasks, 1, 1);
    ag_grid_split(grid, AG_W, tasks, tuning->min_block_pixels, tuning->transposed_pixels);
    ag_grid_split(grid, AG_C, tasks, line_bundles, line_bundles);
    schedule->scratch_bytes = ag_grid_fit_scratch(grid, 0, scratch_of_block, schedule);
    return AG_OK;
}

static void run(const ag_schedule *schedule, const ag_box *block, char *scratch) {
    const ag_convolution *c = &schedule->convolution;
    const ag_filter_bank *bank = c->bank;
    const int64_t bundle_filters = ag_bundle_groups(bank) * bank->filters;
    ag_box box = *block;
    box.first[AG_C] *= bundle_filters;
    box.size[AG_C] =
        ag_min(block->size[AG_C] * bundle_filters, ag_all_filters(bank) - box.first[AG_C]);
    const ag_sink sink = ag_open_box(c, &box, scratch + ag_lay_out_direct(c, box.size).sink);
    ag_gemm_args args = ag_list_windows(c, &box, &sink, scratch);
    args.b = bank->packed + block->first[AG_C] * ag_bundle_bytes(bank);
    args.columns = box.size[AG_C];
    args.epilogue = ag_epilogue_from(c, box.first[AG_C]);
    args.epilogue.addend = sink.addend;
    c->kernels->bundles(&args, (int)bank->filters);
    ag_close_box(c, &sink);
}

const ag_method ag_bundles = {
    .name = "bundles",
    .algorithm = "direct",
    .layout = AG_BUNDLE_LAYOUT,
    .estimate = estimate,
    .prepare = prepare,
    .run = run,
};
