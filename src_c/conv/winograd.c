// Winograd convolution of one block of tiles, fused so that it stays in cache: transform the
// inputs, and then, a chunk of filters at a time, multiply at every point and transform back.
#include "conv/winograd.h"

#include <math.h>
#include <string.h>

#include "conv/multiply.h"
#include "conv/transformed.h"
#include "conv/winograd_guard.h"
#include "runtime/memory.h"

enum { SHORT_SUM = 32 };

typedef struct task {
    const ag_plan *plan;
    const ag_kernels *kernels;
    const ag_axis_tiling *y, *x;
    char *scratch;
    int64_t first_tile, tiles;
    int64_t first_group, channels;     // the channels of all the task's groups
    bool uneven[AG_MOST_BLOCK_TILES];  // tiles to compute directly: see winograd_guard.h
    int64_t even_tiles;
} task;

// Consecutive tiles of one row of one lattice.
typedef struct run {
    int64_t index, tiles;  // within the task
    int64_t image, top, left;
} run;

static run run_at(const task *work, int64_t index, int64_t most) {
    const ag_tile_blocks *blocks = &work->plan->winograd;
    int64_t tile = work->first_tile + index;
    int64_t column = tile % blocks->tiles.width, rest = tile / blocks->tiles.width;
    int64_t left = rest % blocks->lattices.width;
    rest /= blocks->lattices.width;
    int64_t row = rest % blocks->tiles.height;
    rest /= blocks->tiles.height;
    return (run){index, ag_min(most, ag_min(work->tiles - index, blocks->tiles.width - column)),
                 rest / blocks->lattices.height,
                 rest % blocks->lattices.height + row * work->y->outputs * work->y->lattice,
                 left + column * work->x->outputs * work->x->lattice};
}

// The rows and columns of outputs that a run has, which may be none at a lattice's far edge.
static ag_size2d outputs_of(const task *work, const run *at) {
    const ag_axis_tiling *y = work->y, *x = work->x;
    const int64_t *size = work->plan->convolution.out.size;
    return (ag_size2d){
        ag_steps_within(at->top, y->lattice, y->outputs, size[AG_H]).end,
        ag_steps_within(at->left, x->lattice, at->tiles * x->outputs, size[AG_W]).end};
}

static void transform_down(const task *work, const ag_patch *patch, char *halfway,
                           int64_t row_bytes) {
    const ag_axis_tiling *y = work->y, *x = work->x;
    int64_t phase_bytes = work->channels * work->kernels->term,
            column_bytes = y->phases * x->phases * phase_bytes;
    ag_transform_args down = {.points = y->points,
                              .from_step = ag_window_step(patch, AG_H),
                              .to_step = row_bytes,
                              .outer = {x->phases, ag_tap_step(patch, AG_W), phase_bytes},
                              .inner = {patch->x.count, ag_window_step(patch, AG_W), column_bytes},
                              .width = work->channels,
                              .from_image = true};
    int64_t element = ag_type_bytes(work->kernels->type);
    if (down.outer.from_stride == down.width * element) {
        down.width *= x->phases, down.outer.count = 1;
    }
    if (down.inner.from_stride == down.width * element &&
        column_bytes == down.width * work->kernels->term) {
        down.width *= down.inner.count, down.inner.count = 1;
    }
    for (int64_t phase = 0; phase < y->phases; phase++) {
        down.from = patch->image.data + phase * ag_tap_step(patch, AG_H);
        down.to = halfway + phase * x->phases * phase_bytes;
        work->kernels->winograd_input(&down);
    }
}

