// Pooling. A window is separable: a pass down the rows and one across cost k + k steps, not k * k.
#include <string.h>

#include "ops/plane.h"
#include "ops/pooling.h"
#include "runtime/cpu.h"
#include "runtime/memory.h"
#include "runtime/pool.h"
#include "tensor/grid.h"
#include "tensor/output.h"
#include "tensor/staging.h"

ag_pool2d_attributes ag_pool2d_defaults(void) {
    return (ag_pool2d_attributes){
        .pool_size = {1, 1}, .sliding = ag_sliding_defaults(), .exclude_padding = true};
}

ag_status ag_pool2d_attributes_check(const ag_pool2d_attributes *attributes) {
    AG_REQUIRE_GIVEN(attributes);
    AG_TRY(ag_check_range("pool_type", attributes->pool_type, AG_POOL_MAX, AG_POOL_L2));
    if (attributes->global) return AG_OK;
    AG_TRY(ag_check_window("pool_size", attributes->pool_size));
    return ag_check_sliding(&attributes->sliding, AG_FORWARD);
}

typedef struct pooling {
    const ag_pool2d_attributes *attributes;
    const ag_tensor *input;
    ag_layout layout;
    ag_image in, out;
    ag_type type;  // in which the kernels work
    ag_span y, x;
    ag_padding2d padding;
    ag_grid grid;
    int64_t row, sink, patch;  // places in scratch
} pooling;

static ag_status check_windows(const char *axis, const ag_span *span, int64_t size) {
    // Only taps that are farther apart than the input is long can straddle it.
    int64_t skip = span->dilation > size ? 1 : ag_max(span->count - 1, 1);
    for (int64_t window = 0; window < span->count; window += skip) {
        ag_range taps = ag_taps_within(span, window, size);
        AG_REQUIRE(taps.first < taps.end,
                   "the window of output %s %" PRId64 " covers only padding: use less padding",
                   axis, window);
    }
    return AG_OK;
}

static ag_status infer(pooling *pool, ag_tensor *out) {
    const ag_pool2d_attributes *attributes = pool->attributes;
    AG_TRY(ag_pool2d_attributes_check(attributes));
    AG_TRY(ag_check_image("x", pool->input, pool->layout));
    AG_TRY(ag_check_numbers(attributes->pool_type == AG_POOL_L2 ? "for L2 pooling, x" : "x",
                            pool->input, attributes->pool_type != AG_POOL_L2));
    pool->in = ag_image_of(pool->input, pool->layout);
    ag_size2d plane = ag_plane_of(&pool->in), result;
    ag_size2d window = attributes->global ? plane : attributes->pool_size;
    ag_sliding sliding = attributes->global ? ag_sliding_defaults() : attributes->sliding;
    AG_TRY(ag_fit_window(plane, window, &sliding, AG_FORWARD,
                         attributes->ceil_mode ? AG_CEIL : AG_FLOOR, &result, &pool->padding));
    pool->y = (ag_span){-pool->padding.top, result.height, sliding.stride.height, window.height,
                        sliding.dilation.height};
    pool->x = (ag_span){-pool->padding.left, result.width, sliding.stride.width, window.width,
                        sliding.dilation.width};
    AG_TRY(check_windows("row", &pool->y, plane.height));
    AG_TRY(check_windows("column", &pool->x, plane.width));
    return ag_describe_image(out, pool->input, pool->layout, pool->input->type, result,
                             pool->in.size[AG_C]);
}

ag_status ag_pool2d_infer(const ag_tensor *x, const ag_pool2d_attributes *attributes,
                          ag_layout layout, ag_tensor *out) {
    return infer(&(pooling){.attributes = attributes, .input = x, .layout = layout}, out);
}

// What a window adds to the divisor: its real taps, or all but those past the declared padding.
static int64_t counted(const pooling *pool, const ag_span *span, int64_t window, ag_range real,
                       int64_t padded_end) {
    if (pool->attributes->exclude_padding) return real.end - real.first;
    return ag_steps_within(window * span->stride, span->dilation, span->taps,
                           padded_end - span->first)
        .end;
}

