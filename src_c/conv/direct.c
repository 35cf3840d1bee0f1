// Convolution as implicit GEMM. A row of A is an output pixel, and the kernel finds its window
// through a list of offsets, so no im2row matrix is stored. The grid's channels count panels.
#include <math.h>

#include "conv/convolution.h"
#include "conv/multiply.h"
#include "conv/padding_rows.h"
#include "runtime/memory.h"

enum {
    FEWEST_PIXELS = 48,  // to repay streaming the weights
    MOST_PIXELS = 1536,
    STAGED_BYTES = 1 << 20,
};

typedef struct scratch_layout {
    int64_t a_rows, c_rows, taps, sink, patch;
} scratch_layout;

static scratch_layout lay_out(const ag_convolution *c, const int64_t size[AG_IMAGE_AXES]) {
    int64_t total = 0, pixels = ag_pixels(size);
    scratch_layout layout;
    layout.a_rows = ag_reserve(&total, pixels * 8);
    layout.c_rows = ag_reserve(&total, pixels * 8);
    layout.taps =
        ag_reserve(&total, ag_filter_runs(c->filter) * ag_max(c->filter->integer.pieces, 1) * 8);
    layout.sink = ag_reserve(&total, ag_sink_bytes(c, size));
    layout.patch = total;
    return layout;
}

// Joined taps need adjacent pixels, and a run of bytes is read on to the end of its last element.
static bool has_gaps(const ag_convolution *c) {
    const ag_filter *filter = c->filter;
    int64_t pixel = filter->channels * ag_type_bytes(c->reads);
    if (filter->joins_taps && c->in.stride[AG_W] != pixel) return true;
    return ag_run_words(filter) * c->kernels->word !=
           pixel * (filter->joins_taps ? filter->size.width : 1);
}

static bool needs_staging(const ag_convolution *c) {
    ag_span y = ag_input_span(c, AG_H, 0, c->out.size[AG_H]);
    ag_span x = ag_input_span(c, AG_W, 0, c->out.size[AG_W]);
    return has_gaps(c) || ag_must_stage(&c->in, &y, &x, c->reads);
}

int64_t ag_direct_scratch(const ag_convolution *c, const int64_t size[AG_IMAGE_AXES],
                          int64_t groups) {
    int64_t bytes = lay_out(c, size).patch;
    if (!needs_staging(c)) return bytes;
    return bytes + AG_CACHE_LINE +
           ag_patch_bytes(ag_input_span(c, AG_H, 0, size[AG_H]),
                          ag_input_span(c, AG_W, 0, size[AG_W]),
                          size[AG_N] * groups * c->filter->channels, c->reads);
}

// Each pixel starts from its bias, adds those of its taps that are on the image, and is clamped.
static void multiply_tap_by_tap(const ag_convolution *c, const ag_box *box,
                                const ag_gemm_args *args) {
    const ag_span down = ag_input_span(c, AG_H, box->first[AG_H], box->size[AG_H]),
                  across = ag_input_span(c, AG_W, box->first[AG_W], box->size[AG_W]);
    for (int64_t pixel = 0; pixel < args->rows; pixel++) {
        ag_range rows = ag_taps_within(&down, pixel / across.count % down.count, c->in.size[AG_H]);
        ag_range columns = ag_taps_within(&across, pixel % across.count, c->in.size[AG_W]);
        ag_gemm_args one = *args;
        one.a_rows += pixel, one.c_rows += pixel, one.rows = one.taps = 1, one.depth = 0;
        one.epilogue.low = -INFINITY, one.epilogue.high = INFINITY;
        ag_cpu->gemm(&one);
        one.epilogue.bias = NULL, one.epilogue.addend = args->c, one.depth = args->depth;
        for (int64_t y = rows.first; y < rows.end; y++) {
            for (int64_t tap = y * across.taps + columns.first; tap < y * across.taps + columns.end;
                 tap++) {
                one.a_taps = args->a_taps + tap, one.b_first = tap * args->depth;
                ag_multiply(ag_cpu, &one, AG_DEPTH_BLOCK);
            }
        }
        one.depth = 0;
        one.epilogue.low = args->epilogue.low, one.epilogue.high = args->epilogue.high;
        ag_cpu->gemm(&one);
    }
}

