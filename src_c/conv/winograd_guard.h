// Finds the Winograd tiles that must be computed directly.
//
// The transforms mix all inputs of a tile, so the rounding error of its largest ones reaches every
// output, even one whose window holds only small values or zeros. A tile is "uneven" if its loudest
// pixel is many times as loud as the loudest pixel of its quietest window, or has much of the
// loudness of the whole tile.
#pragma once

#include "conv/winograd_tiling.h"

// The inputs of consecutive tiles in one row. A column of `patch` is one input of the transform
// across.
typedef struct ag_tile_inputs {
    ag_patch patch;    // which has only the columns in `real`: the others are zeros
    ag_range real;     // among all the columns under the tiles
    int64_t tiles;     // in the row
    ag_size2d wanted;  // the outputs that exist, as the last tiles may overhang the image
} ag_tile_inputs;

// The scratch that ag_mark_uneven_tiles needs, for so many columns.
int64_t ag_guard_bytes(int64_t columns);

// Sets `uneven[i]` if tile i is uneven in any group of the patch's channels, and leaves the others.
// The answer depends on the tile's values alone, so it is the same however work is shared.
void ag_mark_uneven_tiles(const ag_convolution *c, const ag_tiling *tiling,
                          const ag_tile_inputs *row, char *scratch, bool *uneven);
