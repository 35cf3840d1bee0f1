// Chooses the Winograd tile by estimated cost, and sizes its blocks for the caches.
#include <math.h>

#include "conv/multiply.h"
#include "conv/transformed.h"
#include "conv/winograd.h"
#include "conv/winograd_guard.h"
#include "runtime/memory.h"

enum {
    MOST_INPUT_BYTES = 2 << 20,  // of one block, transformed
    LARGE_FILTER_BYTES = 1 << 20,
    SMALL_IMAGE_PIXELS = 1024,
    MOST_TILES = AG_MOST_BLOCK_TILES * 2 / 3,  // a lone block may be half as large again
};

// A kernel too long for any transform is cut in two, by taking every other output.
static ag_axis_tiling tile_axis(const ag_filter *filter, int64_t kernel, int64_t stride,
                                int64_t dilation, int points) {
    int64_t common = ag_gcd(stride, dilation);
    ag_axis_tiling axis = {.lattice = dilation / common, .stride = stride / common};
    if (ag_ceil_div(kernel, axis.stride) >= ag_winograd_kernels(filter)->most_points) {
        axis.lattice *= 2, axis.stride *= 2;
    }
    int64_t taps = ag_ceil_div(kernel, axis.stride);
    axis.phases = ag_min(axis.stride, kernel);
    axis.long_phases = kernel - (taps - 1) * axis.stride;
    axis.taps = (int)taps, axis.points = taps == 1 ? 1 : points;
    axis.outputs = axis.points - axis.taps + 1;
    return axis;
}

static void count_tiles(ag_tile_blocks *blocks, const ag_convolution *c) {
    const ag_axis_tiling *y = &blocks->tiling.y, *x = &blocks->tiling.x;
    ag_size2d plane = ag_plane_of(&c->out);
    blocks->lattices =
        (ag_size2d){ag_min(y->lattice, plane.height), ag_min(x->lattice, plane.width)};
    blocks->tiles = (ag_size2d){ag_ceil_div(plane.height, y->lattice * y->outputs),
                                ag_ceil_div(plane.width, x->lattice * x->outputs)};
}

static int64_t all_tiles(const ag_tile_blocks *blocks, const ag_convolution *c) {
    return c->out.size[AG_N] * blocks->lattices.height * blocks->lattices.width *
           blocks->tiles.height * blocks->tiles.width;
}

// The transformed input of one tile, for one group.
static int64_t tile_bytes(const ag_tiling *t, const ag_filter *filter) {
    return t->y.points * t->x.points * t->y.phases * t->x.phases * filter->channels *
           ag_winograd_kernels(filter)->term;
}

static int64_t groups_per_block(const ag_filter *filter) {
    return ag_min(filter->groups, ag_chunks_at_once(filter));
}

static int64_t weight_bytes(const ag_tiling *tiling, const ag_filter *filter, int64_t groups) {
    return groups * ag_tile_products(tiling) * ag_point_depth(filter) *
           ag_packed_row_bytes(ag_winograd_kernels(filter), filter->filters);
}

// A block's inputs and products should stay in L2, but each block streams all the weights: the
// larger those are, the more tiles it pays to take at once.
static int64_t tiles_per_block(const ag_tiling *tiling, const ag_filter *filter) {
    int64_t groups = groups_per_block(filter);
    int64_t chunk = ag_min(filter->filters, ag_chunk_filters()) * groups;
    int64_t bytes = tile_bytes(tiling, filter) * groups +
                    tiling->y.points * tiling->x.points * chunk * ag_winograd_kernels(filter)->word;
    int64_t budget =
        ag_clamp(weight_bytes(tiling, filter, groups) / 2, AG_L2_BUDGET, MOST_INPUT_BYTES);
    return ag_clamp(budget / bytes / AG_TILE_ROWS * AG_TILE_ROWS, 2 * AG_TILE_ROWS, MOST_TILES);
}

// Vector operations of a one-dimensional transform, its stores included.
static double input_operations(const ag_axis_tiling *axis) {
    return axis->points * (1.5 + axis->points * 0.4);
}

static double output_operations(const ag_axis_tiling *axis) {
    return axis->points + axis->outputs * (1.5 + axis->points * 0.35);
}