// The input positions that `count` windows from `first` on may touch.
static ag_span covered(ag_span span, int64_t first, int64_t count, int64_t size) {
    span.first += first * span.stride, span.count = count;
    return ag_covered(&span, size);
}

static const ag_kernels *kernels_for(ag_type type) {
    return type == AG_FLOAT16 ? ag_cpu_halves : ag_cpu;
}

static void reduce(const pooling *pool, const ag_reduce_args *args) {
    if (ag_is_byte(pool->type)) {
        ag_cpu->reduce_bytes(args, pool->type == AG_INT8);
    } else {
        (pool->type == AG_FLOAT16 ? ag_cpu_halves->reduce : ag_reduce)(args);
    }
}

// `row` holds the input columns from `left` on, already reduced over `rows_counted` rows.
static void pool_across(const pooling *pool, const ag_box *box, ag_reduce_args args,
                        const char *row, int64_t pixel_bytes, int64_t left, int64_t rows_counted,
                        char *out) {
    const ag_span *span = &pool->x;
    int64_t width = pool->in.size[AG_W], first = box->first[AG_W], end = first + box->size[AG_W];
    int64_t whole_end = ag_min(
        ag_floor_div(width - 1 - ag_position(span, 0, span->taps - 1), span->stride) + 1, end);
    args.tap_stride = span->dilation * pixel_bytes,
    args.pixels.from_stride = span->stride * pixel_bytes;
    for (int64_t x = first; x < end; x += args.pixels.count) {
        ag_range taps = ag_taps_within(span, x, width);
        args.taps = taps.end - taps.first;
        args.pixels.count = args.taps == span->taps ? whole_end - x : 1;
        args.from = row + (ag_position(span, x, taps.first) - left) * pixel_bytes;
        args.to = out + (x - first) * args.pixels.to_stride;
        ag_divide_by(&args,
                     rows_counted * counted(pool, span, x, taps, width + pool->padding.right),
                     pool->in.type);
        reduce(pool, &args);
    }
}

// With few channels, two passes fill the vectors better.
static bool slides(const pooling *pool) {
    const ag_span *x = &pool->x;
    ag_pooling_type type = pool->attributes->pool_type;
    return (type == AG_POOL_MAX ? ag_is_float(pool->type)
                                : type == AG_POOL_AVG && ag_is_float(pool->in.type)) &&
           x->taps > 1 && x->taps <= AG_SLIDE_TAPS && x->stride <= 2 && x->dilation == 1 &&
           pool->y.taps <= 2 * AG_SLIDE_TAPS &&
           pool->in.size[AG_C] * 2 > kernels_for(pool->type)->lanes;
}

static void find_scales(const pooling *pool, const ag_box *box, int64_t rows_counted,
                        float *scales) {
    int64_t width = pool->in.size[AG_W];
    for (int64_t i = 0, x = box->first[AG_W]; i < box->size[AG_W]; i++, x++) {
        ag_range taps = ag_taps_within(&pool->x, x, width);
        scales[i] = 1 / (float)(rows_counted *
                                counted(pool, &pool->x, x, taps, width + pool->padding.right));
    }
}

