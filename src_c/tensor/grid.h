// An image cut into equal blocks, each of which is one task.
#pragma once

#include "runtime/integers.h"
#include "runtime/memory.h"
#include "tensor/image.h"

typedef struct ag_grid {
    int64_t size[AG_IMAGE_AXES];
    int64_t block[AG_IMAGE_AXES];  // the last along an axis may be smaller
} ag_grid;

// A grid of one block.
static inline ag_grid ag_grid_of(const int64_t size[AG_IMAGE_AXES]) {
    return (ag_grid){.size = {size[0], size[1], size[2], size[3]},
                     .block = {size[0], size[1], size[2], size[3]}};
}

static inline int64_t ag_grid_blocks_along(const ag_grid *grid, int axis) {
    if (grid->block[axis] >= grid->size[axis]) return 1;
    return ag_ceil_div(grid->size[axis], grid->block[axis]);
}

static inline int64_t ag_grid_blocks(const ag_grid *grid) {
    int64_t count = 1;
    for (int axis = 0; axis < AG_IMAGE_AXES; axis++) count *= ag_grid_blocks_along(grid, axis);
    return count;
}

// Where block `index` is. Channels vary fastest, so that consecutive tasks share their pixels.
static inline ag_box ag_grid_box(const ag_grid *grid, int64_t index) {
    ag_box box;
    for (int axis = AG_IMAGE_AXES - 1; axis >= 0; axis--) {
        // The tests spare divisions, which would show in the time of a tiny call.
        const int64_t along = index ? ag_grid_blocks_along(grid, axis) : 1;
        box.first[axis] = along > 1 ? index % along * grid->block[axis] : 0;
        box.size[axis] = ag_min(grid->block[axis], grid->size[axis] - box.first[axis]);
        if (along > 1) index /= along;
    }
    return box;
}

// Makes the blocks along `axis` about `max` long at most, in whole `unit`s.
static inline void ag_grid_cap_block(ag_grid *grid, int axis, int64_t max, int64_t unit) {
    grid->block[axis] = ag_min(grid->block[axis], ag_even_share(grid->size[axis], max, unit));
}

// Gives a block about `pixels` at most: whole rows if `min_rows` of them fit, then whole images.
static inline void ag_grid_cap_pixels(ag_grid *grid, int64_t pixels, int64_t min_rows,
                                      int64_t unit) {
    if (ag_pixels(grid->block) <= pixels) return;
    ag_grid_cap_block(grid, AG_W, pixels / ag_min(min_rows, grid->size[AG_H]), unit);
    ag_grid_cap_block(grid, AG_H, pixels / grid->block[AG_W], 1);
    ag_grid_cap_block(grid, AG_N, pixels / (grid->block[AG_W] * grid->block[AG_H]), 1);
}

// Cuts `axis` finer, in whole `unit`s and no shorter than `min`, until there are `tasks` blocks.
static inline void ag_grid_split(ag_grid *grid, int axis, int64_t tasks, int64_t min,
                                 int64_t unit) {
    if (tasks == 1) return;
    const int64_t size = grid->size[axis];
    const int64_t along = ag_grid_blocks_along(grid, axis);
    const int64_t wanted = ag_min(ag_ceil_div(tasks, ag_grid_blocks(grid) / along), size / min);
    if (wanted > along) grid->block[axis] = ag_round_up(ag_ceil_div(size, wanted), unit);
    grid->block[axis] = ag_min(grid->block[axis], size);
}

// Halves the blocks along `axis`, in whole `unit`s. False if they are one unit already.
static inline bool ag_grid_halve(ag_grid *grid, int axis, int64_t unit) {
    if (grid->block[axis] <= unit) return false;
    grid->block[axis] = ag_round_up(ag_ceil_div(grid->block[axis], 2), unit);
    return true;
}

// Places the buffers that one block of a schedule needs in scratch, and returns its size.
typedef int64_t ag_scratch_layout(void *schedule);

// Halves the blocks until their scratch is within the limit, or they are one pixel. Channels go
// first, in whole `channel_unit`s, unless that is 0. Returns the size of the scratch.
static inline int64_t ag_grid_fit_scratch(ag_grid *grid, int64_t channel_unit,
                                          ag_scratch_layout *lay_out, void *schedule) {
    for (;;) {
        const int64_t bytes = lay_out(schedule);
        if (bytes <= AG_MAX_SCRATCH) return bytes;
        const int longer = grid->block[AG_W] >= grid->block[AG_H] ? AG_W : AG_H;
        const bool halved = (channel_unit && ag_grid_halve(grid, AG_C, channel_unit)) ||
                            ag_grid_halve(grid, AG_N, 1) || ag_grid_halve(grid, longer, 1);
        if (!halved) return bytes;
    }
}
