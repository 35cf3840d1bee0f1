#include "ops/correlation_block.h"

#include "runtime/cpu.h"
#include "tensor/reduce.h"

ag_span ag_pixels_under(const ag_correlation_attrs *attrs, int axis, int64_t first, int64_t count) {
    const int64_t origin = axis == AG_H ? attrs->max_displacement.height - attrs->padding.top
                                        : attrs->max_displacement.width - attrs->padding.left;
    const bool boxes = attrs->kernel_size > 1;  // which need every position under them
    return (ag_span){.first = origin + first * attrs->stride1,
                     .count = boxes ? (count - 1) * attrs->stride1 + attrs->kernel_size : count,
                     .stride = boxes ? 1 : attrs->stride1,
                     .taps = 1,
                     .dilation = attrs->stride2};
}

// ---- The costs of single pixels

// A's block, padded, with rows that do not share cache sets, as the kernel reads down its columns.
static ag_image stage_a(const ag_image *a, ag_span y, ag_span x, char *scratch) {
    ag_image block =
        ag_dense_image(scratch, AG_FLOAT32, (int64_t[]){1, y.count, x.count, a->size[AG_C]});
    block.stride[AG_H] = ag_spread_stride(block.stride[AG_H]);
    for (int64_t i = 0; i < y.count; i++) {
        ag_stage(a, ag_plain_span(ag_position(&y, i, 0), 1), x, AG_FLOAT32, 0,
                 ag_pixel(&block, 0, i, 0));
    }
    return block;
}

// Meets the `columns` of A's block with one row of B. `args` has the rows, and points at A's first
// column and at its costs, which are `cost_stride` from the next column's.
static void correlate_row(const ag_correlation_schedule *schedule, const ag_image *b, int64_t row,
                          ag_span x, ag_range columns, ag_dot_args args, int64_t cost_stride,
                          char *scratch) {
    const char *a = args.a;
    char *costs = args.c;
    const int64_t width = b->size[AG_W];
    const ag_span all = ag_displaced(x, schedule->displacements.width);
    for (int64_t done = 0; done < all.taps; done += schedule->staged_displacements) {
        ag_span some = all;
        some.first += done * all.dilation;
        some.taps = ag_min(schedule->staged_displacements, all.taps - done);
        if (!args.distance && !ag_covered(&some, width).count) continue;
        const ag_patch patch = ag_patch_of(b, ag_plain_span(row, 1), some, AG_FLOAT32, 0, scratch);
        args.b_stride = ag_tap_step(&patch, AG_W);
        for (int64_t j = columns.first; j < columns.end; j++) {
            const ag_range dx =
                args.distance ? (ag_range){0, some.taps} : ag_taps_within(&some, j, width);
            args.a = a + j * args.depth * 4;
            args.b = ag_pixel(&patch.image, 0, 0, ag_position(&patch.x, j, dx.first));
            args.c = costs + j * cost_stride + (done + dx.first) * 4;
            args.columns = dx.end - dx.first;
            ag_vector->dot(&args);
        }
    }
}

