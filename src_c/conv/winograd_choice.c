#include "conv/winograd_choice.h"

#include <math.h>

#include "conv/arithmetic.h"
#include "conv/direct.h"
#include "conv/winograd_cache.h"
#include "gemm/multiply.h"
#include "runtime/tuning.h"

enum {
    MIN_POINTS = 3,
    MIN_BLOCK_TILES = 2 * AG_TILE_ROWS,
    MAX_USUAL_TILES = AG_MAX_BLOCK_TILES * 2 / 3,
};

// ---- Blocks

// The transformed input of one tile, for one group.
static int64_t tile_bytes(const ag_filter_bank *bank, const ag_tiling *tiling) {
    return tiling->y.points * tiling->x.points * tiling->y.phases * tiling->x.phases *
           bank->channels * bank->kernels->winograd->term_bytes;
}

int64_t ag_groups_per_block(const ag_filter_bank *bank) {
    return ag_min(bank->groups, ag_chunks_at_once(bank));
}

// The transformed inputs of one tile, and its products for one chunk, in the groups of one block.
static int64_t working_bytes(const ag_filter_bank *bank, const ag_tiling *tiling) {
    const int64_t products =
        tiling->y.points * tiling->x.points * ag_min(bank->filters, ag_chunk_filters());
    return ag_groups_per_block(bank) *
           (tile_bytes(bank, tiling) + products * ag_winograd_gemm(bank)->element_bytes);
}

// A block's inputs and products should stay in L2. But each block streams or transforms all the
// weights, so the more that costs, the more tiles it pays to take at once.
int64_t ag_tiles_per_block(const ag_filter_bank *bank, const ag_tiling *tiling, int64_t tiles,
                           bool keeps_weights) {
    const ag_winograd_tuning *tuning = &ag_tuned->winograd;
    const int64_t weight_bytes = ag_groups_per_block(bank) * ag_winograd_group_bytes(bank, tiling);
    const int64_t least = keeps_weights ? ag_tuned->cache.l2_bytes : tuning->on_the_fly_bytes;
    const int64_t budget = ag_clamp(weight_bytes / 2, least, tuning->max_input_bytes);
    const int64_t fitting = budget / working_bytes(bank, tiling) / AG_TILE_ROWS * AG_TILE_ROWS;
    const int64_t usual = ag_clamp(fitting, MIN_BLOCK_TILES, MAX_USUAL_TILES);
    // One block that is up to half as large again beats two passes over the weights.
    return tiles > usual + usual / 2 ? ag_even_share(tiles, usual, AG_TILE_ROWS) : tiles;
}

// ---- The cost of a tiling

// The vector operations of a transform along one axis, its stores included.
static double input_operations(const ag_axis_tiling *axis) {
    const ag_winograd_tuning *tuning = &ag_tuned->winograd;
    return axis->points * (tuning->move_operations + axis->points * tuning->input_operations);
}

static double output_operations(const ag_axis_tiling *axis) {
    const ag_winograd_tuning *tuning = &ag_tuned->winograd;
    return axis->points +
           axis->outputs * (tuning->move_operations + axis->points * tuning->output_operations);
}

// The vector operations of both input transforms of one tile, for the groups of one block.
static double tile_input_operations(const ag_filter_bank *bank, const ag_tiling *tiling) {
    const ag_axis_tiling *y = &tiling->y;
    const ag_axis_tiling *x = &tiling->x;
    const int64_t row_terms = x->phases * ag_phase_depth(bank) * ag_groups_per_block(bank);
    const int64_t vectors = y->phases * ag_ceil_div(row_terms, ag_winograd_gemm(bank)->lanes);
    // Neighbouring tiles share the columns where they overlap.
    return (double)vectors *
           ((x->outputs + 1) * input_operations(y) + y->points * input_operations(x));
}

// The same of both output transforms. The epilogue takes two operations.
static double tile_output_operations(const ag_filter_bank *bank, const ag_tiling *tiling) {
    const ag_axis_tiling *y = &tiling->y;
    const ag_axis_tiling *x = &tiling->x;
    const int64_t vectors =
        ag_ceil_div(bank->filters * ag_groups_per_block(bank), ag_winograd_gemm(bank)->lanes);
    return (double)vectors * (y->points * output_operations(x) +
                              x->outputs * (output_operations(y) + 2 * y->outputs));
}

