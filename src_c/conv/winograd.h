// Winograd convolution, which takes fewer multiplications than direct by sharing them among the
// outputs of a tile. Read winograd_tiling.h first, and then winograd_block.c.
#pragma once

#include "conv/method.h"

// The grid's width counts tiles, and its channels count chunks of filters.
extern const ag_method ag_winograd;

// The same, but it keeps no transformed weights, which are several times as large as the plain
// ones. Each block transforms them again in L1, which with few tiles beats streaming them.
extern const ag_method ag_winograd_on_the_fly;

static inline bool ag_is_winograd(const ag_method *method) {
    return method == &ag_winograd || method == &ag_winograd_on_the_fly;
}

// Transforms the weights for the layer's standing tile, if it has one and they are not there yet.
// That is done whichever method runs now, so that no later plane has to wait for it.
ag_status ag_keep_standing_tile(const ag_convolution *c);
