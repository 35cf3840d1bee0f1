// The geometry of a Winograd convolution.
//
// Any stride and dilation reduce to a plain convolution. Outputs `lattice` apart read inputs that
// are a whole dilation apart, which removes the dilation. Of those inputs, every `phases`-th meets
// the same subset of taps, so the phases act as extra channels under a shorter kernel.
#pragma once

#include "armgemm.h"
#include "runtime/integers.h"

typedef struct ag_axis_tiling {
    int64_t lattice;      // the step between the outputs of one tile
    int64_t stride;       // on the lattice
    int64_t phases;       // of the kernel
    int64_t long_phases;  // the first ones, which have all `taps`; the others lack the last
    int taps, points, outputs;
} ag_axis_tiling;

typedef struct ag_tiling {
    ag_axis_tiling y, x;
} ag_tiling;

// The product at infinity involves only the last tap, so there the shorter phases drop out.
static inline int64_t ag_phases_at(const ag_axis_tiling *axis, int point) {
    return point == axis->points - 1 ? axis->long_phases : axis->phases;
}

// The products that one tile takes, for each channel and filter.
static inline int64_t ag_tile_products(const ag_tiling *tiling) {
    return ((tiling->y.points - 1) * tiling->y.phases + tiling->y.long_phases) *
           ((tiling->x.points - 1) * tiling->x.phases + tiling->x.long_phases);
}
