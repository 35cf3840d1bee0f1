// Winograd convolution, which takes fewer multiplications than direct by sharing them among the
// outputs of a tile. Read winograd_tiling.h first, and then winograd_block.c.
#pragma once

#include "conv/method.h"

// The grid's width counts tiles, and its channels count chunks of filters.
extern const ag_method ag_winograd;

// Transforms the weights for the layer's standing tile, if it has one and they are not there yet.
// That is done whichever method runs now, so that no later plane has to wait for it.
ag_status ag_keep_standing_tile(const ag_convolution *c);
