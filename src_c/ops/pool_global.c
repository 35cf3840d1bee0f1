#include "ops/pool_global.h"

#include "runtime/cpu.h"
#include "tensor/reduce.h"

enum {
    LEVELS = 4,          // of partial sums of partial sums
    HALF_TERMS = 32,     // of a sum in float16, which even equal terms then keep within 4e-3
    MAX_CHANNELS = 512,  // of a block, whose sums are on the stack
};

// Partial sums for a block's channels. A level that has taken AG_REDUCED_TERMS carries into the
// next, like the digit of a counter, so that rounding error grows only with the number of levels.
typedef struct cascade {
    const ag_pool_schedule *pool;
    int64_t channels;
    int64_t held[LEVELS];  // how many results each level has taken
    float (*sums)[MAX_CHANNELS];
} cascade;

// Takes one level's sums as the only tap of the last step.
static ag_reduce_args step_from(const cascade *total, int level, char *to) {
    ag_reduce_args args = ag_last_pooling_step(total->pool->type);
    args.from = (const char *)total->sums[level];
    args.to = to;
    args.pixels.count = 1;
    args.channels = total->channels;
    args.taps = 1;
    return args;
}

static void carry(cascade *total, int level) {
    ag_reduce_args args = step_from(total, level, (char *)total->sums[level + 1]);
    args.resume = total->held[level + 1] > 0;
    args.root = false;
    ag_f32->reduce(&args);
    total->held[level + 1]++;
    total->held[level] = 0;
}

// Runs a first step, which has its source, into the lowest level.
static void add(cascade *total, ag_reduce_args *args) {
    args->to = (char *)total->sums[0];
    args->resume = total->held[0] > 0;
    ag_f32->reduce(args);
    total->held[0]++;
    for (int level = 0; level + 1 < LEVELS && total->held[level] == AG_REDUCED_TERMS; level++) {
        carry(total, level);
    }
}

// Whether vectors can run along a row, as in NCHW. In a view of sliding windows the channels are
// adjacent too, and there the kernel would take them for one run with the pixels.
static bool has_planar_rows(const ag_image *in) {
    const ag_image planes = {.data = in->data,
                             .type = in->type,
                             .size = {1, in->size[AG_H], in->size[AG_C], in->size[AG_W]},
                             .stride = {0, in->stride[AG_H], in->stride[AG_C], in->stride[AG_W]}};
    return in->size[AG_W] >= 2 * ag_vector->lanes && ag_is_kernel_ready(&planes, AG_FLOAT32) &&
           (in->size[AG_C] == 1 || in->stride[AG_C] != 4);
}

// The kernel's pixels are the channels here, and each lane makes a partial sum of its own.
static void add_planar_row(cascade *total, const ag_image *in, int64_t y) {
    const int64_t at_once = AG_REDUCED_TERMS * ag_vector->lanes;
    for (int64_t x = 0; x < in->size[AG_W]; x += at_once) {
        ag_reduce_args args = ag_first_pooling_step(total->pool->type);
        args.from = ag_pixel(in, 0, y, x);
        args.pixels = (ag_loop){in->size[AG_C], in->stride[AG_C], 4};
        args.channels = 1;
        args.taps = ag_min(at_once, in->size[AG_W] - x);
        args.tap_stride = 4;
        args.along_taps = args.taps >= ag_vector->lanes;
        add(total, &args);
    }
}

// Widening a float16 costs more than adding it. So this first adds a step's taps in float16, a few
// at a time, and makes those sums its taps.
static void add_in_float16(ag_reduce_args *step, char *scratch) {
    const int64_t parts = ag_ceil_div(step->taps, HALF_TERMS);
    const int64_t sum_bytes = step->channels * ag_type_bytes(AG_FLOAT16);
    ag_reduce_args args = *step;
    args.reduction = AG_SUM;
    for (int64_t part = 0; part < parts; part++) {
        args.from = step->from + part * HALF_TERMS * step->tap_stride;
        args.to = scratch + part * sum_bytes;
        args.taps = ag_min(HALF_TERMS, step->taps - part * HALF_TERMS);
        ag_f16->reduce(&args);
    }
    step->from = scratch;
    step->taps = parts;
    step->tap_stride = sum_bytes;
}

