// Prepares a Winograd convolution: its blocks, its scratch and its weights.
#include "conv/winograd.h"

#include <stdio.h>

#include "conv/direct.h"
#include "conv/winograd_block.h"
#include "conv/winograd_cache.h"
#include "conv/winograd_choice.h"
#include "conv/winograd_guard.h"
#include "conv/winograd_products.h"
#include "runtime/pool.h"
#include "runtime/tuning.h"

// Until the last thread is done. One may also be late or slow, by a part of a block.
static double elapsed_cycles(const ag_grid *grid, const ag_block_costs *costs, int64_t threads,
                             int64_t whole_chunks) {
    const double tiles = (double)grid->block[AG_W];
    const double rows = tiles + (grid->block[AG_W] % AG_TILE_ROWS != 0);  // a short tile is slow
    const double share = (double)grid->block[AG_C] / (double)whole_chunks;
    const double block = tiles * costs->inputs + share * (rows * costs->outputs + costs->weights);
    const double rounds = (double)ag_ceil_div(ag_grid_blocks(grid), threads);
    return (rounds + ag_tuned->winograd.late_share) * block;
}

// Sharing out the filters repeats the transforms of the inputs, and sharing out the tiles repeats
// the work on the weights. This tries both, and keeps the cut that ends soonest.
static void share_blocks(ag_schedule *schedule, int64_t tasks) {
    const ag_filter_bank *bank = schedule->convolution.bank;
    const ag_block_costs costs =
        ag_estimate_block_costs(bank, &schedule->winograd.tiling, schedule->method == &ag_winograd);
    const ag_grid whole = schedule->grid;
    const int64_t threads = ag_ceil_div(tasks, AG_TASKS_PER_THREAD);
    const int64_t tiles = whole.size[AG_W];
    const int64_t chunks = whole.block[AG_C];
    const int64_t fewest = ag_grid_blocks_along(&whole, AG_W);
    const int64_t most = ag_min(fewest + tasks, tiles / ag_tuned->winograd.min_rows);
    const int64_t max_filter_cuts = bank->groups == 1 ? ag_min(chunks, tasks) : 1;
    double best = elapsed_cycles(&whole, &costs, threads, chunks);
    for (int64_t filter_cuts = 1; filter_cuts <= max_filter_cuts; filter_cuts++) {
        for (int64_t tile_cuts = fewest; tile_cuts <= ag_max(most, fewest); tile_cuts++) {
            ag_grid cut = whole;
            cut.block[AG_C] = ag_ceil_div(chunks, filter_cuts);
            cut.block[AG_W] = ag_ceil_div(tiles, tile_cuts);
            const double cycles = elapsed_cycles(&cut, &costs, threads, chunks);
            if (cycles < best) {
                best = cycles;
                schedule->grid = cut;
            }
            if (filter_cuts * tile_cuts >= fewest + tasks) break;
        }
    }
}

static void cut_into_blocks(ag_schedule *schedule, int64_t tasks) {
    const ag_filter_bank *bank = schedule->convolution.bank;
    const int64_t tiles = schedule->winograd.counts.all;
    const bool keeps = schedule->method == &ag_winograd;
    const int64_t block_tiles = ag_tiles_per_block(bank, &schedule->winograd.tiling, tiles, keeps);
    const int64_t chunks = ag_ceil_div(bank->filters, ag_chunk_filters());
    ag_grid *grid = &schedule->grid;
    *grid = ag_grid_of((int64_t[]){1, 1, tiles, bank->groups * chunks});
    grid->block[AG_W] = block_tiles;
    grid->block[AG_C] = ag_groups_per_block(bank) * chunks;
    if (tasks > 1) share_blocks(schedule, tasks);
    AG_ASSERT(grid->block[AG_W] <= AG_MAX_BLOCK_TILES);
}

// A row of tiles should stay in L1 between its two transforms. But if an image is planar, long rows
// transpose better.
static int64_t tiles_per_row(const ag_schedule *schedule, int64_t column_bytes) {
    const ag_convolution *c = &schedule->convolution;
    const ag_winograd_schedule *winograd = &schedule->winograd;
    const bool in_place =
        ag_is_kernel_ready(&c->in, c->reads) && ag_is_kernel_ready(&c->out, c->writes);
    const int64_t budget = in_place ? 2 * ag_tuned->cache.l1_bytes : ag_tuned->cache.l2_bytes;
    const int64_t fitting = budget / (column_bytes * winograd->tiling.x.outputs);
    const int64_t longest = ag_min(winograd->counts.tiles.width, schedule->grid.block[AG_W]);
    return ag_even_share(longest, ag_max(fitting, 2), 1);
}

// A tile that is computed directly stages each output's whole window at the most.
static int64_t direct_tile_bytes(const ag_convolution *c, const ag_tiling *tiling) {
    const int64_t tile[] = {1, tiling->y.outputs, tiling->x.outputs, ag_chunk_filters()};
    const int64_t window = ag_sum_terms(c->bank) * ag_groups_per_block(c->bank);
    return ag_direct_scratch(c, tile, 1) + ag_pixels(tile) * (window + tile[AG_C]) * 4;
}

