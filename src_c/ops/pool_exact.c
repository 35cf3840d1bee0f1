#include "ops/pool_exact.h"

#include <string.h>

// Rounds half to even.
static int64_t rounded_mean(int64_t sum, int64_t count) {
    const int64_t mean = ag_floor_div(sum, count);
    const int64_t rest = sum - mean * count;
    return mean + (2 * rest + (mean & 1) > count);
}

// A block is one pixel.
static void average_window(const void *context, int64_t task, char *scratch) {
    const ag_pool_schedule *pool = context;
    const ag_image *in = &pool->in;
    const ag_box box = ag_grid_box(&pool->grid, task);
    const int64_t y = box.first[AG_H];
    const int64_t x = box.first[AG_W];
    const ag_range rows = ag_taps_within(&pool->y, y, in->size[AG_H]);
    const ag_range columns = ag_taps_within(&pool->x, x, in->size[AG_W]);
    int64_t *sums = memset(scratch, 0, (size_t)in->size[AG_C] * sizeof *sums);
    for (int64_t i = rows.first; i < rows.end; i++) {
        for (int64_t j = columns.first; j < columns.end; j++) {
            const char *pixel = ag_pixel(in, box.first[AG_N], ag_position(&pool->y, y, i),
                                         ag_position(&pool->x, x, j));
            for (int64_t c = 0; c < in->size[AG_C]; c++) {
                sums[c] += ag_read_byte(pixel + c * in->stride[AG_C], in->type);
            }
        }
    }
    const int64_t count = ag_counted_taps(pool, AG_H, y) * ag_counted_taps(pool, AG_W, x);
    char *to = ag_pixel(&pool->out, box.first[AG_N], y, x);
    for (int64_t c = 0; c < in->size[AG_C]; c++) {
        to[c * pool->out.stride[AG_C]] = (char)rounded_mean(sums[c], count);
    }
}

void ag_prepare_exact_average(ag_pool_schedule *pool) {
    pool->grid = ag_grid_of(pool->out.size);
    for (int axis = AG_N; axis <= AG_W; axis++) pool->grid.block[axis] = 1;
    pool->job = (ag_job){.run = average_window,
                         .tasks = ag_grid_blocks(&pool->grid),
                         .scratch_bytes = pool->in.size[AG_C] * (int64_t)sizeof(int64_t),
                         .threads = ag_get_num_threads()};
}