static double tiling_cycles(const ag_tile_blocks *blocks, const ag_convolution *c,
                            bool single_use) {
    const ag_filter *filter = c->filter;
    const ag_tiling *tiling = &blocks->tiling;
    const ag_axis_tiling *y = &tiling->y, *x = &tiling->x;
    int64_t tiles = all_tiles(blocks, c), points = y->points * x->points;
    int64_t groups = groups_per_block(filter), lanes = ag_winograd_kernels(filter)->lanes;
    double passes = (double)ag_ceil_div(tiles, tiles_per_block(tiling, filter));
    double sets = (double)filter->groups / (double)groups;

    int64_t depth = ag_ceil_div(ag_tile_products(tiling) * ag_point_depth(filter), points);
    double rows =
        (double)ag_max(tiles, 3) * (double)(points * filter->groups);  // few wait on loads
    double products =
        ag_multiply_cycles(ag_winograd_kernels(filter), rows, depth, filter->filters) *
        (y->points == 8 ? 1.03 : 1);
    double calls =
        25 * passes *
        (double)(points * filter->groups * ag_ceil_div(filter->filters, ag_chunk_filters()));

    double in_vectors =
        (double)(y->phases * ag_ceil_div(x->phases * ag_point_depth(filter) * groups, lanes));
    double out_vectors = (double)ag_ceil_div(filter->filters * groups, lanes);
    double transforms =
        in_vectors * ((x->outputs + 1) * input_operations(y) + y->points * input_operations(x)) +
        out_vectors * (y->points * output_operations(x) +
                       x->outputs * (output_operations(y) + 2 * y->outputs));
    // Wide vectors move a whole cache line in each load and store.
    double per_operation = lanes >= 16 ? 0.9 : 0.65;
    double runs = sets * 700 * ((double)tiles / (double)blocks->tiles.width + passes);

    // Transformed inputs that outgrow L2 are written there once, and read back for each chunk.
    double inputs = (double)(tiles * tile_bytes(tiling, filter) * filter->groups);
    double chunks = (double)ag_ceil_div(filter->filters, ag_chunk_filters());
    double spill = inputs / passes / sets > 3 * AG_L2_BUDGET ? inputs * (chunks + 2) / 28 : 0;
    double bytes = (double)weight_bytes(tiling, filter, filter->groups);
    double rest = calls + runs + (double)tiles * sets * transforms * per_operation +
                  ag_stream_cycles(bytes, passes) + spill;
    // A step of an integer sum, direct or not, takes as long as several of a float one.
    if (filter->integer.pieces) return products + rest / 2 + (single_use ? bytes * 0.5 : 0);
    // Measuring a tile's loudness takes little beside its transforms, but is done for each group.
    rest += 100 * (double)(tiles * (filter->groups - 1));
    return products + rest + (single_use ? bytes * (ag_cpu->lanes >= 8 ? 0.15 : 0.3) : 0);
}

static bool has_kernels(const ag_tiling *tiling, const ag_filter *filter) {
    const ag_axis_tiling *y = &tiling->y, *x = &tiling->x;
    if (filter->integer.pieces) {
        return y->taps == 3 && x->taps == 3 && y->outputs == 4 && y->phases * x->phases == 1;
    }
    if (filter->kernels->type == AG_FLOAT16 &&
        ag_max(y->outputs, x->outputs) > AG_MOST_HALF_OUTPUTS) {
        return false;
    }
    return ag_winograd_exists(y->points, y->outputs) && ag_winograd_exists(x->points, x->outputs) &&
           y->points * x->points > 1;
}

// A filter keeps only a few sets of transformed weights. Large float32 ones take as long to make as
// many runs on a small image, so there they get no more tiles to choose from than are kept. The
// largest tile is not among those, as it suits only large images.
static bool has_few_choices(const ag_convolution *c) {
    const ag_filter *filter = c->filter;
    return ag_winograd_kernels(filter) == ag_cpu && ag_pixels(c->out.size) < SMALL_IMAGE_PIXELS &&
           filter->groups * filter->filters * ag_filter_depth(filter) * 4 >= LARGE_FILTER_BYTES;
}

static double estimate(ag_plan *plan, const ag_conv2d_options *options) {
    const ag_convolution *c = &plan->convolution;
    const ag_filter *filter = c->filter;
    double best = INFINITY;
    if (options->algorithm == AG_DIRECT || !filter->transforms ||
        (filter->size.height == 1 && filter->size.width == 1)) {
        return best;
    }
    // Winograd's rounding could turn a sum of non-negative terms negative, unless a clamp follows.
    if (filter->has_one_sign && c->epilogue.low < 0) return best;
    int choices = has_few_choices(c) ? AG_KEPT_TRANSFORMS : AG_MAX_POINTS;
    for (int points = ag_winograd_kernels(filter)->most_points; choices && points >= 3; points--) {
        ag_tile_blocks blocks = {.tiling = {tile_axis(filter, filter->size.height, c->stride.height,
                                                      c->dilation.height, points),
                                            tile_axis(filter, filter->size.width, c->stride.width,
                                                      c->dilation.width, points)}};
        if (!has_kernels(&blocks.tiling, filter) ||
            (has_few_choices(c) &&
             ag_max(blocks.tiling.y.outputs, blocks.tiling.x.outputs) == AG_MAX_OUTPUTS) ||
            tile_bytes(&blocks.tiling, filter) * groups_per_block(filter) >
                MOST_INPUT_BYTES / (2 * AG_TILE_ROWS)) {
            continue;
        }
        choices--;
        count_tiles(&blocks, c);
        double cycles = tiling_cycles(&blocks, c, options->single_use);
        if (cycles < best) best = cycles, plan->winograd = blocks;
    }
    return best * 1.05;  // a close call is not worth the memory of a second set of weights
}