// Places the buffers in scratch, and returns its size.
static int64_t lay_out(ag_schedule *schedule) {
    const ag_convolution *c = &schedule->convolution;
    const ag_winograd_kernels *kernels = c->kernels->winograd;
    ag_winograd_schedule *winograd = &schedule->winograd;
    const ag_tiling *tiling = &winograd->tiling;
    const int64_t tiles = schedule->grid.block[AG_W];
    const int64_t points = tiling->y.points * tiling->x.points;
    const int64_t phases = tiling->y.phases * tiling->x.phases;
    const int64_t channels = c->bank->channels * ag_groups_under(c->bank, ag_chunk_filters(),
                                                                 schedule->grid.block[AG_C]);
    const int64_t column_bytes = tiling->y.points * phases * channels * kernels->term_bytes;
    winograd->max_row_tiles = tiles_per_row(schedule, column_bytes);
    winograd->input_point_bytes = ag_spread_stride(tiles * phases * channels * kernels->term_bytes);
    winograd->product_point_bytes =
        ag_spread_stride(tiles * ag_chunk_filters() * kernels->gemm.element_bytes);

    const ag_span down = ag_tile_span(c, tiling, AG_H, 0, 1);
    const ag_span across = ag_tile_span(c, tiling, AG_W, 0, winograd->max_row_tiles);
    const int64_t row_outputs = tiling->y.points * winograd->max_row_tiles * tiling->x.outputs;
    const int64_t output_bytes = row_outputs * ag_chunk_filters() * 4;
    const int64_t spread_bytes = tiling->y.points * 2 * AG_CACHE_LINE;  // see ag_spread_stride
    const int64_t patch_bytes = ag_patch_bytes(down, across, channels, c->reads);

    int64_t total = 0;
    winograd->scratch.offsets = ag_reserve(&total, (2 * tiles + phases) * (int64_t)sizeof(int64_t));
    winograd->scratch.inputs = ag_reserve(&total, points * winograd->input_point_bytes);
    winograd->scratch.products = ag_reserve(&total, points * winograd->product_point_bytes);
    winograd->scratch.halfway =
        ag_reserve(&total, ag_max(column_bytes * across.count, output_bytes) + spread_bytes);
    winograd->scratch.staged =
        ag_reserve(&total, ag_max(ag_max(patch_bytes, output_bytes), direct_tile_bytes(c, tiling)));
    winograd->scratch.guard = ag_reserve(&total, ag_guard_bytes(across.count));
    const bool keeps = schedule->method == &ag_winograd;
    winograd->scratch.weights =
        ag_reserve(&total, keeps ? 0 : ag_weight_scratch_bytes(c->bank, tiling));
    return total;
}

static ag_status prepare_on_the_fly(ag_schedule *schedule, int64_t tasks) {
    cut_into_blocks(schedule, tasks);
    schedule->scratch_bytes = lay_out(schedule);
    schedule->winograd.weights = NULL;
    return AG_OK;
}

static ag_status prepare(ag_schedule *schedule, int64_t tasks) {
    AG_TRY(prepare_on_the_fly(schedule, tasks));
    return ag_hold_winograd_weights(schedule->convolution.bank, &schedule->winograd.tiling,
                                    &schedule->winograd.weights);
}

static void release(ag_schedule *schedule) {
    ag_release_winograd_weights(schedule->convolution.bank, schedule->winograd.weights);
}

ag_status ag_keep_standing_tile(const ag_convolution *c) {
    ag_tiling standing;
    if (!ag_find_standing_tile(c, &standing)) return AG_OK;
    // Using the weights puts them first among those that the bank keeps.
    ag_winograd_weights *weights;
    AG_TRY(ag_hold_winograd_weights(c->bank, &standing, &weights));
    ag_release_winograd_weights(c->bank, weights);
    return AG_OK;
}

static void describe(const ag_schedule *schedule, char *text, size_t bytes) {
    const ag_tiling *tiling = &schedule->winograd.tiling;
    snprintf(text, bytes, " F(%dx%d,%dx%d)", tiling->y.outputs, tiling->x.outputs, tiling->y.taps,
             tiling->x.taps);
}

const ag_method ag_winograd = {
    .name = "winograd",
    .algorithm = "winograd",
    .layout = AG_GEMM_LAYOUT,
    .estimate = ag_estimate_winograd,
    .prepare = prepare,
    .run = ag_run_winograd_block,
    .release = release,
    .describe = describe,
};

const ag_method ag_winograd_on_the_fly = {
    .name = "winograd_on_the_fly",
    .algorithm = "winograd",
    .layout = AG_GEMM_LAYOUT,
    .estimate = ag_estimate_winograd_on_the_fly,
    .prepare = prepare_on_the_fly,
    .run = ag_run_winograd_block,
    .describe = describe,
};
