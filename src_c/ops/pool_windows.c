#include "ops/pool_windows.h"

#include "runtime/cpu.h"
#include "runtime/tuning.h"
#include "tensor/reduce.h"

// NULL for float16 on a CPU that lacks it.
static const ag_kernels *float_kernels(ag_type type) {
    return type == AG_FLOAT16 ? ag_f16 : ag_f32;
}

// ---- Computing a block

typedef struct pool_block {
    const ag_pool_schedule *pool;
    ag_box box;
    ag_image in;      // the rows and columns of the input that the block's windows touch
    ag_size2d first;  // where those start in the whole input
    ag_image out;
    char *row;  // scratch for the result of the pass down, or for the scales of a row
} pool_block;

// The input positions that `count` windows from `first` on may touch.
static ag_span covered(ag_span span, int64_t first, int64_t count, int64_t size) {
    span.first += first * span.stride;
    span.count = count;
    return ag_covered(&span, size);
}

static void reduce(const ag_pool_schedule *pool, const ag_reduce_args *args) {
    if (ag_is_byte(pool->working_type)) {
        ag_vector->reduce_bytes(args, pool->working_type == AG_INT8);
    } else if (pool->working_type == AG_FLOAT16) {
        ag_f16->reduce(args);
    } else {
        ag_reduce(args);
    }
}

// The pass down for row `y` of the block's image `n`, which reduces each column into `row`.
static ag_reduce_args pass_down(const pool_block *work, int64_t n, int64_t y) {
    const ag_pool_schedule *pool = work->pool;
    const ag_image *in = &work->in;
    const int64_t window = work->box.first[AG_H] + y;
    const ag_range taps = ag_taps_within(&pool->y, window, pool->in.size[AG_H]);
    ag_reduce_args args = ag_first_pooling_step(pool->type);
    args.from = ag_pixel(in, n, ag_position(&pool->y, window, taps.first) - work->first.height, 0);
    args.to = work->row;
    args.pixels =
        (ag_loop){in->size[AG_W], in->stride[AG_W], in->size[AG_C] * ag_type_bytes(in->type)};
    args.channels = in->size[AG_C];
    args.taps = taps.end - taps.first;
    args.tap_stride = args.taps > 1 ? pool->y.dilation * in->stride[AG_H] : 0;
    return args;
}

// Reduces `row` into a row of outputs. Whole windows go in one call, and each at a border in its
// own.
static void pass_across(const pool_block *work, int64_t counted_rows, char *out) {
    const ag_pool_schedule *pool = work->pool;
    const ag_span *span = &pool->x;
    const int64_t width = pool->in.size[AG_W];
    const int64_t first = work->box.first[AG_W];
    const int64_t end = first + work->box.size[AG_W];
    const int64_t last_tap = ag_position(span, 0, span->taps - 1);
    const int64_t whole_end = ag_min(ag_floor_div(width - 1 - last_tap, span->stride) + 1, end);
    const int64_t pixel_bytes = work->in.size[AG_C] * ag_type_bytes(work->in.type);
    ag_reduce_args args = ag_last_pooling_step(pool->type);
    args.pixels.from_stride = span->stride * pixel_bytes;
    args.pixels.to_stride = work->out.stride[AG_W];
    args.channels = work->in.size[AG_C];
    args.tap_stride = span->dilation * pixel_bytes;
    for (int64_t x = first; x < end; x += args.pixels.count) {
        const ag_range taps = ag_taps_within(span, x, width);
        args.taps = taps.end - taps.first;
        args.pixels.count = args.taps == span->taps ? whole_end - x : 1;
        args.from =
            work->row + (ag_position(span, x, taps.first) - work->first.width) * pixel_bytes;
        args.to = out + (x - first) * args.pixels.to_stride;
        ag_set_divisor(&args, counted_rows * ag_counted_taps(pool, AG_W, x), pool->in.type);
        reduce(pool, &args);
    }
}

static void pool_in_two_passes(const pool_block *work) {
    for (int64_t n = 0; n < work->box.size[AG_N]; n++) {
        for (int64_t y = 0; y < work->box.size[AG_H]; y++) {
            const ag_reduce_args down = pass_down(work, n, y);
            reduce(work->pool, &down);
            pass_across(work, ag_counted_taps(work->pool, AG_H, work->box.first[AG_H] + y),
                        ag_pixel(&work->out, n, y, 0));
        }
    }
}