static void pool_block(const void *context, int64_t task, char *scratch) {
    const pooling *pool = context;
    ag_box box = ag_block(&pool->grid, task);
    ag_image in = pool->in, out = ag_crop(&pool->out, &box);
    int64_t height = in.size[AG_H], channels = box.size[AG_C];
    ag_narrow(&in, AG_N, box.first[AG_N], box.size[AG_N], 1);
    ag_narrow(&in, AG_C, box.first[AG_C], channels, 1);
    ag_span rows = covered(pool->y, box.first[AG_H], box.size[AG_H], height);
    ag_span columns = covered(pool->x, box.first[AG_W], box.size[AG_W], in.size[AG_W]);
    in = ag_patch_of(&in, rows, columns, pool->type, 0, scratch + pool->patch).image;
    ag_sink sink = ag_open_sink(&out, NULL, pool->type, scratch + pool->sink);

    ag_reduce_args down = ag_pooling_step(pool->attributes->pool_type, false);
    ag_reduce_args across = ag_pooling_step(pool->attributes->pool_type, true);
    down.to = scratch + pool->row, down.channels = across.channels = channels;
    down.pixels = (ag_loop){columns.count, in.stride[AG_W], channels * ag_type_bytes(pool->type)};
    across.pixels.to_stride = sink.image.stride[AG_W];
    const ag_kernels *kernels = kernels_for(pool->type);
    int64_t scaled_for = 0;
    for (int64_t n = 0; n < box.size[AG_N]; n++) {
        for (int64_t i = 0; i < box.size[AG_H]; i++) {
            int64_t y = box.first[AG_H] + i;
            ag_range taps = ag_taps_within(&pool->y, y, height);
            down.from = ag_pixel(&in, n, ag_position(&pool->y, y, taps.first) - rows.first, 0);
            down.taps = taps.end - taps.first;
            down.tap_stride = down.taps > 1 ? pool->y.dilation * in.stride[AG_H] : 0;
            int64_t rows_counted = counted(pool, &pool->y, y, taps, height + pool->padding.bottom);
            char *to = ag_pixel(&sink.image, n, i, 0);
            if (!slides(pool)) {
                reduce(pool, &down);
                pool_across(pool, &box, across, down.to, down.pixels.to_stride, columns.first,
                            rows_counted, to);
                continue;
            }
            float *scales = (float *)down.to;
            if (down.reduction == AG_SUM && rows_counted != scaled_for) {
                find_scales(pool, &box, scaled_for = rows_counted, scales);
            }
            kernels->slide(&(ag_slide_args){
                down.reduction, down.from, down.taps, down.tap_stride, columns.count,
                in.stride[AG_W], channels,
                ag_position(&pool->x, box.first[AG_W], 0) - columns.first, (int)pool->x.taps,
                (int)pool->x.stride, to, box.size[AG_W], sink.image.stride[AG_W], scales});
        }
    }
    ag_close_sink(&sink, NULL);
}

// float32 holds the mean of a few bytes exactly enough to round it; this takes larger windows.
static void average_bytes(const void *context, int64_t task, char *scratch) {
    const pooling *pool = context;
    const ag_image *in = &pool->in;
    ag_box box = ag_block(&pool->grid, task);
    int64_t y = box.first[AG_H], x = box.first[AG_W],
            *sums = memset(scratch, 0, (size_t)in->size[AG_C] * 8);
    ag_range rows = ag_taps_within(&pool->y, y, in->size[AG_H]),
             columns = ag_taps_within(&pool->x, x, in->size[AG_W]);
    for (int64_t i = rows.first; i < rows.end; i++) {
        for (int64_t j = columns.first; j < columns.end; j++) {
            const char *pixel = ag_pixel(in, box.first[AG_N], ag_position(&pool->y, y, i),
                                         ag_position(&pool->x, x, j));
            for (int64_t c = 0; c < in->size[AG_C]; c++) {
                sums[c] += ag_read_byte(pixel + c * in->stride[AG_C], in->type);
            }
        }
    }
    int64_t count = counted(pool, &pool->y, y, rows, in->size[AG_H] + pool->padding.bottom) *
                    counted(pool, &pool->x, x, columns, in->size[AG_W] + pool->padding.right);
    char *to = ag_pixel(&pool->out, box.first[AG_N], y, x);
    for (int64_t c = 0; c < in->size[AG_C]; c++) {
        int64_t mean = ag_floor_div(sums[c], count), rest = sums[c] - mean * count;
        to[c * pool->out.stride[AG_C]] = (char)(mean + (2 * rest + (mean & 1) > count));
    }
}

static int64_t most_covered(ag_span span, int64_t count, int64_t size) {
    span.count = count;
    return ag_min(ag_span_extent(&span), size);
}

// Places the parts of scratch, and returns its size.
static int64_t lay_out(pooling *pool, bool staged) {
    const int64_t *size = pool->in.size, *block = pool->grid.block;
    int64_t row_bytes = most_covered(pool->x, block[AG_W], size[AG_W]) * block[AG_C] * 4;
    int64_t total = 0, rows = block[AG_N] * most_covered(pool->y, block[AG_H], size[AG_H]);
    pool->row = ag_reserve(&total, ag_max(row_bytes, block[AG_W] * 4));  // or the scales
    pool->sink = ag_reserve(&total, staged ? ag_pixels(block) * block[AG_C] * 4 : 0);
    pool->patch = ag_reserve(&total, staged ? rows * row_bytes : 0);
    return total;
}