// Down the whole run first, so that the columns that neighbouring tiles share are done once.
static void transform_input(task *work, const run *at) {
    const ag_convolution *c = &work->plan->convolution;
    const ag_tile_blocks *blocks = &work->plan->winograd;
    const ag_axis_tiling *y = work->y, *x = work->x;
    ag_image in = c->in;
    ag_narrow(&in, AG_N, at->image, 1, 1);
    ag_narrow(&in, AG_C, work->first_group * c->filter->channels, work->channels, 1);
    ag_span across = ag_tile_span(work->plan, AG_W, at->left, at->tiles);
    int64_t phase_bytes = work->channels * work->kernels->term,
            column_bytes = y->phases * x->phases * phase_bytes;
    int64_t row_bytes = ag_spread_stride(across.count * column_bytes);
    char *halfway = work->scratch + blocks->halfway;

    // Columns of zeros transform to zeros, so the side borders need not make the whole run staged.
    ag_range real = {0, across.count};
    if (c->padding_value == 0 && x->phases == 1) {
        real = ag_steps_within(across.first, across.stride, across.count, in.size[AG_W]);
    }
    for (int i = 0; i < y->points; i++) {
        char *row = halfway + i * row_bytes;
        if (real.first) memset(row, 0, (size_t)(real.first * column_bytes));
        if (real.end == across.count) continue;
        memset(row + real.end * column_bytes, 0,
               (size_t)((across.count - real.end) * column_bytes));
    }
    across.first += real.first * across.stride, across.count = real.end - real.first;
    if (across.count) {
        ag_tile_row row = {
            ag_patch_of(&in, ag_tile_span(work->plan, AG_H, at->top, 1), across,
                        work->kernels->type, c->padding_value, work->scratch + blocks->staged),
            real, at->tiles, outputs_of(work, at)};
        if (ag_is_float(work->kernels->type)) {  // integer transforms are exact
            ag_mark_uneven_tiles(work->plan, &row, work->scratch + blocks->guard,
                                 work->uneven + at->index);
        }
        transform_down(work, &row.patch, halfway + real.first * column_bytes, row_bytes);
    }
    work->kernels->winograd_input(
        &(ag_transform_args){.points = x->points,
                             .from = halfway,
                             .to = work->scratch + blocks->inputs + at->index * column_bytes,
                             .from_step = column_bytes,
                             .to_step = blocks->input_point_bytes,
                             .outer = {y->points, row_bytes, x->points * blocks->input_point_bytes},
                             .inner = {at->tiles, x->outputs * column_bytes, column_bytes},
                             .width = column_bytes / work->kernels->term});
}

// How many points from (i, j) on have the same phases.
static int points_alike(const ag_axis_tiling *y, const ag_axis_tiling *x, int i, int j) {
    if (x->long_phases < x->phases) return j < x->points - 1 ? x->points - 1 - j : 1;
    bool last_differs = y->long_phases < y->phases && i < y->points - 1;
    return (y->points - last_differs - i) * x->points - j;
}

// The more points, the more the output transform magnifies the rounding error of a long sum.
static int64_t longest_sum(const task *work) {
    if (ag_is_byte(work->kernels->type)) return work->kernels->depth_block;
    int64_t points = ag_max(work->y->points, work->x->points);
    return points == 8 ? 64 : points == 7 ? 128 : 256;
}

// Multiplies at every point for one chunk, whose products go `column` sums into their rows.
static void multiply_points(const task *work, int64_t group, int64_t first, int64_t filters,
                            int64_t column) {
    const ag_filter *filter = work->plan->convolution.filter;
    const ag_tile_blocks *blocks = &work->plan->winograd;
    const ag_axis_tiling *y = work->y, *x = work->x;
    int64_t *offsets = (int64_t *)(work->scratch + blocks->offsets),
            phase_bytes = work->channels * work->kernels->term;
    int64_t depth_block = longest_sum(work);
    ag_gemm_args args = {.a = work->scratch + blocks->inputs +
                              (group - work->first_group) * filter->channels * work->kernels->term,
                         .a_rows = offsets,
                         .b = ag_transformed_chunk(blocks->weights, group, first),
                         .c = work->scratch + blocks->products + column * work->kernels->word,
                         .c_rows = offsets + work->tiles,
                         .rows = work->even_tiles,
                         .columns = filters,
                         .short_parts = true,
                         .epilogue = {.low = -INFINITY, .high = INFINITY}};
    args.repeats.a = blocks->input_point_bytes, args.repeats.c = blocks->product_point_bytes;
    bool join = work->channels == filter->channels;
    for (int point = 0, count; point < y->points * x->points; point += count) {
        int i = point / x->points, j = point % x->points;
        ag_size2d phases = {ag_phases_at(y, i), ag_phases_at(x, j)};
        if (join && phases.width == x->phases) {
            phases = (ag_size2d){1, phases.height * phases.width};
        }
        ag_set_taps(&args, offsets + 2 * work->tiles, phases,
                    (ag_size2d){x->phases * phase_bytes, phase_bytes}, ag_point_depth(filter),
                    join);
        args.b_depth = args.taps * args.depth;
        // Short sums take too little time to be called one by one.
        count = args.b_depth > ag_min(depth_block, SHORT_SUM) ? 1 : points_alike(y, x, i, j);
        args.repeats.count = count - 1,
        args.repeats.b = args.b_depth * ag_packed_row_bytes(work->kernels, filters);
        ag_multiply(work->kernels, &args, depth_block);
        args.a += count * args.repeats.a, args.b += count * args.repeats.b,
            args.c += count * args.repeats.c;
    }
}

