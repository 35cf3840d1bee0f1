// Transforming float weights for Winograd convolution.
//
// The taps along an axis are the coefficients of a polynomial. Their transform at a point is its
// value there, times the point's scale. At infinity it is the last tap.
#pragma once

#include "conv/winograd_weights.h"

// What transforms the weights of one panel of filters.
typedef struct ag_panel_transform {
    const ag_filter_bank *bank;
    const ag_tiling *tiling;
    float y_scales[AG_MAX_POINTS];
    float x_scales[AG_MAX_POINTS];
    const char *panel;
    int64_t row_bytes;  // of one channel, before and after
} ag_panel_transform;

// Leaves it without a panel.
void ag_start_transform(ag_panel_transform *transform, const ag_filter_bank *bank,
                        const ag_tiling *tiling);
// The panel starts at a group's filter `first`.
void ag_choose_panel(ag_panel_transform *transform, int64_t group, int64_t first);

// Rows of points that are transformed together, and where the weights of each point go.
typedef struct ag_point_rows {
    int first;
    int count;
    char *to[2][AG_MAX_POINTS];
} ag_point_rows;

// The rows from `first` on, with no places yet. The count is 0 after the phase's last row.
ag_point_rows ag_point_rows_from(const ag_tiling *tiling, ag_size2d phase, int first);

// Transforms some channels of one phase. It leaves out the scales, which it may be cheaper to apply
// to the products.
void ag_transform_channels(const ag_panel_transform *transform, ag_size2d phase, ag_range channels,
                           const ag_point_rows *rows);

// As `transform_panel` in ag_arithmetic.
void ag_transform_float_panel(const ag_winograd_weights *weights, int64_t group, int64_t first);
