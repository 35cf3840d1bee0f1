// Correlation as a banded product. One row of B meets a column of A's pixels, one for each vertical
// displacement, at a run of its own pixels, one for each horizontal one: a small dense matrix of
// dot products, in which every load is reused and padding is simply left out. A kernel larger than
// one pixel is a box sum over those products, which a very large one gathers piece by piece.
#include <math.h>
#include <string.h>

#include "ops/activation.h"
#include "ops/plane.h"
#include "ops/pooling.h"
#include "runtime/cpu.h"
#include "runtime/memory.h"
#include "runtime/pool.h"
#include "tensor/grid.h"
#include "tensor/output.h"
#include "tensor/staging.h"

enum { COSTS_BYTES = 1 << 20, B_ROW_BYTES = 1 << 20 };

ag_correlation_attrs ag_correlation_defaults(void) {
    return (ag_correlation_attrs){1, {1, 1}, 1, 1, .is_multiply = true};
}

ag_status ag_correlation_attrs_check(const ag_correlation_attrs *attrs) {
    AG_REQUIRE_GIVEN(attrs);
    AG_TRY(ag_check_range("kernel_size", attrs->kernel_size, 1, AG_MAX_WINDOW));
    AG_REQUIRE(attrs->kernel_size % 2, "kernel_size must be odd, not %" PRId64, attrs->kernel_size);
    AG_TRY(ag_check_range("max_displacement", attrs->max_displacement.height, 0, AG_MAX_WINDOW));
    AG_TRY(ag_check_range("max_displacement", attrs->max_displacement.width, 0, AG_MAX_WINDOW));
    AG_TRY(ag_check_range("stride1", attrs->stride1, 1, AG_MAX_WINDOW));
    AG_TRY(ag_check_range("stride2", attrs->stride2, 1, AG_MAX_WINDOW));
    return ag_padding2d_check(&attrs->padding);
}

static ag_size2d displacements(const ag_correlation_attrs *attrs) {
    return (ag_size2d){attrs->max_displacement.height / attrs->stride2 * 2 + 1,
                       attrs->max_displacement.width / attrs->stride2 * 2 + 1};
}

ag_status ag_correlation_infer(const ag_tensor *a, const ag_tensor *b,
                               const ag_correlation_attrs *attrs, ag_layout layout,
                               ag_tensor *out) {
    AG_TRY(ag_correlation_attrs_check(attrs));
    AG_TRY(ag_check_image("a", a, layout));
    AG_TRY(ag_check_image("b", b, layout));
    AG_TRY(ag_check_numbers("a", a, false));
    AG_TRY(ag_check_type("b", b, a->type));
    AG_REQUIRE(
        a->rank == b->rank && !memcmp(a->shape, b->shape, (size_t)a->rank * sizeof *a->shape),
        "a has shape %s and b has shape %s, but they must be the same", AG_SHAPE(a), AG_SHAPE(b));
    ag_image in = ag_image_of(a, layout);
    AG_REQUIRE(in.size[AG_C], "a of shape %s has no channels to average over", AG_SHAPE(a));
    ag_sliding sliding = {{attrs->stride1, attrs->stride1}, {1, 1}, .padding = attrs->padding};
    ag_size2d reach = attrs->max_displacement, count = displacements(attrs), plane;
    ag_size2d window = {2 * reach.height + attrs->kernel_size,
                        2 * reach.width + attrs->kernel_size};
    ag_padding2d padding;
    if (ag_fit_window(ag_plane_of(&in), window, &sliding, AG_FORWARD, AG_FLOOR, &plane, &padding)) {
        return ag_fail(AG_INVALID_VALUE,
                       "a of shape %s is too small for max_displacement and kernel_size, whose "
                       "window needs a plane of %" PRId64 "x%" PRId64 " with padding",
                       AG_SHAPE(a), window.height, window.width);
    }
    return ag_describe_image(out, a, layout, a->type, plane, count.height * count.width);
}