int64_t ag_chunks_at_once(const ag_filter *filter) {
    return ag_max(ag_chunk_filters() / filter->filters, 1);
}

ag_span ag_tile_span(const ag_plan *plan, int axis, int64_t first, int64_t tiles) {
    const ag_axis_tiling *along =
        axis == AG_H ? &plan->winograd.tiling.y : &plan->winograd.tiling.x;
    ag_span span = ag_input_span(&plan->convolution, axis, first, 1);
    span.count = (tiles - 1) * along->outputs + along->points;
    span.stride *= along->lattice, span.taps = along->phases;
    return span;
}

static void lay_out(ag_plan *plan) {
    const ag_convolution *c = &plan->convolution;
    const ag_filter *filter = c->filter;
    ag_tile_blocks *blocks = &plan->winograd;
    const ag_axis_tiling *y = &blocks->tiling.y, *x = &blocks->tiling.x;
    int64_t tiles = plan->grid.block[AG_W], points = y->points * x->points,
            phases = y->phases * x->phases;
    int64_t channels =
        filter->channels * ag_groups_under(filter, ag_chunk_filters(), plan->grid.block[AG_C]);

    const int64_t term = ag_winograd_kernels(filter)->term,
                  word = ag_winograd_kernels(filter)->word;
    // Transposing wants long runs; otherwise a run's half-transformed input should stay in L1.
    bool usable = ag_is_usable(&c->in, c->reads) && ag_is_usable(&c->out, c->writes);
    int64_t column_bytes = y->points * phases * channels * term;
    int64_t run = (usable ? 2 * AG_L1_BUDGET : AG_L2_BUDGET) / (column_bytes * x->outputs);
    blocks->run = ag_part_size(ag_min(blocks->tiles.width, tiles), ag_max(run, 2), 1);

    ag_span down = ag_tile_span(plan, AG_H, 0, 1),
            across = ag_tile_span(plan, AG_W, 0, blocks->run);
    int64_t run_outputs = y->points * blocks->run * x->outputs * ag_chunk_filters() * 4;
    int64_t tile[] = {1, y->outputs, x->outputs, ag_chunk_filters()};
    int64_t staged = ag_max(ag_patch_bytes(down, across, channels, c->reads), run_outputs);
    // Redoing a tile directly stages at most each output's whole window.
    int64_t redo =
        ag_direct_scratch(c, tile, 1) +
        ag_pixels(tile) * (ag_filter_depth(filter) * groups_per_block(filter) + tile[AG_C]) * 4;

    int64_t total = 0;
    blocks->input_point_bytes = ag_spread_stride(tiles * phases * channels * term);
    blocks->product_point_bytes = ag_spread_stride(tiles * ag_chunk_filters() * word);
    blocks->offsets = ag_reserve(&total, (2 * tiles + 4 * phases) * 8);
    blocks->inputs = ag_reserve(&total, points * blocks->input_point_bytes);
    blocks->products = ag_reserve(&total, points * blocks->product_point_bytes);
    blocks->halfway = ag_reserve(
        &total, ag_max(column_bytes * across.count, run_outputs) + y->points * 2 * AG_CACHE_LINE);
    blocks->staged = ag_reserve(&total, ag_max(staged, redo));
    blocks->guard = ag_reserve(&total, ag_guard_bytes(across.count));
    plan->scratch_bytes = total;
}

static ag_status prepare(ag_plan *plan, int64_t tasks) {
    const ag_convolution *c = &plan->convolution;
    const ag_filter *filter = c->filter;
    const ag_tiling *tiling = &plan->winograd.tiling;
    int64_t tiles = all_tiles(&plan->winograd, c), most = tiles_per_block(tiling, filter);
    int64_t chunks = ag_ceil_div(filter->filters, ag_chunk_filters());
    ag_grid *grid = &plan->grid;
    *grid = ag_one_block((int64_t[]){1, 1, tiles, filter->groups * chunks});
    if (tiles > most + most / 2) ag_limit(grid, AG_W, most, AG_TILE_ROWS);
    grid->block[AG_C] = groups_per_block(filter) * chunks;
    // Sharing out tiles repeats the streaming of weights, and sharing out filters the transforms.
    ag_divide(grid, AG_W, tasks, 2 * AG_TILE_ROWS, AG_TILE_ROWS);
    if (filter->groups == 1) {
        ag_divide(grid, AG_C, ag_blocks(grid) < tasks / 2 ? tasks / 4 * ag_blocks(grid) : 1, 1, 1);
    }
    lay_out(plan);
    return ag_acquire_transformed(c->filter, tiling, &plan->winograd.weights);
}

const ag_method ag_winograd = {"winograd", estimate, prepare, ag_run_winograd};