// Whether the `slide` kernel of a type applies. It multiplies for a mean, where one of bytes must
// divide. And with few channels, two passes fill the vectors better.
static bool can_slide(const ag_pool_schedule *pool, ag_type type) {
    const ag_span *x = &pool->x;
    const bool has_kernel = (pool->type == AG_POOL_MAX && ag_is_float(type)) ||
                            (pool->type == AG_POOL_AVG && ag_is_float(pool->in.type));
    return has_kernel && x->taps > 1 && x->taps <= AG_SLIDE_TAPS && x->stride <= 2 &&
           x->dilation == 1 && pool->y.taps <= 2 * AG_SLIDE_TAPS &&
           pool->in.size[AG_C] * 2 > float_kernels(type)->gemm.lanes;
}

static void pool_by_sliding(const pool_block *work) {
    const ag_pool_schedule *pool = work->pool;
    const ag_box *box = &work->box;
    float *scales = (float *)work->row;
    int64_t scaled_rows = 0;  // that `scales` was last made for: most rows have the same
    for (int64_t n = 0; n < box->size[AG_N]; n++) {
        for (int64_t y = 0; y < box->size[AG_H]; y++) {
            const bool averages = pool->type == AG_POOL_AVG;
            const int64_t rows = averages ? ag_counted_taps(pool, AG_H, box->first[AG_H] + y) : 0;
            for (int64_t x = 0; rows != scaled_rows && x < box->size[AG_W]; x++) {
                scales[x] = 1 / (float)(rows * ag_counted_taps(pool, AG_W, box->first[AG_W] + x));
            }
            scaled_rows = rows;
            const ag_reduce_args down = pass_down(work, n, y);
            float_kernels(pool->working_type)
                ->slide(&(ag_slide_args){
                    .reduction = down.reduction,
                    .from = down.from,
                    .rows = down.taps,
                    .row_stride = down.tap_stride,
                    .width = work->in.size[AG_W],
                    .pixel_stride = work->in.stride[AG_W],
                    .channels = work->in.size[AG_C],
                    .left = ag_position(&pool->x, box->first[AG_W], 0) - work->first.width,
                    .taps = (int)pool->x.taps,
                    .step = (int)pool->x.stride,
                    .to = ag_pixel(&work->out, n, y, 0),
                    .pixels = box->size[AG_W],
                    .to_stride = work->out.stride[AG_W],
                    .scales = scales});
        }
    }
}

static void compute_block(const void *context, int64_t task, char *scratch) {
    const ag_pool_schedule *pool = context;
    const ag_box box = ag_grid_box(&pool->grid, task);
    ag_image in = pool->in;
    ag_narrow(&in, AG_N, box.first[AG_N], box.size[AG_N], 1);
    ag_narrow(&in, AG_C, box.first[AG_C], box.size[AG_C], 1);
    const ag_span rows = covered(pool->y, box.first[AG_H], box.size[AG_H], in.size[AG_H]);
    const ag_span columns = covered(pool->x, box.first[AG_W], box.size[AG_W], in.size[AG_W]);
    const ag_patch patch =
        ag_patch_of(&in, rows, columns, pool->working_type, 0, scratch + pool->scratch.patch);
    const ag_image out = ag_crop(&pool->out, &box);
    const ag_sink sink = ag_open_sink(&out, NULL, pool->working_type, scratch + pool->scratch.sink);
    const pool_block work = {.pool = pool,
                             .box = box,
                             .in = patch.image,
                             .first = {rows.first, columns.first},
                             .out = sink.image,
                             .row = scratch + pool->scratch.row};
    if (can_slide(pool, pool->working_type)) {
        pool_by_sliding(&work);
    } else {
        pool_in_two_passes(&work);
    }
    ag_close_sink(&sink, NULL);
}

// ---- Preparing

// A maximum is exact in any type, so an input that needs no staging stays in its own. So do the
// short sums of a small window of float16.
static ag_type choose_working_type(const ag_pool_schedule *pool) {
    if (ag_may_average_in_float16(pool) && can_slide(pool, AG_FLOAT16)) return AG_FLOAT16;
    const ag_type type = pool->in.type;
    const bool has_kernels = ag_is_byte(type) || float_kernels(type);
    const bool keeps =
        pool->type == AG_POOL_MAX && has_kernels && ag_is_kernel_ready(&pool->in, type);
    return keeps ? type : AG_FLOAT32;
}

