// The arguments of the kernels that read a tensor between its elements, to resize or to warp it.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// Tables of taps are padded to a multiple of this many results, so that kernels load whole vectors.
enum { AG_TAP_PADDING = 16 };

// Results as weighted sums of inputs. Tap t of result i is entry t * pitch + i of both tables.
typedef struct ag_taps {
    int64_t count;  // for each result
    int64_t pitch;
    const int32_t *indices;
    const float *weights;  // NULL if there is one tap, whose bits are moved as they are
    int32_t origin;        // the index of the input that the kernel's pointer points at
    // For each result, all ones, or 0 if it is to be zero whatever its taps read. May be NULL.
    const int32_t *kept;
    // For blend_elements, which need not gather if the taps of each vector of results lie in two
    // vectors of inputs: the index at which each such window starts. May be NULL. A window ends
    // within the row, unless that is shorter, and then it starts at 0.
    const int32_t *windows;
    int64_t row_length;
} ag_taps;

typedef enum ag_interpolation { AG_NEAREST, AG_LINEAR, AG_CUBIC } ag_interpolation;

// Along one axis.
static inline int ag_taps_of(ag_interpolation interpolation) {
    return interpolation == AG_CUBIC ? 4 : interpolation == AG_LINEAR ? 2 : 1;
}

// What lies outside an image.
typedef enum ag_border { AG_BORDER_ZEROS, AG_BORDER_NEAREST, AG_BORDER_REFLECT } ag_border;

typedef struct ag_sampling {
    ag_interpolation interpolation;
    ag_border border;
    bool align_corners;  // -1 and 1 are the centres of the outer pixels, rather than their edges
} ag_sampling;

enum { AG_MAX_GRID_AXES = 3 };

typedef struct ag_grid_axis {
    const float *coordinates;  // from -1 to 1, and padded as the tables are
    int32_t size;
    int32_t step;  // from the index of one pixel to that of the next
} ag_grid_axis;

// Points in an image, and the tables of an ag_taps that are to be filled for them. Each point gets
// ag_taps_of(interpolation) taps, to the power of the number of axes.
typedef struct ag_grid_points {
    ag_sampling how;
    int axis_count;
    ag_grid_axis axes[AG_MAX_GRID_AXES];
    int64_t count;
    int64_t pitch;
    int32_t *indices;
    float *weights;
    int32_t *kept;
} ag_grid_points;