static double product_cycles(const ag_filter_bank *bank, const ag_tiling *tiling, int64_t tiles) {
    const ag_winograd_tuning *tuning = &ag_tuned->winograd;
    const int64_t points = tiling->y.points * tiling->x.points;
    const int64_t depth = ag_ceil_div(ag_tile_products(tiling) * ag_phase_depth(bank), points);
    const double rows = (double)ag_max(tiles, tuning->min_rows) * (double)(points * bank->groups);
    return ag_multiply_cycles(ag_winograd_gemm(bank), rows, depth, bank->filters) *
           (tiling->y.points == 8 ? tuning->eight_point_factor : 1);
}

static double weight_bytes(const ag_filter_bank *bank, const ag_tiling *tiling) {
    return (double)(bank->groups * ag_winograd_group_bytes(bank, tiling));
}

// What transforming all the weights on the fly adds to one block: the transforms themselves, and
// the shorter parts of the sums.
static double on_the_fly_cycles(const ag_filter_bank *bank, const ag_tiling *tiling, double tiles) {
    const ag_gemm_kernel *gemm = ag_winograd_gemm(bank);
    const double vectors = weight_bytes(bank, tiling) / (double)(gemm->lanes * gemm->element_bytes);
    const double taps = (tiling->y.taps + tiling->x.taps) / 2.0;
    const double parts = tiles * ag_tuned->gemm.end_terms / (double)ag_transformed_channels(bank);
    return vectors *
           (taps * ag_tuned->winograd.tap_cycles + parts / ag_tuned->gemm.vectors_per_cycle);
}

// Of one run. If it keeps its weights, they are transformed already.
static double tiling_cycles(const ag_convolution *c, const ag_tiling *tiling,
                            const ag_tile_counts *counts, bool keeps_weights) {
    const ag_winograd_tuning *tuning = &ag_tuned->winograd;
    const ag_filter_bank *bank = c->bank;
    const int64_t points = tiling->y.points * tiling->x.points;
    const int64_t chunks = ag_ceil_div(bank->filters, ag_chunk_filters());
    const double tiles = (double)counts->all;
    // Blocks along the tiles, each of which is a pass over the weights, and along the groups.
    const int64_t block_tiles = ag_tiles_per_block(bank, tiling, counts->all, keeps_weights);
    const double passes = (double)ag_ceil_div(counts->all, block_tiles);
    const double group_blocks = (double)bank->groups / (double)ag_groups_per_block(bank);

    const double calls = tuning->call_cycles * passes * (double)(points * bank->groups * chunks);
    const double rows =
        group_blocks * tuning->row_cycles * (tiles / (double)counts->tiles.width + passes);
    const double operations =
        tile_input_operations(bank, tiling) + tile_output_operations(bank, tiling);
    const double transforms = tiles * group_blocks * operations * tuning->operation_cycles;
    const double streamed =
        keeps_weights ? weight_bytes(bank, tiling) : (double)(bank->groups * ag_group_bytes(bank));
    const double block_bytes = (double)(block_tiles * working_bytes(bank, tiling));
    const double streaming = ag_stream_cycles(streamed, passes, block_bytes);
    // Transformed inputs that outgrow L2 are fetched, written back, and read again for each chunk.
    const double input_bytes = (double)(counts->all * tile_bytes(bank, tiling) * bank->groups);
    const bool spills =
        input_bytes / passes / group_blocks > (double)(3 * ag_tuned->cache.l2_bytes);
    const double spill =
        spills ? input_bytes * (double)(chunks + 2) / ag_tuned->cache.last_rate : 0;

    const double weights =
        keeps_weights ? 0 : passes * on_the_fly_cycles(bank, tiling, tiles / passes);
    const double rest = calls + rows + transforms + weights;
    return product_cycles(bank, tiling, counts->all) + streaming + spill +
           rest * (bank->arithmetic->is_exact ? tuning->integer_share : 1);
}

ag_block_costs ag_estimate_block_costs(const ag_filter_bank *bank, const ag_tiling *tiling,
                                       bool keeps_weights) {
    const double operation_cycles = ag_tuned->winograd.operation_cycles;
    const double group_share = (double)ag_groups_per_block(bank) / (double)bank->groups;
    const double products = product_cycles(bank, tiling, AG_TILE_ROWS) / AG_TILE_ROWS;
    const double weights = keeps_weights ? weight_bytes(bank, tiling) / ag_tuned->cache.last_rate
                                         : on_the_fly_cycles(bank, tiling, 0);
    return (ag_block_costs){
        .inputs = tile_input_operations(bank, tiling) * operation_cycles,
        .outputs = tile_output_operations(bank, tiling) * operation_cycles + products * group_share,
        .weights = weights * group_share};
}