typedef struct correlating {
    const ag_correlation_attrs *attrs;
    ag_activation activation;
    ag_layout layout;
    ag_image a, b, out;
    ag_size2d count;  // of displacements
    ag_grid grid;
    int64_t piece;         // the side of the squares that boxes are summed in, or 0 for all at once
    int64_t taps_at_once;  // horizontal displacements whose pixels of B are staged together
    int64_t a_block, b_row, costs, sums, sink;  // places in scratch
} correlating;

// The pixels of A under `count` outputs from `first` on, with the displacements as taps.
static ag_span pixels_under(const correlating *job, int axis, int64_t first, int64_t count) {
    const ag_correlation_attrs *attrs = job->attrs;
    int64_t start = axis == AG_H ? attrs->max_displacement.height - attrs->padding.top
                                 : attrs->max_displacement.width - attrs->padding.left;
    ag_span span = {start + first * attrs->stride1, count, attrs->stride1, 1, attrs->stride2};
    if (attrs->kernel_size > 1) {
        span.count = (count - 1) * attrs->stride1 + attrs->kernel_size, span.stride = 1;
    }
    return span;
}

static ag_span displaced(ag_span span, int64_t count) {
    span.first -= count / 2 * span.dilation, span.taps = count;
    return span;
}

// A's block, padded, with rows that do not share cache sets: the kernel reads down its columns.
static ag_image stage_a(const ag_image *a, ag_span y, ag_span x, char *scratch) {
    ag_image block =
        ag_dense_image(scratch, AG_FLOAT32, (int64_t[]){1, y.count, x.count, a->size[AG_C]});
    block.stride[AG_H] = ag_spread_stride(block.stride[AG_H]);
    for (int64_t i = 0; i < y.count; i++) {
        ag_stage(a, (ag_span){ag_position(&y, i, 0), 1, 1, 1, 1}, x, AG_FLOAT32, 0,
                 ag_pixel(&block, 0, i, 0));
    }
    return block;
}

// Meets the `columns` of A with one row of B. `args` has the rest, and points at A's first column.
static void correlate_row(const correlating *job, const ag_image *b, int64_t row, ag_span x,
                          ag_range columns, ag_dot_args args, int64_t cost_stride, char *scratch) {
    const char *a = args.a;
    char *costs = args.c;
    ag_span all = displaced(x, job->count.width);
    for (int64_t done = 0; done < all.taps; done += job->taps_at_once) {
        ag_span some = all;
        some.first += done * all.dilation, some.taps = ag_min(job->taps_at_once, all.taps - done);
        if (!args.distance && !ag_covered(&some, b->size[AG_W]).count) continue;
        ag_patch right = ag_patch_of(b, (ag_span){row, 1, 1, 1, 1}, some, AG_FLOAT32, 0, scratch);
        args.b_stride = ag_tap_step(&right, AG_W);
        for (int64_t j = columns.first; j < columns.end; j++) {
            ag_range dx =
                args.distance ? (ag_range){0, some.taps} : ag_taps_within(&some, j, b->size[AG_W]);
            args.a = a + j * args.depth * 4;
            args.b = ag_pixel(&right.image, 0, 0, ag_position(&right.x, j, dx.first));
            args.c = costs + j * cost_stride + (done + dx.first) * 4;
            args.columns = dx.end - dx.first;
            ag_cpu->dot(&args);
        }
    }
}