static void add_row(cascade *total, const ag_image *in, int64_t y, char *scratch) {
    const bool adds_halves = total->pool->working_type == AG_FLOAT16;
    const bool widens = total->pool->type == AG_POOL_AVG && ag_is_kernel_ready(in, AG_FLOAT16) &&
                        in->size[AG_C] >= ag_vector->lanes;
    const bool reads_halves = adds_halves || widens;
    for (int64_t x = 0; x < in->size[AG_W]; x += AG_REDUCED_TERMS) {
        const ag_span columns = ag_plain_span(x, ag_min(AG_REDUCED_TERMS, in->size[AG_W] - x));
        const ag_patch patch = ag_patch_of(in, ag_plain_span(y, 1), columns,
                                           reads_halves ? AG_FLOAT16 : AG_FLOAT32, 0, scratch);
        ag_reduce_args args = ag_first_pooling_step(total->pool->type);
        if (reads_halves) args.reduction = AG_SUM_OF_HALVES;
        args.from = patch.image.data;
        args.pixels.count = 1;
        args.channels = in->size[AG_C];
        args.taps = columns.count;
        args.tap_stride = patch.image.stride[AG_W];
        if (adds_halves) add_in_float16(&args, scratch);
        add(total, &args);
    }
}

static void pool_image(const ag_pool_schedule *pool, ag_image in, const ag_image *out,
                       char *scratch) {
    float sums[LEVELS][MAX_CHANNELS];
    cascade total = {.pool = pool, .channels = in.size[AG_C], .sums = sums};
    ag_join_rows((ag_image *[]){&in}, 1);
    const bool planar = has_planar_rows(&in);
    for (int64_t y = 0; y < in.size[AG_H]; y++) {
        if (planar) {
            add_planar_row(&total, &in, y);
        } else {
            add_row(&total, &in, y, scratch);
        }
    }
    int top = LEVELS - 1;
    while (!total.held[top]) top--;
    for (int level = 0; level < top; level++) {
        if (total.held[level]) carry(&total, level);
    }
    const ag_sink sink = ag_open_sink(out, NULL, AG_FLOAT32, scratch);
    ag_reduce_args last = step_from(&total, top, sink.image.data);
    ag_set_divisor(&last, ag_pixels(in.size), in.type);
    ag_f32->reduce(&last);
    ag_close_sink(&sink, NULL);
}

static void pool_block(const void *context, int64_t task, char *scratch) {
    const ag_pool_schedule *pool = context;
    const ag_box box = ag_grid_box(&pool->grid, task);
    for (int64_t n = box.first[AG_N]; n < box.first[AG_N] + box.size[AG_N]; n++) {
        const ag_box plane = {
            .first = {n, 0, 0, box.first[AG_C]},
            .size = {1, pool->in.size[AG_H], pool->in.size[AG_W], box.size[AG_C]}};
        const ag_box pixel = {.first = {n, 0, 0, box.first[AG_C]},
                              .size = {1, 1, 1, box.size[AG_C]}};
        const ag_image out = ag_crop(&pool->out, &pixel);
        pool_image(pool, ag_crop(&pool->in, &plane), &out, scratch);
    }
}

void ag_prepare_global_pool(ag_pool_schedule *pool) {
    enum { ELEMENTS_PER_CYCLE = 8, LINE_CHANNELS = AG_CACHE_LINE / 4 };
    const double elements = (double)ag_pixels(pool->in.size) * (double)pool->in.size[AG_C];
    const double cycles = elements / ELEMENTS_PER_CYCLE;
    const int64_t threads = ag_threads_for(cycles);
    const bool fills_vectors = pool->in.size[AG_C] >= AG_HALF_LANES;
    pool->working_type = fills_vectors && ag_may_average_in_float16(pool) ? AG_FLOAT16 : AG_FLOAT32;
    ag_grid *grid = &pool->grid;
    *grid = ag_grid_of(pool->out.size);
    ag_grid_cap_block(grid, AG_C, MAX_CHANNELS, LINE_CHANNELS);
    ag_grid_split(grid, AG_N, ag_tasks_for(threads), 1, 1);
    ag_grid_split(grid, AG_C, threads, LINE_CHANNELS, LINE_CHANNELS);
    AG_ASSERT(grid->block[AG_C] <= MAX_CHANNELS);
    pool->job = (ag_job){.run = pool_block,
                         .tasks = ag_grid_blocks(grid),
                         .scratch_bytes = AG_REDUCED_TERMS * grid->block[AG_C] * 4,
                         .cycles = cycles,
                         .threads = threads};
}
