// The step that reads images at the points of a grid.
#pragma once

#include "kernels/tap_args.h"
#include "steps/builder.h"

// `x` is (image, channel, pixels...), with one to AG_MAX_GRID_AXES axes of pixels, none of them
// empty. The grid is (image, points..., coordinate), and a point's first coordinate is along the
// last axis of x. The result is float32, with the shape of `like`: (image, channel, points...).
ag_view ag_sampled(ag_builder *builder, const ag_view *x, const ag_view *grid, const ag_view *like,
                   ag_sampling how);