// Of transforming the weights. A layer that is used once takes the memory that the last such layer
// freed, but one that lasts needs fresh pages.
static double weight_cycles(const ag_convolution *c, const ag_tiling *tiling) {
    const ag_winograd_tuning *tuning = &ag_tuned->winograd;
    const bool integers = c->bank->arithmetic->is_exact;
    const double computing = integers ? tuning->integer_weight_cycles : tuning->weight_cycles;
    const double paging = c->settings->single_use ? 0 : tuning->fresh_byte_cycles;
    return weight_bytes(c->bank, tiling) * (computing + paging);
}

// ---- The candidates

// In float16, only the transform across may have the most points.
static int max_points_down(const ag_filter_bank *bank) {
    return bank->kernels->winograd->max_points - (bank->arithmetic->sum_type == AG_FLOAT16);
}

static ag_axis_tiling tile_axis(const ag_filter_bank *bank, int64_t window, int64_t stride,
                                int64_t dilation, int points) {
    const int64_t common = ag_gcd(stride, dilation);
    ag_axis_tiling axis = {.lattice = dilation / common, .stride = stride / common};
    // A window too long for any transform is cut in two. Every other output is a convolution with
    // twice the stride, and so with phases of half the taps.
    if (ag_ceil_div(window, axis.stride) >= max_points_down(bank)) {
        axis.lattice *= 2;
        axis.stride *= 2;
    }
    const int64_t taps = ag_ceil_div(window, axis.stride);
    axis.phases = ag_min(axis.stride, window);
    axis.long_phases = window - (taps - 1) * axis.stride;
    axis.taps = (int)taps;
    axis.points = taps == 1 ? 1 : points;
    axis.outputs = axis.points - axis.taps + 1;
    return axis;
}

// Whether the arithmetic has this tile, and the smallest block of it fits the limit on scratch.
static bool is_possible(const ag_filter_bank *bank, const ag_tiling *tiling) {
    return tiling->y.points * tiling->x.points > 1 && bank->arithmetic->has_tile(tiling) &&
           tile_bytes(bank, tiling) * ag_groups_per_block(bank) <=
               ag_tuned->winograd.max_input_bytes / MIN_BLOCK_TILES;
}

// A policy for the cache, and not a cost. Large float32 weights take as long to transform as many
// runs on a small image. If such a layer chose among more tiles than its bank keeps, inputs of
// changing size would have it transform them again and again. A layer that knows that its
// plane varies has a standing tile instead.
static bool must_keep_to_cached_tiles(const ag_convolution *c) {
    const ag_filter_bank *bank = c->bank;
    return !c->settings->plane_varies && bank->arithmetic->sum_type == AG_FLOAT32 &&
           ag_pixels(c->out.size) < ag_tuned->winograd.small_image_pixels &&
           ag_all_filters(bank) * ag_sum_terms(bank) * 4 >= ag_tuned->winograd.large_weight_bytes;
}

// Lists the tilings to choose from, largest first, and returns how many there are.
static int list_candidates(const ag_convolution *c, bool keeps_weights,
                           ag_tiling candidates[AG_MAX_POINTS]) {
    const ag_filter_bank *bank = c->bank;
    if (c->settings->algorithm == AG_DIRECT || !bank->suits_winograd) return 0;
    if (!keeps_weights && !bank->kernels->winograd->transform_weights) return 0;
    // Its rounding could turn a sum of non-negative terms negative, unless a clamp follows.
    if (bank->has_one_sign && c->epilogue.low < 0) return 0;
    const int forced = c->settings->forced_points;
    const bool few = keeps_weights && !forced && must_keep_to_cached_tiles(c);
    int count = 0;
    for (int points = bank->kernels->winograd->max_points; points >= MIN_POINTS; points--) {
        if ((forced && points != forced) || (few && count == AG_KEPT_TILES)) continue;
        const int down = (int)ag_min(points, max_points_down(bank));
        const ag_tiling tiling = {
            .y = tile_axis(bank, bank->window.height, c->stride.height, c->dilation.height, down),
            .x = tile_axis(bank, bank->window.width, c->stride.width, c->dilation.width, points)};
        // The largest tile suits only large images, so it is not among the few.
        const bool largest = ag_max(tiling.y.outputs, tiling.x.outputs) == AG_MAX_OUTPUTS;
        if (is_possible(bank, &tiling) && !(few && largest)) candidates[count++] = tiling;
    }
    return count;
}

