// Where a frame's picture goes in the result, and which of its pixels make each pixel there.
#pragma once

#include "armgemm.h"
#include "runtime/integers.h"

// Along one axis, `source` pixels are resized to `scaled`, and the first of those lands at `offset`
// in the result. That is positive under a letterbox, and negative under a crop.
typedef struct ag_frame_axis {
    int64_t source, scaled, offset;
    double step;       // source / scaled
    ag_range covered;  // the part of the result that is not fill
} ag_frame_axis;

void ag_fit_frame(const ag_frame_options *options, ag_size2d picture, ag_frame_axis *y,
                  ag_frame_axis *x);

// The first of the two pixels between which a position in the result lies, and the weight of the
// second, out of AG_WHOLE_WEIGHT. That is 0 if there is no second.
typedef struct ag_neighbours {
    int64_t first;
    int16_t fraction;
} ag_neighbours;

ag_neighbours ag_neighbours_of(const ag_frame_axis *axis, int64_t position);

// The filter of antialiasing: a triangle that reaches to the centres of the adjacent positions in
// the result, or of the adjacent pixels if those are farther.
typedef struct ag_triangle {
    ag_range taps;
    double centre, slope, height;
} ag_triangle;

ag_triangle ag_triangle_of(const ag_frame_axis *axis, int64_t position);
// The weights of the taps add up to 1, and that of any other pixel is 0.
float ag_triangle_weight(const ag_triangle *triangle, int64_t pixel);
// No triangle of this axis has more.
int64_t ag_max_triangle_taps(const ag_frame_axis *axis);