// The convolution that makes just the outputs of a run.
static ag_convolution narrow_to_run(const task *work, const run *at) {
    ag_convolution c = work->plan->convolution;
    const ag_axis_tiling *y = work->y, *x = work->x;
    const ag_size2d outputs = outputs_of(work, at);
    for (int i = 0; i < 2; i++) {
        ag_image *image = i ? &c.residual : &c.out;
        ag_narrow(image, AG_H, outputs.height ? at->top : 0, outputs.height, y->lattice);
        ag_narrow(image, AG_W, outputs.width ? at->left : 0, outputs.width, x->lattice);
    }
    c.origin.height += at->top * c.stride.height, c.stride.height *= y->lattice;
    c.origin.width += at->left * c.stride.width, c.stride.width *= x->lattice;
    return c;
}

static ag_box box_of_run(const ag_convolution *narrowed, const run *at, int64_t first,
                         int64_t filters) {
    return (ag_box){{at->image, 0, 0, first},
                    {1, narrowed->out.size[AG_H], narrowed->out.size[AG_W], filters}};
}

static int64_t product_row_bytes(const ag_filter *filter) {
    return ag_packed_row_bytes(ag_winograd_kernels(filter),
                               ag_min(ag_chunk_filters(), filter->groups * filter->filters));
}

// A NaN or an infinity spreads over its whole tile, where it belongs only in the windows that cover
// it. So a run that has one is gone through tile by tile, and the tiles at fault are done directly.
static void transform_output(const task *work, const run *at, int64_t first, int64_t filters) {
    const ag_tile_blocks *blocks = &work->plan->winograd;
    const ag_axis_tiling *y = work->y, *x = work->x;
    ag_convolution c = narrow_to_run(work, at);
    ag_box box = box_of_run(&c, at, first, filters);
    if (!ag_pixels(box.size)) return;
    int64_t tile_bytes = product_row_bytes(c.filter),
            column_bytes = ag_packed_row_bytes(work->kernels, filters);
    int64_t row_bytes = ag_spread_stride(at->tiles * x->outputs * column_bytes);
    char *halfway = work->scratch + blocks->halfway, *staged = work->scratch + blocks->staged;
    work->kernels->winograd_output(&(ag_transform_args){
        .points = x->points,
        .from = work->scratch + blocks->products + at->index * tile_bytes,
        .to = halfway,
        .from_step = blocks->product_point_bytes,
        .to_step = column_bytes,
        .outer = {y->points, x->points * blocks->product_point_bytes, row_bytes},
        .inner = {at->tiles, tile_bytes, x->outputs * column_bytes},
        .width = filters,
        .outputs = x->outputs});

    ag_sink sink = ag_open_box(&c, &box, staged);
    ag_epilogue epilogue = ag_epilogue_of(&c, first);
    epilogue.addend = sink.addend;
    bool finite = work->kernels->winograd_output(
        &(ag_transform_args){.points = y->points,
                             .from = halfway,
                             .to = sink.image.data,
                             .from_step = row_bytes,
                             .to_step = sink.image.stride[AG_H],
                             .inner = {box.size[AG_W], column_bytes, sink.image.stride[AG_W]},
                             .width = filters,
                             .outputs = y->outputs,
                             .kept = (int)box.size[AG_H],
                             .epilogue = &epilogue});
    if (finite) {
        ag_close_box(&c, &sink);
    } else if (at->tiles == 1) {
        ag_direct_box(&c, &box, staged);
    } else {
        for (int64_t i = 0; i < at->tiles; i++) {
            run tile = run_at(work, at->index + i, 1);
            transform_output(work, &tile, first, filters);
        }
    }
}

