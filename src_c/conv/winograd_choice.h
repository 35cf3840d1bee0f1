// Chooses the Winograd tile by its estimated cost.
#pragma once

#include "conv/method.h"

enum { AG_MAX_BLOCK_TILES = 144 };

// As `estimate` in ag_method. They set the schedule's `tiling` and `counts`.
double ag_estimate_winograd(ag_schedule *schedule);
double ag_estimate_winograd_on_the_fly(ag_schedule *schedule);

// A layer whose plane varies has one "standing" tile, which does not depend on the plane, and whose
// weights it always keeps. False if it has none, as its plane is fixed or Winograd seldom pays.
bool ag_find_standing_tile(const ag_convolution *c, ag_tiling *standing);

// The size of block that the estimate assumed.
int64_t ag_tiles_per_block(const ag_filter_bank *bank, const ag_tiling *tiling, int64_t tiles,
                           bool keeps_weights);
int64_t ag_groups_per_block(const ag_filter_bank *bank);

// The cycles of a block with all the filters of its groups. One with fewer has its share of the
// last two.
typedef struct ag_block_costs {
    double inputs;   // for each tile
    double outputs;  // for each tile, with its products
    double weights;  // once, to fetch or transform them
} ag_block_costs;

ag_block_costs ag_estimate_block_costs(const ag_filter_bank *bank, const ag_tiling *tiling,
                                       bool keeps_weights);