// Fills `costs` for the positions `y` by `x` of image `n`.
static void correlate_pixels(const ag_correlation_schedule *schedule, int64_t n, ag_span y,
                             ag_span x, const ag_image *costs, char *scratch) {
    ag_image a = schedule->a;
    ag_image b = schedule->b;
    ag_narrow(&a, AG_N, n, 1, 1);
    ag_narrow(&b, AG_N, n, 1, 1);
    const int64_t height = a.size[AG_H];
    const int64_t channels = a.size[AG_C];
    const ag_image block = stage_a(&a, y, x, scratch + schedule->scratch.a_block);
    const ag_span b_y = ag_displaced(y, schedule->displacements.height);
    // A product with padding is zero, but a distance from it is not.
    const bool skips_padding = schedule->attrs.is_multiply;
    ag_range rows = {0, y.count};
    ag_range columns = {0, x.count};
    if (skips_padding) {
        ag_fill_image(costs, 0);
        rows = ag_steps_within(y.first, y.stride, y.count, height);
        columns = ag_steps_within(x.first, x.stride, x.count, a.size[AG_W]);
    }
    // Row i of A at displacement dy meets the same row of B as row i + `row_step` does at
    // displacement dy - `dy_step`. All those are the rows of one call of the kernel.
    const int64_t common = ag_gcd(y.stride, y.dilation);
    const int64_t row_step = y.dilation / common;
    const int64_t dy_step = y.stride / common;
    const int64_t dy_bytes = schedule->displacements.width * 4;
    ag_dot_args args = {.a_stride = row_step * block.stride[AG_H],
                        .c_stride = row_step * costs->stride[AG_H] - dy_step * dy_bytes,
                        .depth = channels,
                        .scale = schedule->attrs.kernel_size > 1 ? 1 : 1 / (float)channels,
                        .distance = !skips_padding};
    for (int64_t i = rows.first; i < rows.end; i++) {
        // Each row of B is taken once, with the first row of A that it meets.
        const int64_t first_dy = i - row_step < rows.first ? 0 : ag_max(b_y.taps - dy_step, 0);
        for (int64_t dy = first_dy; dy < b_y.taps; dy++) {
            const int64_t row = ag_position(&b_y, i, dy);
            if (skips_padding && (row < 0 || row >= height)) continue;
            args.rows = ag_min(ag_ceil_div(rows.end - i, row_step), dy / dy_step + 1);
            args.a = ag_pixel(&block, 0, i, 0);
            args.c = ag_pixel(costs, 0, i, 0) + dy * dy_bytes;
            correlate_row(schedule, &b, row, x, columns, args, costs->stride[AG_W],
                          scratch + schedule->scratch.b_row);
        }
    }
}

// ---- Boxes

// So many boxes along one axis, as windows over costs that start `offset` into the first.
static ag_span boxes_over(const ag_correlation_attrs *attrs, int64_t count, int64_t offset) {
    return (ag_span){.first = -offset,
                     .count = count,
                     .stride = attrs->stride1,
                     .taps = attrs->kernel_size,
                     .dilation = 1};
}

static float box_scale(const ag_correlation_schedule *schedule) {
    const int64_t size = schedule->attrs.kernel_size;
    return 1 / ((float)(size * size) * (float)schedule->a.size[AG_C]);
}

// Sums the part of each box that lies in `costs`: down into `sums`, and then across. The result is
// the mean in `out`, or if costs come in squares, is added to it.
static void sum_boxes(const ag_correlation_schedule *schedule, const ag_image *costs, ag_span y,
                      ag_span x, const ag_image *out, char *sums) {
    const bool in_squares = schedule->square > 0;
    const int64_t pixel_bytes = costs->stride[AG_W];
    const int64_t width = costs->size[AG_W];
    ag_reduce_args down = {.reduction = AG_SUM,
                           .to = sums,
                           .pixels = {width, pixel_bytes, pixel_bytes},
                           .channels = costs->size[AG_C],
                           .tap_stride = costs->stride[AG_H],
                           .scale = 1};
    // A square cuts each box at another place, so there each is a call of its own.
    ag_reduce_args across = {
        .reduction = AG_SUM,
        .pixels = {in_squares ? 1 : x.count, x.stride * pixel_bytes, out->stride[AG_W]},
        .channels = costs->size[AG_C],
        .tap_stride = pixel_bytes,
        .resume = in_squares,
        .scale = in_squares ? 1 : box_scale(schedule)};
    for (int64_t i = 0; i < y.count; i++) {
        const ag_range rows = ag_taps_within(&y, i, costs->size[AG_H]);
        if (rows.first == rows.end) continue;
        down.from = ag_pixel(costs, 0, ag_position(&y, i, rows.first), 0);
        down.taps = rows.end - rows.first;
        ag_reduce(&down);
        for (int64_t j = 0; j < x.count; j += across.pixels.count) {
            const ag_range columns = ag_taps_within(&x, j, width);
            if (columns.first == columns.end) continue;
            across.from = sums + ag_position(&x, j, columns.first) * pixel_bytes;
            across.to = ag_pixel(out, 0, i, j);
            across.taps = columns.end - columns.first;
            ag_reduce(&across);
        }
    }
}