// Scratch holds the inputs of one tile, and the outputs of one chunk of filters.
static void compute_directly(const task *work, int64_t index, int64_t first, int64_t filters) {
    run tile = run_at(work, index, 1);
    ag_convolution c = narrow_to_run(work, &tile);
    ag_box box = box_of_run(&c, &tile, first, filters);
    if (ag_pixels(box.size)) ag_direct_box(&c, &box, work->scratch + work->plan->winograd.staged);
}

// For the `wide` kernels, which have no transforms.
static void compute_all_directly(const task *work, int64_t first, int64_t end) {
    const ag_filter *filter = work->plan->convolution.filter;
    for (int64_t filters; first < end; first += filters) {
        filters = ag_min(ag_chunk_filters(), filter->filters - first % filter->filters);
        for (int64_t i = 0; i < work->tiles; i++) compute_directly(work, i, first, filters);
    }
}

// Lists the even tiles as the rows of the products.
static void list_even_tiles(task *work) {
    const ag_filter *filter = work->plan->convolution.filter;
    int64_t *a_rows = (int64_t *)(work->scratch + work->plan->winograd.offsets);
    int64_t *c_rows = a_rows + work->tiles;
    const int64_t a_step = work->y->phases * work->x->phases * work->channels * work->kernels->term;
    const int64_t c_step = product_row_bytes(filter);
    int64_t count = 0;
    for (int64_t i = 0; i < work->tiles; i++) {
        a_rows[count] = i * a_step;
        c_rows[count] = i * c_step;
        count += !work->uneven[i];
    }
    work->even_tiles = count;
}

// Adds to `runs` the stretches of even tiles in one run, and returns how many there are.
static int64_t list_even_runs(const task *work, run whole, run *runs) {
    int64_t count = 0;
    for (int64_t first = 0, end; first < whole.tiles; first = end + 1) {
        end = first;
        while (end < whole.tiles && !work->uneven[whole.index + end]) end++;
        if (end == first) continue;
        runs[count++] = (run){whole.index + first, end - first, whole.image, whole.top,
                              whole.left + first * work->x->outputs * work->x->lattice};
    }
    return count;
}

void ag_run_winograd(const ag_plan *plan, const ag_box *block, char *scratch) {
    const ag_filter *filter = plan->convolution.filter;
    const ag_tile_blocks *blocks = &plan->winograd;
    int64_t chunk = ag_chunk_filters(), first_unit = block->first[AG_C];
    int64_t first = ag_unit_start(filter, chunk, first_unit);
    int64_t end = ag_unit_start(filter, chunk, first_unit + block->size[AG_C]);
    task work = {plan,
                 ag_winograd_kernels(filter),
                 &blocks->tiling.y,
                 &blocks->tiling.x,
                 scratch,
                 block->first[AG_W],
                 block->size[AG_W],
                 .first_group = first / filter->filters};
    work.channels = (ag_ceil_div(end, filter->filters) - work.first_group) * filter->channels;

    if (!plan->convolution.kernels->winograd_input) {
        compute_all_directly(&work, first, end);
        return;
    }

    run runs[AG_MOST_BLOCK_TILES];
    int64_t count = 0;
    for (int64_t done = 0; done < work.tiles;) {
        const run next = run_at(&work, done, blocks->run);
        transform_input(&work, &next);
        count += list_even_runs(&work, next, runs + count);
        done += next.tiles;
    }
    list_even_tiles(&work);
    while (first < end) {
        int64_t filters = 0;
        for (int64_t i = 0; i < ag_chunks_at_once(filter) && first + filters < end; i++) {
            int64_t at = first + filters, within = at % filter->filters;
            int64_t width = ag_min(chunk, filter->filters - within);
            if (count) multiply_points(&work, at / filter->filters, within, width, filters);
            filters += width;
        }
        for (int64_t i = 0; i < count; i++) transform_output(&work, &runs[i], first, filters);
        for (int64_t i = 0; work.even_tiles < work.tiles && i < work.tiles; i++) {
            if (work.uneven[i]) compute_directly(&work, i, first, filters);
        }
        first += filters;
    }
}
