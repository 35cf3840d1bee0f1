#include "ops/frame_fit.h"

#include <math.h>

#include "kernels/frame_table.h"

// side * to / from, but at least 1. It rounds half to even, as YOLO's letterbox does in Python.
static int64_t scale_side(int64_t side, int64_t to, int64_t from) {
    const int64_t whole = side * to / from;
    const int64_t twice_rest = 2 * (side * to % from);
    return ag_max(whole + (twice_rest > from || (twice_rest == from && whole % 2)), 1);
}

// The odd pixel of a border, or of what is cut off, is at the bottom or the right.
static ag_frame_axis centred(int64_t source, int64_t scaled, int64_t size) {
    const int64_t offset = (size - scaled) / 2;
    return (ag_frame_axis){.source = source,
                           .scaled = scaled,
                           .offset = offset,
                           .step = (double)source / (double)scaled,
                           .covered = {ag_max(offset, 0), ag_min(offset + scaled, size)}};
}

void ag_fit_frame(const ag_frame_options *options, ag_size2d picture, ag_frame_axis *y,
                  ag_frame_axis *x) {
    const ag_size2d size = options->size;
    ag_size2d scaled = size;
    if (options->fit != AG_STRETCH) {
        const bool is_wider = picture.width * size.height > size.width * picture.height;
        if (is_wider == (options->fit == AG_LETTERBOX)) {
            scaled.height = scale_side(picture.height, size.width, picture.width);
        } else {
            scaled.width = scale_side(picture.width, size.height, picture.height);
        }
    }
    *y = centred(picture.height, scaled.height, size.height);
    *x = centred(picture.width, scaled.width, size.width);
}

// The centre of a position in the result, in pixels from the picture's edge.
static double centre_of(const ag_frame_axis *axis, int64_t position) {
    return ((double)(position - axis->offset) + 0.5) * axis->step;
}

ag_neighbours ag_neighbours_of(const ag_frame_axis *axis, int64_t position) {
    const double from_first_centre = centre_of(axis, position) - 0.5;
    const int64_t rounded = (int64_t)(from_first_centre * AG_WHOLE_WEIGHT + 0.5);
    const int64_t inside = ag_clamp(rounded, 0, (axis->source - 1) * AG_WHOLE_WEIGHT);
    return (ag_neighbours){inside / AG_WHOLE_WEIGHT, (int16_t)(inside % AG_WHOLE_WEIGHT)};
}

static double height_at(const ag_triangle *triangle, int64_t pixel) {
    const double fall = fabs((double)pixel + 0.5 - triangle->centre) * triangle->slope;
    return fall < 1 ? triangle->height * (1 - fall) : 0;
}

ag_triangle ag_triangle_of(const ag_frame_axis *axis, int64_t position) {
    const double reach = fmax(axis->step, 1);
    const double centre = centre_of(axis, position);
    ag_triangle triangle = {.taps.first = ag_max((int64_t)(centre - reach + 0.5), 0),
                            .taps.end = ag_min((int64_t)(centre + reach + 0.5), axis->source),
                            .centre = centre,
                            .slope = 1 / reach,
                            .height = 1};
    double total = 0;
    for (int64_t pixel = triangle.taps.first; pixel < triangle.taps.end; pixel++) {
        total += height_at(&triangle, pixel);
    }
    triangle.height = 1 / total;
    return triangle;
}

float ag_triangle_weight(const ag_triangle *triangle, int64_t pixel) {
    const bool is_tap = pixel >= triangle->taps.first && pixel < triangle->taps.end;
    return is_tap ? (float)height_at(triangle, pixel) : 0;
}

// Rounding may add one more at an end of the triangle, but its weight is then all but 0.
int64_t ag_max_triangle_taps(const ag_frame_axis *axis) {
    return ag_min(ag_max(ag_ceil_div(2 * axis->source, axis->scaled), 2), axis->source);
}
