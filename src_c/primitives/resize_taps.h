// Which elements each result of a resize reads along one axis, and with what weights.
#pragma once

#include "kernels/tap_args.h"
#include "primitives/primitive.h"

// Where a result lies in the input.
typedef enum ag_coordinates {
    AG_HALF_PIXEL,
    AG_HALF_PIXEL_SYMMETRIC,
    AG_PYTORCH_HALF_PIXEL,
    AG_TF_HALF_PIXEL,
    AG_ALIGN_CORNERS,
    AG_ASYMMETRIC,
    AG_IN_REGION,
} ag_coordinates;

// Which element is the nearest.
typedef enum ag_nearness {
    AG_PREFER_FLOOR,
    AG_PREFER_CEIL,
    AG_ROUND_DOWN,
    AG_ROUND_UP,
    AG_BY_DIRECTION,  // the floor where the axis grows, and else the ceiling
} ag_nearness;

// These are attributes, so the enums and the flags are int64.
typedef struct ag_resize_filter {
    int64_t interpolation;
    int64_t coordinates;
    int64_t nearness;
    int64_t antialias;         // the filter widens by as much as the axis shrinks
    int64_t excludes_outside;  // taps beyond the edge are dropped, and do not read the edge
    float cubic_coefficient;
} ag_resize_filter;

// The scale is a fraction, so that a position that is a tie comes out as one.
typedef struct ag_resized_axis {
    int64_t size;
    int64_t new_size;
    double numerator;
    double denominator;
    bool is_inexact;  // the scale is a float32 that stands for a number such as 1/3 or 0.7
    // The region that AG_IN_REGION takes, where 0 is the first element and 1 the last.
    double start;
    double end;
} ag_resized_axis;

// Rounding hides most of a float32 scale's own error, as in onnxruntime: 1 / float32(1/3) is 3
// again. From `limit` on, rounding would lose more than it mends.
double ag_as_in_float32(double x, double limit);

// The tables, as steps/resample.h takes them. There are no taps if the axis stays as it is, or if
// the builder has failed. Neither size may be 0.
ag_taps ag_resize_taps(ag_builder *builder, const ag_resize_filter *filter,
                       const ag_resized_axis *along);
// Whether result i of a crop lies outside the input.
bool ag_is_cropped_outside(const ag_resized_axis *along, int64_t i);