// The cheapest tiling that transforms its weights on the fly, if there is any.
static double cheapest_on_the_fly(const ag_convolution *c, ag_tiling *cheapest) {
    ag_tiling candidates[AG_MAX_POINTS];
    const int count = list_candidates(c, false, candidates);
    double best = INFINITY;
    for (int i = 0; i < count; i++) {
        const ag_tile_counts counts = ag_count_tiles(&candidates[i], &c->out);
        const double cycles = tiling_cycles(c, &candidates[i], &counts, false);
        if (cycles >= best) continue;
        best = cycles;
        *cheapest = candidates[i];
    }
    return best;
}

// ---- The standing tile

// The same convolution of one image that takes about so many products. Networks
// trade pixels for channels, so the work of a layer varies far less than its plane.
static ag_convolution with_products(const ag_convolution *given, double products) {
    const ag_filter_bank *bank = given->bank;
    const double pixels = products / (double)(ag_all_filters(bank) * ag_sum_terms(bank));
    const double height = bank->window.height == 1 ? 1 : ceil(sqrt(pixels));
    ag_convolution c = *given;
    c.out.size[AG_N] = 1;
    c.out.size[AG_H] = (int64_t)height;
    c.out.size[AG_W] = (int64_t)ceil(pixels / height);
    return c;
}

// The geometric mean of a tiling's cost over that of the methods that keep nothing, on the usual
// planes. Each run bears a share of transforming the weights, so a small gain does not buy a large
// packing.
static double usual_share(const ag_convolution *c, const ag_tiling *tiling) {
    const ag_winograd_tuning *tuning = &ag_tuned->winograd;
    const double transforming = weight_cycles(c, tiling) / tuning->standing_runs;
    double share = 1;
    for (int octave = 0; octave < tuning->usual_octaves; octave++) {
        const ag_convolution usual = with_products(c, ldexp(tuning->min_usual_products, octave));
        const ag_tile_counts counts = ag_count_tiles(tiling, &usual.out);
        const double cycles = tiling_cycles(&usual, tiling, &counts, true) + transforming;
        ag_tiling unused;
        const double others = fmin(ag_direct_cycles(&usual), cheapest_on_the_fly(&usual, &unused));
        share *= fmin(cycles / others, 1);  // as another runs where it is cheaper
    }
    return pow(share, 1.0 / tuning->usual_octaves);
}

bool ag_find_standing_tile(const ag_convolution *c, ag_tiling *standing) {
    if (!c->settings->plane_varies) return false;
    ag_tiling candidates[AG_MAX_POINTS];
    const int count = list_candidates(c, true, candidates);
    const double direct = 1 / ag_tuned->winograd.margin;
    double best = direct;
    for (int i = 0; i < count; i++) {
        const double share = usual_share(c, &candidates[i]);
        if (share >= best) continue;
        best = share;
        *standing = candidates[i];
    }
    return best < direct;
}

// ---- The choice

double ag_estimate_winograd(ag_schedule *schedule) {
    const ag_convolution *c = &schedule->convolution;
    ag_tiling candidates[AG_MAX_POINTS];
    const int count = list_candidates(c, true, candidates);
    ag_tiling standing;
    const bool has_standing = ag_find_standing_tile(c, &standing);
    const bool must_repay_at_once = c->settings->single_use || c->settings->plane_varies;
    const double kept_share = c->settings->is_in_model ? ag_tuned->winograd.kept_share : 0;
    const double share = must_repay_at_once ? 1 : kept_share;
    double best = INFINITY;
    for (int i = 0; i < count; i++) {
        const ag_tile_counts counts = ag_count_tiles(&candidates[i], &c->out);
        const bool stands = has_standing && ag_have_same_points(&candidates[i], &standing);
        const double cycles = tiling_cycles(c, &candidates[i], &counts, true) +
                              (stands ? 0 : share * weight_cycles(c, &candidates[i]));
        if (cycles >= best) continue;
        best = cycles;
        schedule->winograd.tiling = candidates[i];
        schedule->winograd.counts = counts;
    }
    return best * ag_tuned->winograd.margin;
}

double ag_estimate_winograd_on_the_fly(ag_schedule *schedule) {
    const ag_convolution *c = &schedule->convolution;
    ag_tiling tiling;
    const double cycles = cheapest_on_the_fly(c, &tiling) * ag_tuned->winograd.margin;
    if (cycles < schedule->cycles) {
        schedule->winograd.tiling = tiling;
        schedule->winograd.counts = ag_count_tiles(&tiling, &c->out);
    }
    return cycles;
}