// Fills `costs` with the correlation of single pixels, at the positions `y` by `x` of image `n`.
static void correlate_pixels(const correlating *job, int64_t n, ag_span y, ag_span x,
                             const ag_image *costs, char *scratch) {
    ag_image a = job->a, b = job->b;
    ag_narrow(&a, AG_N, n, 1, 1);
    ag_narrow(&b, AG_N, n, 1, 1);
    int64_t height = a.size[AG_H], width = a.size[AG_W], channels = a.size[AG_C];
    ag_image left = stage_a(&a, y, x, scratch + job->a_block);
    ag_span b_y = displaced(y, job->count.height);
    bool skips = job->attrs->is_multiply;  // a product with padding is zero, a distance is not
    ag_range rows = {0, y.count}, columns = {0, x.count};
    if (skips) {
        ag_fill_image(costs, 0);
        rows = ag_steps_within(y.first, y.stride, y.count, height);
        columns = ag_steps_within(x.first, x.stride, x.count, width);
    }
    // Rows of A that are `apart` meet the same row of B, at displacements `back` apart.
    int64_t common = ag_gcd(y.stride, y.dilation), apart = y.dilation / common,
            back = y.stride / common;
    ag_dot_args args = {.a_stride = apart * left.stride[AG_H],
                        .c_stride = apart * costs->stride[AG_H] - back * job->count.width * 4,
                        .depth = channels,
                        .scale = job->attrs->kernel_size > 1 ? 1 : 1 / (float)channels,
                        .distance = !skips};
    for (int64_t i = rows.first; i < rows.end; i++) {
        // Each row of B is taken once, with the first row of A that it meets.
        int64_t first_dy = i - apart < rows.first ? 0 : ag_max(b_y.taps - back, 0);
        for (int64_t dy = first_dy; dy < b_y.taps; dy++) {
            int64_t row = ag_position(&b_y, i, dy);
            if (skips && (row < 0 || row >= height)) continue;
            args.rows = ag_min(ag_ceil_div(rows.end - i, apart), dy / back + 1);
            args.a = ag_pixel(&left, 0, i, 0);
            args.c = ag_pixel(costs, 0, i, 0) + dy * job->count.width * 4;
            correlate_row(job, &b, row, x, columns, args, costs->stride[AG_W],
                          scratch + job->b_row);
        }
    }
}

// The boxes of a block along one axis, as windows over costs that start `offset` into the first.
static ag_span boxes_over(const correlating *job, int64_t count, int64_t offset) {
    return (ag_span){-offset, count, job->attrs->stride1, job->attrs->kernel_size, 1};
}

static float box_scale(const correlating *job) {
    int64_t size = job->attrs->kernel_size;
    return 1 / ((float)(size * size) * (float)job->a.size[AG_C]);
}

// Sums the part of each box that lies in `costs`: into `out`, or if there are pieces, onto it.
static void sum_boxes(const correlating *job, const ag_image *costs, ag_span y, ag_span x,
                      const ag_image *out, char *sums) {
    int64_t pixel = costs->stride[AG_W], width = costs->size[AG_W];
    ag_reduce_args down = {AG_SUM,
                           .to = sums,
                           .pixels = {width, pixel, pixel},
                           .channels = pixel / 4,
                           .tap_stride = costs->stride[AG_H],
                           .scale = 1};
    ag_reduce_args across = {AG_SUM,
                             .pixels = {0, x.stride * pixel, out->stride[AG_W]},
                             .channels = pixel / 4,
                             .tap_stride = pixel,
                             .resume = job->piece > 0,
                             .scale = job->piece ? 1 : box_scale(job)};
    for (int64_t i = 0; i < y.count; i++) {
        ag_range rows = ag_taps_within(&y, i, costs->size[AG_H]);
        if (rows.first == rows.end) continue;
        down.from = ag_pixel(costs, 0, ag_position(&y, i, rows.first), 0);
        down.taps = rows.end - rows.first;
        ag_reduce(&down);
        across.pixels.count = job->piece ? 1 : x.count;
        for (int64_t j = 0; j < x.count; j += across.pixels.count) {
            ag_range columns = ag_taps_within(&x, j, width);
            if (columns.first == columns.end) continue;
            across.from = sums + ag_position(&x, j, columns.first) * pixel;
            across.to = ag_pixel(out, 0, i, j), across.taps = columns.end - columns.first;
            ag_reduce(&across);
        }
    }
}

