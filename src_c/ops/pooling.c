// Reductions over very many taps, up to a whole plane.
#include "ops/pooling.h"

#include "runtime/cpu.h"
#include "runtime/memory.h"
#include "runtime/pool.h"
#include "tensor/grid.h"
#include "tensor/staging.h"

enum {
    TERMS = 256,  // of one partial sum
    LEVELS = 4,   // of partial sums of partial sums
    MOST_CHANNELS = 512,
};

void ag_reduce(const ag_reduce_args *args) {
    if (args->taps <= TERMS) {
        ag_cpu->reduce(args);
        return;
    }
    ag_reduce_args part = *args;
    for (int64_t done = 0; done < args->taps; done += part.taps, part.resume = true) {
        part.from = args->from + done * args->tap_stride,
        part.taps = ag_min(TERMS, args->taps - done);
        bool last = done + part.taps == args->taps;
        part.scale = last ? args->scale : 1, part.root = last && args->root;
        ag_cpu->reduce(&part);
    }
}

// Partial sums that carry into the next level like the digits of a counter.
typedef struct cascade {
    ag_pooling_type type;
    int64_t width;
    int64_t held[LEVELS];
    float (*sums)[MOST_CHANNELS];
} cascade;

static void carry(cascade *total, int level) {
    ag_reduce_args up = ag_pooling_step(total->type, true);
    up.from = (char *)total->sums[level], up.to = (char *)total->sums[level + 1];
    up.pixels.count = up.taps = 1, up.channels = total->width;
    up.resume = total->held[level + 1]++ > 0, up.root = false;
    ag_cpu->reduce(&up);
    total->held[level] = 0;
}

static void add(cascade *total, const char *from, ag_loop pixels, int64_t channels, int64_t taps,
                int64_t tap_stride, ag_type type) {
    ag_reduce_args args = ag_pooling_step(total->type, false);
    if (type == AG_FLOAT16) args.reduction = AG_SUM_OF_HALVES;
    args.from = from, args.to = (char *)total->sums[0], args.pixels = pixels;
    args.channels = channels, args.taps = taps, args.tap_stride = tap_stride;
    args.along_taps = pixels.to_stride && taps >= ag_cpu->lanes;
    args.resume = total->held[0]++ > 0;
    ag_cpu->reduce(&args);
    for (int level = 0; level + 1 < LEVELS && total->held[level] == TERMS; level++) {
        carry(total, level);
    }
}

typedef struct global_pooling {
    ag_image in, out;
    ag_pooling_type type;
    ag_grid grid;
} global_pooling;

// Vectors run along the row if its pixels are adjacent, as in NCHW, and else along the channels.
static void add_row(cascade *total, const ag_image *in, int64_t y, char *scratch) {
    int64_t width = in->size[AG_W], channels = in->size[AG_C];
    ag_image planes = {in->data,
                       in->type,
                       {1, in->size[AG_H], channels, width},
                       {0, in->stride[AG_H], in->stride[AG_C], in->stride[AG_W]}};
    // In a view of sliding windows both are adjacent, and the kernel would join the planes.
    bool planar = width >= 2 * ag_cpu->lanes && ag_is_usable(&planes, AG_FLOAT32) &&
                  (channels == 1 || in->stride[AG_C] != 4);
    bool sums_halves =
        total->type == AG_POOL_AVG && ag_is_usable(in, AG_FLOAT16) && channels >= ag_cpu->lanes;
    ag_type reads = sums_halves ? AG_FLOAT16 : AG_FLOAT32;
    int64_t most = TERMS * (planar ? ag_cpu->lanes : 1);
    for (int64_t x = 0; x < width; x += most) {
        int64_t count = ag_min(most, width - x);
        if (planar) {
            add(total, ag_pixel(in, 0, y, x), (ag_loop){channels, in->stride[AG_C], 4}, 1, count, 4,
                AG_FLOAT32);
        } else {
            ag_span row = {y, 1, 1, 1, 1}, run = {x, count, 1, 1, 1};
            ag_image part = ag_patch_of(in, row, run, reads, 0, scratch).image;
            add(total, part.data, (ag_loop){.count = 1}, channels, count, part.stride[AG_W], reads);
        }
    }
}

static void pool_block(const void *context, int64_t task, char *scratch) {
    const global_pooling *pool = context;
    ag_box box = ag_block(&pool->grid, task);
    float sums[LEVELS][MOST_CHANNELS];
    for (int64_t n = box.first[AG_N]; n < box.first[AG_N] + box.size[AG_N]; n++) {
        ag_image in = pool->in, out = pool->out;
        for (int i = 0; i < 2; i++) {
            ag_image *image = i ? &out : &in;
            ag_narrow(image, AG_N, n, 1, 1);
            ag_narrow(image, AG_C, box.first[AG_C], box.size[AG_C], 1);
        }
        ag_join_rows((ag_image *[]){&in}, 1);
        cascade total = {.type = pool->type, .width = box.size[AG_C], .sums = sums};
        for (int64_t y = 0; y < in.size[AG_H]; y++) add_row(&total, &in, y, scratch);
        int top = LEVELS - 1;
        while (!total.held[top]) top--;
        for (int level = 0; level < top; level++) {
            if (total.held[level]) carry(&total, level);
        }
        ag_sink sink = ag_open_sink(&out, NULL, AG_FLOAT32, scratch);
        ag_reduce_args last = ag_pooling_step(pool->type, true);
        last.from = (char *)sums[top], last.to = sink.image.data, last.channels = total.width;
        last.pixels.count = last.taps = 1;
        ag_divide_by(&last, ag_pixels(in.size), in.type);
        ag_cpu->reduce(&last);
        ag_close_sink(&sink, NULL);
    }
}

ag_status ag_pool_globally(const ag_image *in, ag_pooling_type type, const ag_image *out) {
    global_pooling pool = {*in, *out, type, ag_one_block(out->size)};
    int64_t threads = ag_threads_for((double)ag_pixels(in->size) * (double)in->size[AG_C] / 8);
    ag_limit(&pool.grid, AG_C, MOST_CHANNELS, 16);
    ag_divide(&pool.grid, AG_N, ag_tasks_for(threads), 1, 1);
    ag_divide(&pool.grid, AG_C, threads, 16, 16);
    int64_t scratch = TERMS * pool.grid.block[AG_C] * 4;
    return ag_run(&(ag_job){pool_block, &pool, ag_blocks(&pool.grid), scratch, threads});
}