// The positions of `whole`, from `first` on, in the next square where a cost may differ from zero.
// Its count is 0 if there is none. Squares lie at fixed places of the image, so that no sum depends
// on the blocks. The others are skipped, as a huge box may be nearly all padding.
static ag_span next_square(const ag_correlation_schedule *schedule, int axis, ag_span whole,
                           int64_t first) {
    const int64_t side = schedule->square;
    int64_t end = whole.first + whole.count;
    if (side) {
        // A product needs a pixel of A. A distance needs one of A, or of B at any displacement. So
        // the costs that matter lie under some shifted copies of the image, which start at these
        // taps.
        const ag_size2d all = schedule->displacements;
        const int64_t copies = schedule->attrs.is_multiply ? 1
                               : axis == AG_H              ? all.height
                                                           : all.width;
        const ag_span starts = ag_displaced((ag_span){.dilation = whole.dilation}, copies);
        const int64_t last_passed =
            ag_floor_div(first - schedule->a.size[axis] - starts.first, starts.dilation);
        const int64_t next = ag_max(last_passed + 1, 0);
        const int64_t square_start = ag_floor_div(ag_position(&starts, 0, next), side) * side;
        first = next < copies ? ag_max(first, square_start) : end;
        end = ag_min(end, (ag_floor_div(first, side) + 1) * side);
    }
    whole.first = first;
    whole.count = ag_max(end - first, 0);
    return whole;
}

static void correlate_boxes(const ag_correlation_schedule *schedule, int64_t n, ag_span y,
                            ag_span x, const ag_image *out, char *scratch) {
    const ag_correlation_attrs *attrs = &schedule->attrs;
    if (schedule->square) ag_fill_image(out, 0);
    ag_span rows = next_square(schedule, AG_H, y, y.first);
    while (rows.count) {
        ag_span columns = next_square(schedule, AG_W, x, x.first);
        while (columns.count) {
            const ag_image costs =
                ag_dense_image(scratch + schedule->scratch.costs, AG_FLOAT32,
                               (int64_t[]){1, rows.count, columns.count, out->size[AG_C]});
            correlate_pixels(schedule, n, rows, columns, &costs, scratch);
            sum_boxes(schedule, &costs, boxes_over(attrs, out->size[AG_H], rows.first - y.first),
                      boxes_over(attrs, out->size[AG_W], columns.first - x.first), out,
                      scratch + schedule->scratch.sums);
            columns = next_square(schedule, AG_W, x, columns.first + columns.count);
        }
        rows = next_square(schedule, AG_H, y, rows.first + rows.count);
    }
    if (schedule->square) ag_scale_image(out, box_scale(schedule));
}

void ag_correlate_block(const void *context, int64_t task, char *scratch) {
    const ag_correlation_schedule *schedule = context;
    const ag_box box = ag_grid_box(&schedule->grid, task);
    const ag_image out = ag_crop(&schedule->out, &box);
    const ag_sink sink = ag_open_sink(&out, NULL, AG_FLOAT32, scratch + schedule->scratch.sink);
    const ag_span y = ag_pixels_under(&schedule->attrs, AG_H, box.first[AG_H], box.size[AG_H]);
    const ag_span x = ag_pixels_under(&schedule->attrs, AG_W, box.first[AG_W], box.size[AG_W]);
    if (schedule->attrs.kernel_size > 1) {
        correlate_boxes(schedule, box.first[AG_N], y, x, &sink.image, scratch);
    } else {
        correlate_pixels(schedule, box.first[AG_N], y, x, &sink.image, scratch);
    }
    ag_close_sink(&sink, &schedule->activation);
}