// A maximum is exact in any type, so an input that needs no staging stays in its own.
static ag_type working_type(const pooling *pool) {
    ag_type type = pool->in.type;
    bool has_kernels = ag_is_byte(type) || kernels_for(type);
    return pool->attributes->pool_type == AG_POOL_MAX && has_kernels &&
                   ag_is_usable(&pool->in, type)
               ? type
               : AG_FLOAT32;
}

static ag_status compute(const void *context, const ag_tensor *out) {
    pooling pool = *(const pooling *)context;
    pool.out = ag_image_of(out, pool.layout);
    if (ag_is_byte(out->type) && pool.attributes->pool_type == AG_POOL_AVG &&
        pool.y.taps * pool.x.taps > AG_MOST_AVERAGED_BYTES) {
        pool.grid = ag_one_block(pool.out.size);
        pool.grid.block[AG_N] = pool.grid.block[AG_H] = pool.grid.block[AG_W] = 1;
        return ag_run(&(ag_job){average_bytes, &pool, ag_blocks(&pool.grid), pool.in.size[AG_C] * 8,
                                ag_get_num_threads()});
    }
    if (pool.attributes->global) {
        return ag_pool_globally(&pool.in, pool.attributes->pool_type, &pool.out);
    }
    const ag_span *y = &pool.y, *x = &pool.x;
    const int64_t *size = pool.in.size;
    pool.type = working_type(&pool);
    bool staged = !ag_is_usable(&pool.in, pool.type) || !ag_is_usable(&pool.out, pool.type);
    ag_grid *grid = &pool.grid;
    *grid = ag_one_block(pool.out.size);
    // The row between the two passes stays in L1, and is a few windows wide so that little repeats.
    int64_t window = most_covered(*x, 1, size[AG_W]), floats = AG_L1_BUDGET / 4;
    int64_t planes =
        ag_clamp(AG_L2_BUDGET * 2 / (size[AG_H] * size[AG_W] * 4), 16, 64);  // to transpose
    ag_limit(grid, AG_C,
             !ag_is_usable(&pool.in, pool.in.type) ? planes : ag_max(floats / (4 * window), 64),
             16);
    ag_limit(grid, AG_W, ag_max(floats / grid->block[AG_C], 4 * window) / x->stride, 1);
    if (staged) {
        int64_t row_bytes = most_covered(*x, grid->block[AG_W], size[AG_W]) * grid->block[AG_C] * 4;
        int64_t rows = AG_L2_BUDGET / row_bytes;
        ag_limit(grid, AG_H, ag_max(rows, 2 * most_covered(*y, 1, size[AG_H])) / y->stride, 1);
        ag_limit(grid, AG_N, rows / size[AG_H], 1);
    }
    double vectors =
        (double)ag_pixels(pool.out.size) * (double)ag_ceil_div(size[AG_C], ag_cpu->lanes);
    int64_t threads = ag_threads_for(
        vectors * (double)(ag_min(y->taps, size[AG_H]) * ag_min(x->stride, size[AG_W]) + window));
    ag_divide(grid, AG_N, ag_tasks_for(threads), 1, 1);
    ag_divide(grid, AG_H, ag_tasks_for(threads), 1, 1);

    int64_t total;
    while ((total = lay_out(&pool, staged)) > AG_MOST_SCRATCH) {
        if (!ag_halve(grid, AG_C, 4) && !ag_halve_pixels(grid)) break;
    }
    return ag_run(&(ag_job){pool_block, &pool, ag_blocks(grid), total, threads});
}

ag_status ag_pool2d(const ag_tensor *x, const ag_pool2d_attributes *attributes, ag_layout layout,
                    const ag_tensor *out) {
    pooling pool = {.attributes = attributes, .input = x, .layout = layout};
    ag_tensor expected;
    AG_TRY(infer(&pool, &expected));
    return ag_produce(&(ag_call){compute, &pool, .inputs = {{"x", x}}}, &expected, out);
}