static bool is_staged(const ag_pool_schedule *pool) {
    return !ag_is_kernel_ready(&pool->in, pool->working_type) ||
           !ag_is_kernel_ready(&pool->out, pool->working_type);
}

// The most input positions along AG_H or AG_W that so many windows touch.
static int64_t max_covered(const ag_pool_schedule *pool, int axis, int64_t windows) {
    ag_span span = axis == AG_H ? pool->y : pool->x;
    span.count = windows;
    return ag_min(ag_span_extent(&span), pool->in.size[axis]);
}

static int64_t block_row_bytes(const ag_pool_schedule *pool) {
    return max_covered(pool, AG_W, pool->grid.block[AG_W]) * pool->grid.block[AG_C] * 4;
}

// The row between the two passes stays in L1, and is a few windows wide so that little is repeated.
static void size_blocks(ag_pool_schedule *pool) {
    enum { MIN_WINDOWS = 4, MIN_CHANNELS = 64, MIN_PLANES = 16 };
    const ag_cache_tuning *cache = &ag_tuned->cache;
    const int64_t *size = pool->in.size;
    const int64_t min_width = MIN_WINDOWS * max_covered(pool, AG_W, 1);
    const int64_t row_floats = cache->l1_bytes / 4;
    int64_t channels = ag_max(row_floats / min_width, MIN_CHANNELS);
    if (!ag_is_kernel_ready(&pool->in, pool->in.type)) {  // its planes stay in L2 to be transposed
        const int64_t plane_bytes = size[AG_H] * size[AG_W] * 4;
        channels = ag_clamp(2 * cache->l2_bytes / plane_bytes, MIN_PLANES, MIN_CHANNELS);
    }
    ag_grid *grid = &pool->grid;
    *grid = ag_grid_of(pool->out.size);
    ag_grid_cap_block(grid, AG_C, channels, MIN_PLANES);
    ag_grid_cap_block(grid, AG_W,
                      ag_max(row_floats / grid->block[AG_C], min_width) / pool->x.stride, 1);
    if (!is_staged(pool)) return;
    const int64_t rows = cache->l2_bytes / block_row_bytes(pool);
    ag_grid_cap_block(grid, AG_H, ag_max(rows, 2 * max_covered(pool, AG_H, 1)) / pool->y.stride, 1);
    ag_grid_cap_block(grid, AG_N, rows / size[AG_H], 1);
}

static int64_t lay_out(void *given) {
    ag_pool_schedule *pool = given;
    const int64_t *block = pool->grid.block;
    const int64_t row_bytes = block_row_bytes(pool);
    const int64_t rows = block[AG_N] * max_covered(pool, AG_H, block[AG_H]);
    const bool staged = is_staged(pool);
    int64_t total = 0;
    pool->scratch.row = ag_reserve(&total, ag_max(row_bytes, block[AG_W] * 4));
    pool->scratch.sink = ag_reserve(&total, staged ? ag_pixels(block) * block[AG_C] * 4 : 0);
    pool->scratch.patch = ag_reserve(&total, staged ? rows * row_bytes : 0);
    return total;
}

// About one cycle for each vector that either pass reads.
static double estimate_cycles(const ag_pool_schedule *pool) {
    const int64_t *size = pool->in.size;
    const int64_t down = ag_min(pool->y.taps, size[AG_H]) * ag_min(pool->x.stride, size[AG_W]);
    const int64_t across = max_covered(pool, AG_W, 1);
    const int64_t vectors = ag_ceil_div(size[AG_C], ag_vector->lanes);
    return (double)ag_pixels(pool->out.size) * (double)vectors * (double)(down + across);
}

void ag_prepare_window_pool(ag_pool_schedule *pool) {
    pool->working_type = choose_working_type(pool);
    size_blocks(pool);
    const double cycles = estimate_cycles(pool);
    const int64_t threads = pool->is_strip ? 1 : ag_threads_for(cycles);
    ag_grid_split(&pool->grid, AG_N, ag_tasks_for(threads), 1, 1);
    ag_grid_split(&pool->grid, AG_H, ag_tasks_for(threads), 1, 1);
    const int64_t scratch_bytes = ag_grid_fit_scratch(&pool->grid, 4, lay_out, pool);
    pool->job = (ag_job){.run = compute_block,
                         .tasks = ag_grid_blocks(&pool->grid),
                         .scratch_bytes = scratch_bytes,
                         .cycles = cycles,
                         .threads = threads};
}
