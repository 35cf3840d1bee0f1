// An image cut into equal blocks, each of which is one task.
#pragma once

#include "runtime/integers.h"
#include "tensor/image.h"

typedef struct ag_grid {
    int64_t size[AG_IMAGE_AXES], block[AG_IMAGE_AXES];
} ag_grid;

static inline ag_grid ag_one_block(const int64_t size[AG_IMAGE_AXES]) {
    return (ag_grid){{size[0], size[1], size[2], size[3]}, {size[0], size[1], size[2], size[3]}};
}

static inline int64_t ag_blocks_along(const ag_grid *grid, int axis) {
    return grid->block[axis] >= grid->size[axis] ? 1
                                                 : ag_ceil_div(grid->size[axis], grid->block[axis]);
}

static inline int64_t ag_blocks(const ag_grid *grid) {
    int64_t count = 1;
    for (int axis = 0; axis < AG_IMAGE_AXES; axis++) count *= ag_blocks_along(grid, axis);
    return count;
}

// Channels vary fastest, so that consecutive tasks share their pixels.
static inline ag_box ag_block(const ag_grid *grid, int64_t index) {
    ag_box box;
    for (int axis = AG_C; axis >= 0; axis--) {
        int64_t along = index ? ag_blocks_along(grid, axis) : 1;
        box.first[axis] = along > 1 ? index % along * grid->block[axis] : 0;
        box.size[axis] = ag_min(grid->block[axis], grid->size[axis] - box.first[axis]);
        if (along > 1) index /= along;
    }
    return box;
}

// Makes blocks along `axis` of about `most` at most, in whole `unit`s.
static inline void ag_limit(ag_grid *grid, int axis, int64_t most, int64_t unit) {
    grid->block[axis] = ag_min(grid->block[axis], ag_part_size(grid->size[axis], most, unit));
}

// Halves the blocks along `axis`, in whole `unit`s. False if they are one unit already.
static inline bool ag_halve(ag_grid *grid, int axis, int64_t unit) {
    if (grid->block[axis] <= unit) return false;
    grid->block[axis] = ag_round_up(ag_ceil_div(grid->block[axis], 2), unit);
    return true;
}

// Halves the pixels of a block. False if there is only one.
static inline bool ag_halve_pixels(ag_grid *grid) {
    int longer = grid->block[AG_W] >= grid->block[AG_H] ? AG_W : AG_H;
    return ag_halve(grid, AG_N, 1) || ag_halve(grid, longer, 1);
}

// Cuts `axis` finer, to no less than `least`, until there are `tasks` blocks in all.
static inline void ag_divide(ag_grid *grid, int axis, int64_t tasks, int64_t least, int64_t unit) {
    if (tasks == 1) return;
    int64_t along = ag_blocks_along(grid, axis), others = ag_blocks(grid) / along;
    int64_t parts = ag_min(ag_ceil_div(tasks, others), grid->size[axis] / least);
    if (parts > along) grid->block[axis] = ag_round_up(ag_ceil_div(grid->size[axis], parts), unit);
    grid->block[axis] = ag_min(grid->block[axis], grid->size[axis]);
}

// Makes blocks of about `pixels` at most: whole rows if `rows` of them fit, then whole images.
static inline void ag_limit_pixels(ag_grid *grid, int64_t pixels, int64_t rows, int64_t unit) {
    if (ag_pixels(grid->block) <= pixels) return;
    ag_limit(grid, AG_W, pixels / ag_min(rows, grid->size[AG_H]), unit);
    ag_limit(grid, AG_H, pixels / grid->block[AG_W], 1);
    ag_limit(grid, AG_N, pixels / (grid->block[AG_W] * grid->block[AG_H]), 1);
}