// The next piece of `whole` from `first` on in which a cost may differ from zero; none if its count
// is 0. Pieces are cut at fixed places of the image, so that no sum depends on the blocks.
static ag_span next_piece(const correlating *job, int axis, ag_span whole, int64_t first) {
    ag_span piece = whole;
    int64_t end = whole.first + whole.count, side = job->piece;
    int64_t shifts = axis == AG_H ? job->count.height : job->count.width;
    if (side) {
        // A product needs a pixel of A, and a distance one of A or of B at any displacement.
        ag_span images =
            displaced((ag_span){.dilation = whole.dilation}, job->attrs->is_multiply ? 1 : shifts);
        int64_t passed = ag_floor_div(first - job->a.size[axis] - images.first, images.dilation);
        int64_t next = ag_max(passed + 1, 0);
        int64_t cut = ag_floor_div(ag_position(&images, 0, next), side) * side;
        first = next < images.taps ? ag_max(first, cut) : end;
        end = ag_min(end, (ag_floor_div(first, side) + 1) * side);
    }
    piece.first = first, piece.count = ag_max(end - first, 0);
    return piece;
}

static void correlate_boxes(const correlating *job, int64_t n, ag_span y, ag_span x,
                            const ag_image *out, char *scratch) {
    if (job->piece) ag_fill_image(out, 0);
    for (ag_span rows = next_piece(job, AG_H, y, y.first); rows.count;
         rows = next_piece(job, AG_H, y, rows.first + rows.count)) {
        for (ag_span columns = next_piece(job, AG_W, x, x.first); columns.count;
             columns = next_piece(job, AG_W, x, columns.first + columns.count)) {
            ag_image costs =
                ag_dense_image(scratch + job->costs, AG_FLOAT32,
                               (int64_t[]){1, rows.count, columns.count, out->size[AG_C]});
            correlate_pixels(job, n, rows, columns, &costs, scratch);
            sum_boxes(job, &costs, boxes_over(job, out->size[AG_H], rows.first - y.first),
                      boxes_over(job, out->size[AG_W], columns.first - x.first), out,
                      scratch + job->sums);
        }
    }
    for (int64_t i = 0; job->piece && i < out->size[AG_H]; i++) {
        char *row = ag_pixel(out, 0, i, 0);
        ag_reduce(&(ag_reduce_args){AG_SUM,
                                    row,
                                    row,
                                    {out->size[AG_W], out->stride[AG_W], out->stride[AG_W]},
                                    out->size[AG_C],
                                    .taps = 1,
                                    .scale = box_scale(job)});
    }
}

static void correlate_block(const void *context, int64_t task, char *scratch) {
    const correlating *job = context;
    ag_box box = ag_block(&job->grid, task);
    ag_image out = ag_crop(&job->out, &box);
    ag_sink sink = ag_open_sink(&out, NULL, AG_FLOAT32, scratch + job->sink);
    ag_span y = pixels_under(job, AG_H, box.first[AG_H], box.size[AG_H]);
    ag_span x = pixels_under(job, AG_W, box.first[AG_W], box.size[AG_W]);
    (job->attrs->kernel_size > 1 ? correlate_boxes : correlate_pixels)(job, box.first[AG_N], y, x,
                                                                       &sink.image, scratch);
    ag_close_sink(&sink, &job->activation);
}