void ag_direct_box(const ag_convolution *c, const ag_box *box, char *scratch) {
    const ag_filter *filter = c->filter;
    scratch_layout layout = lay_out(c, box->size);
    int64_t first = box->first[AG_C], end = first + box->size[AG_C];
    int64_t first_group = ag_floor_div(first, filter->filters);
    int64_t groups = ag_ceil_div(end, filter->filters) - first_group;

    ag_image in = c->in;
    ag_narrow(&in, AG_N, box->first[AG_N], box->size[AG_N], 1);
    ag_narrow(&in, AG_C, first_group * filter->channels, groups * filter->channels, 1);
    ag_patch patch = (has_gaps(c) ? ag_stage : ag_patch_of)(
        &in, ag_input_span(c, AG_H, box->first[AG_H], box->size[AG_H]),
        ag_input_span(c, AG_W, box->first[AG_W], box->size[AG_W]), c->reads, c->padding_value,
        scratch + layout.patch);
    ag_sink sink = ag_open_box(c, box, scratch + layout.sink);

    int64_t *a_rows = (int64_t *)(scratch + layout.a_rows),
            *c_rows = (int64_t *)(scratch + layout.c_rows);
    const int64_t *steps = sink.image.stride;
    ag_list_pixels(a_rows, box->size, patch.image.stride[AG_N], ag_window_step(&patch, AG_H),
                   ag_window_step(&patch, AG_W));
    ag_list_pixels(c_rows, box->size, steps[AG_N], steps[AG_H], steps[AG_W]);
    ag_gemm_args args = {.a_rows = a_rows,
                         .b_depth = ag_packed_depth(filter),
                         .c_rows = c_rows,
                         .rows = ag_pixels(box->size)};
    int64_t *taps = (int64_t *)(scratch + layout.taps), runs = ag_filter_runs(filter);
    ag_set_taps(&args, taps, filter->size,
                (ag_size2d){ag_tap_step(&patch, AG_H), ag_tap_step(&patch, AG_W)}, filter->channels,
                filter->joins_taps);
    args.depth = ag_run_words(filter);
    for (; args.taps < runs * filter->integer.pieces; args.taps++) {
        taps[args.taps] = taps[args.taps - runs];
    }

    for (int64_t i = 0, at = first; i < groups; i++, at += args.columns) {
        int64_t group = first_group + i, within = at - group * filter->filters;
        args.a = patch.image.data + i * filter->channels * ag_type_bytes(c->reads);
        args.b = ag_filter_panels(filter, group, within);
        args.c = sink.image.data + (at - first) * ag_type_bytes(c->writes);
        args.columns = ag_min(end - at, filter->filters - within);
        args.epilogue = ag_epilogue_of(c, at);
        if (sink.addend) args.epilogue.addend = sink.addend + (at - first) * c->kernels->word;
        if (filter->integer.pieces) {
            ag_multiply_padded_bytes(c, box, &args);
        } else if (filter->tap_by_tap) {
            multiply_tap_by_tap(c, box, &args);
        } else {
            ag_multiply(c->kernels, &args, c->kernels->depth_block);
        }
    }
    ag_close_box(c, &sink);
}

// As many pixels as keep the input that one pass over the weights reads in L2.
static int64_t pixels_per_block(const ag_convolution *c) {
    const ag_filter *filter = c->filter;
    int64_t fresh = ag_min(c->stride.height, filter->size.height) *
                    ag_min(c->stride.width, filter->size.width) * filter->channels;
    int64_t floats = filter->integer.pieces ? fresh / 4 : ag_min(fresh, AG_DEPTH_BLOCK);
    // Several groups, or a pass after the GEMM, come back to the same lines of the output.
    bool revisits = filter->groups > 1 || c->activation.kind != AG_IDENTITY ||
                    !ag_is_usable(&c->out, c->writes);
    if (revisits) floats = (floats + ag_min(filter->filters, AG_DEPTH_BLOCK)) * filter->groups;
    int64_t pixels =
        ag_clamp(AG_L2_BUDGET / c->kernels->word / ag_max(floats, 1), FEWEST_PIXELS, MOST_PIXELS);
    if (fresh * pixels * 4 > STAGED_BYTES && needs_staging(c)) pixels = STAGED_BYTES / 4 / fresh;

    return ag_max(pixels, AG_TILE_ROWS);
}

