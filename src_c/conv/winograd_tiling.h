// The geometry of a Winograd convolution. docs/architecture.md draws it.
//
// Along one axis, a transform of n "points" turns n inputs and a window of r taps into n products,
// from which n - r + 1 outputs follow. A "tile" is the outputs of one such transform along each
// axis.
//
// That is for stride and dilation 1, to which any others reduce:
// - With dilation 2, outputs 0, 2, 4 read only even inputs, and outputs 1, 3, 5 only odd ones. Each
//   of these two "lattices" is a convolution with no dilation.
// - With stride 2, taps 0, 2, 4 meet only even inputs, and taps 1, 3 only odd ones. Each of these
//   two "phases" is a convolution with stride 1 and a shorter window. Their results are added, so
//   the phases act as extra channels.
#pragma once

#include "conv/convolution.h"

typedef struct ag_axis_tiling {
    int64_t lattice;      // the step between the outputs of one tile, and the number of lattices
    int64_t stride;       // on a lattice, and the step between the taps of one phase
    int64_t phases;       // the stride, or the window's size if that is less
    int64_t long_phases;  // the first ones, which have all `taps`; the others lack the last
    int taps;
    int points;  // 1 where there is one tap, and so nothing to transform
    int outputs;
} ag_axis_tiling;

typedef struct ag_tiling {
    ag_axis_tiling y;
    ag_axis_tiling x;
} ag_tiling;

// Within one bank, the points say which tiling it is.
static inline bool ag_have_same_points(const ag_tiling *a, const ag_tiling *b) {
    return a->y.points == b->y.points && a->x.points == b->x.points;
}

// Tiles are numbered in the order [image][lattice row][tile row][lattice column][tile column].
typedef struct ag_tile_counts {
    ag_size2d lattices;
    ag_size2d tiles;  // of one lattice
    int64_t all;      // in all images
} ag_tile_counts;

static inline ag_tile_counts ag_count_tiles(const ag_tiling *tiling, const ag_image *out) {
    const ag_axis_tiling *y = &tiling->y;
    const ag_axis_tiling *x = &tiling->x;
    const ag_size2d plane = ag_plane_of(out);
    const ag_size2d lattices = {ag_min(y->lattice, plane.height), ag_min(x->lattice, plane.width)};
    const ag_size2d tiles = {ag_ceil_div(plane.height, y->lattice * y->outputs),
                             ag_ceil_div(plane.width, x->lattice * x->outputs)};
    const int64_t all =
        out->size[AG_N] * lattices.height * lattices.width * tiles.height * tiles.width;
    return (ag_tile_counts){.lattices = lattices, .tiles = tiles, .all = all};
}

// The last point, infinity, multiplies only the last tap, so there the shorter phases drop out.
static inline int64_t ag_phases_at(const ag_axis_tiling *axis, int point) {
    return point == axis->points - 1 ? axis->long_phases : axis->phases;
}

// So a short phase has one tap less, and one point less.
static inline int ag_taps_of_phase(const ag_axis_tiling *axis, int64_t phase) {
    return axis->taps - (phase >= axis->long_phases);
}

static inline int ag_points_of_phase(const ag_axis_tiling *axis, int64_t phase) {
    return axis->points - (phase >= axis->long_phases);
}

// The products that one tile takes, for each channel and filter.
static inline int64_t ag_tile_products(const ag_tiling *tiling) {
    return ((tiling->y.points - 1) * tiling->y.phases + tiling->y.long_phases) *
           ((tiling->x.points - 1) * tiling->x.phases + tiling->x.long_phases);
}

// The inputs under so many tiles whose first output is `first`, along AG_H or AG_W. The span's
// windows are the inputs of the transforms, and its taps are their phases.
static inline ag_span ag_tile_span(const ag_convolution *c, const ag_tiling *tiling, int axis,
                                   int64_t first, int64_t tiles) {
    const ag_axis_tiling *along = axis == AG_H ? &tiling->y : &tiling->x;
    ag_span span = ag_input_span(c, axis, first, 1);
    span.count = (tiles - 1) * along->outputs + along->points;
    span.stride *= along->lattice;
    span.taps = along->phases;
    return span;
}