// Places the parts of scratch. Returns where the last, the sink, starts.
static int64_t lay_out(correlating *job) {
    const int64_t *block = job->grid.block, channels = job->a.size[AG_C];
    ag_span y = pixels_under(job, AG_H, 0, block[AG_H]),
            x = pixels_under(job, AG_W, 0, block[AG_W]);
    if (job->piece) y.count = ag_min(y.count, job->piece), x.count = ag_min(x.count, job->piece);
    ag_span one_row = {0, 1, 1, 1, 1}, b_x = displaced(x, job->count.width);
    b_x.taps = job->taps_at_once;
    int64_t total = 0, costs = job->attrs->kernel_size > 1 ? block[AG_C] : 0;
    job->a_block = ag_reserve(
        &total, ag_patch_bytes(y, x, channels, AG_FLOAT32) + y.count * 2 * AG_CACHE_LINE);
    job->b_row = ag_reserve(&total, ag_patch_bytes(one_row, b_x, channels, AG_FLOAT32));
    job->costs = ag_reserve(&total, ag_patch_bytes(y, x, costs, AG_FLOAT32));
    job->sums = ag_reserve(&total, ag_patch_bytes(one_row, x, costs, AG_FLOAT32));
    return job->sink = total;
}

static ag_status compute(const void *context, const ag_tensor *out) {
    correlating job = *(const correlating *)context;
    job.out = ag_image_of(out, job.layout);
    int64_t size = job.attrs->kernel_size, stride = size > 1 ? job.attrs->stride1 : 1;
    int64_t channels = job.a.size[AG_C], pixel = job.out.size[AG_C] * 4;
    ag_grid *grid = &job.grid;
    *grid = ag_one_block(job.out.size);
    grid->block[AG_N] = 1;
    // Tall blocks give each row of B more rows of A to meet. Boxes that overlap share their
    // products.
    int64_t pixels = ag_min(2 * AG_L2_BUDGET / (channels * 4), COSTS_BYTES / pixel);
    int64_t tall =
        ag_max(job.count.height > 1 ? 6 * job.attrs->max_displacement.height : 1, 8 * (size - 1));
    ag_limit(
        grid, AG_W,
        stride > size
            ? 1
            : ag_max(pixels / ag_clamp(tall, 1, job.a.size[AG_H]), ag_max(16, 2 * size)) / stride,
        16 / ag_min(stride, 16));
    ag_limit(
        grid, AG_H,
        stride > size ? 1 : ag_max(pixels / (grid->block[AG_W] * stride), 2 * size - 1) / stride,
        1);
    job.taps_at_once = ag_part_size(job.count.width, B_ROW_BYTES / (channels * 4), 1);
    if (size > 1 && lay_out(&job) > AG_MOST_SCRATCH) {
        job.piece = ag_max((int64_t)sqrt(COSTS_BYTES / (double)(pixel + channels * 4)), 1);
    }
    double dots = (double)ag_pixels(job.out.size) * (double)job.out.size[AG_C];
    int64_t threads = ag_threads_for(dots * (double)(ag_ceil_div(channels, ag_cpu->lanes) + 2) / 2);
    ag_divide(grid, AG_W, ag_tasks_for(threads), ag_max(8, 2 * size), 1);
    ag_divide(grid, AG_H, threads, 2 * size, 1);

    int64_t total, staged_pixel = ag_is_usable(&job.out, AG_FLOAT32) ? 0 : pixel;
    do {
        total = lay_out(&job) + ag_pixels(grid->block) * staged_pixel;
    } while (total > AG_MOST_SCRATCH && ag_halve_pixels(grid));
    return ag_run(&(ag_job){correlate_block, &job, ag_blocks(grid), total, threads});
}

ag_status ag_correlation(const ag_tensor *a, const ag_tensor *b, const ag_correlation_attrs *attrs,
                         const ag_activation *activation, ag_layout layout, const ag_tensor *out) {
    ag_tensor expected;
    AG_TRY(ag_correlation_infer(a, b, attrs, layout, &expected));
    correlating job = {attrs, .layout = layout, .a = ag_image_of(a, layout),
                       .b = ag_image_of(b, layout), .count = displacements(attrs)};
    AG_TRY(ag_resolve_activation(activation, &job.activation));
    return ag_produce(&(ag_call){compute, &job, .inputs = {{"a", a}, {"b", b}}}, &expected, out);
}
