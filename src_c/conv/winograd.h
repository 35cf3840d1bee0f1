// What planning a Winograd convolution and running it share. The grid's width counts tiles, over
// all images and lattices, and its channels count chunks of filters.
#pragma once

#include "conv/convolution.h"

enum { AG_MOST_BLOCK_TILES = 144 };

// Groups with few filters go through the output transform together, to fill its vectors.
int64_t ag_chunks_at_once(const ag_filter *filter);

// The inputs under `tiles` tiles whose first output is `first`, along AG_H or AG_W. Windows are
// the steps of the transform, and taps are phases.
ag_span ag_tile_span(const ag_plan *plan, int axis, int64_t first, int64_t tiles);

void ag_run_winograd(const ag_plan *plan, const ag_box *block, char *scratch);