static double estimate(ag_plan *plan, const ag_conv2d_options *options) {
    (void)options;
    const ag_convolution *c = &plan->convolution;
    const ag_filter *filter = c->filter;
    if (filter->depthwise) return INFINITY;
    int64_t depth = ag_packed_depth(filter), pixels = ag_pixels(c->out.size);
    double weight_bytes =
        (double)(filter->groups * depth * ag_packed_row_bytes(filter->kernels, filter->filters));

    // Each run restarts the kernel's loop, which costs about as much as a term of the sum.
    return ag_multiply_cycles(filter->kernels, (double)(pixels * filter->groups),
                              depth + ag_filter_runs(filter), filter->filters) +
           ag_stream_cycles(weight_bytes, 1 + (double)pixels / 128);
}

static ag_status prepare(ag_plan *plan, int64_t tasks) {
    ag_convolution *c = &plan->convolution;
    const ag_filter *filter = c->filter;
    bool pointwise = filter->size.height == 1 && filter->size.width == 1;
    if (pointwise && c->stride.height == 1 && c->stride.width == 1 && !c->origin.height &&
        !c->origin.width && c->in.size[AG_H] == c->out.size[AG_H] &&
        c->in.size[AG_W] == c->out.size[AG_W]) {
        ag_join_rows((ag_image *[]){&c->in, &c->out, &c->residual}, c->residual.data ? 3 : 2);
    }
    ag_grid *grid = &plan->grid;
    *grid = ag_one_block(c->out.size);
    int64_t panel = filter->kernels->panel, panels = ag_ceil_div(filter->filters, panel);
    grid->size[AG_C] = grid->block[AG_C] = filter->groups * panels;
    // Blocks of a few rows share most of their input rows; whole vectors transpose best.
    bool usable = ag_is_usable(&c->out, c->writes);
    ag_limit_pixels(grid, pixels_per_block(c), pointwise ? 1 : 4, usable ? AG_TILE_ROWS : 48);
    int64_t pixels = ag_pixels(grid->block);
    if (!usable) {
        ag_limit(grid, AG_C, AG_L2_BUDGET / 4 / pixels / ag_min(panel, filter->filters), 1);
    }
    if (filter->groups > 1) {
        int64_t groups = AG_L2_BUDGET / 4 / pixels / ag_max(filter->channels, 1);
        ag_limit(grid, AG_C, groups * panels, panels);
    }
    // Threads share out whichever is larger, the weights or the pixels, and each reads the other.
    if (filter->filters > ag_pixels(c->out.size)) ag_divide(grid, AG_C, tasks, 1, 1);
    ag_divide(grid, AG_N, tasks, 1, 1);
    ag_divide(grid, AG_H, tasks, ag_ceil_div(FEWEST_PIXELS / 2, grid->block[AG_W]), 1);
    ag_divide(grid, AG_W, tasks, FEWEST_PIXELS / 2, AG_TILE_ROWS);
    ag_divide(grid, AG_C, tasks, 1, 1);

    const int64_t *block = grid->block;
    do {
        int64_t size[] = {block[AG_N], block[AG_H], block[AG_W],
                          block[AG_C] * ag_min(panel, filter->filters)};
        plan->scratch_bytes =
            ag_direct_scratch(c, size, ag_groups_under(filter, panel, block[AG_C]));
    } while (plan->scratch_bytes > AG_MOST_SCRATCH && ag_halve_pixels(grid));
    return AG_OK;
}

static void run(const ag_plan *plan, const ag_box *block, char *scratch) {
    const ag_filter *filter = plan->convolution.filter;
    ag_box box = *block;
    int64_t end =
        ag_unit_start(filter, filter->kernels->panel, block->first[AG_C] + block->size[AG_C]);
    box.first[AG_C] = ag_unit_start(filter, filter->kernels->panel, block->first[AG_C]);
    box.size[AG_C] = end - box.first[AG_C];
    ag_direct_box(&plan->convolution, &box, scratch);
}

const ag_method ag_direct = {"direct", estimate, prepare, run};
