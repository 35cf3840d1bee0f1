#include "conv/winograd_float_weights.h"

#include <string.h>

// A point's scale is one over the product of its distances to the other finite points.
static void find_scales(float *scales, const ag_axis_tiling *axis, const float *pairs) {
    const int finite = axis->points - 1;
    double points[AG_MAX_POINTS] = {0};  // any that is left after the pairs is zero
    for (int i = 0; i < finite / 2 * 2; i++) points[i] = pairs[i / 2] * (i % 2 ? -1 : 1);
    for (int i = 0; i < finite; i++) {
        double distances = 1;
        for (int other = 0; other < finite; other++) {
            if (other != i) distances *= points[i] - points[other];
        }
        scales[i] = (float)(1 / distances);
    }
    scales[finite] = 1;
}

void ag_start_transform(ag_panel_transform *transform, const ag_filter_bank *bank,
                        const ag_tiling *tiling) {
    const ag_point_pairs *pairs = bank->kernels->winograd->pairs;
    transform->bank = bank;
    transform->tiling = tiling;
    find_scales(transform->y_scales, &tiling->y, (*pairs)[tiling->y.points]);
    find_scales(transform->x_scales, &tiling->x, (*pairs)[tiling->x.points]);
}

void ag_choose_panel(ag_panel_transform *transform, int64_t group, int64_t first) {
    const ag_filter_bank *bank = transform->bank;
    const ag_gemm_kernel *gemm = ag_winograd_gemm(bank);
    transform->panel = ag_panels_from(bank, group, first);
    transform->row_bytes = ag_packed_row_bytes(gemm, ag_min(gemm->panel, bank->filters - first));
}

// The points +p and -p share most of their work, unless there is only one tap.
ag_point_rows ag_point_rows_from(const ag_tiling *tiling, ag_size2d phase, int first) {
    const ag_axis_tiling *y = &tiling->y;
    const bool is_pair = first < (y->points - 1) / 2 * 2 && ag_taps_of_phase(y, phase.height) > 1;
    const int left = ag_points_of_phase(y, phase.height) - first;
    return (ag_point_rows){.first = first, .count = is_pair ? 2 : left > 0};
}

void ag_transform_channels(const ag_panel_transform *transform, ag_size2d phase, ag_range channels,
                           const ag_point_rows *rows) {
    const ag_filter_bank *bank = transform->bank;
    const ag_winograd_kernels *kernels = bank->kernels->winograd;
    const ag_axis_tiling *y = &transform->tiling->y;
    const ag_axis_tiling *x = &transform->tiling->x;
    const int64_t tap_bytes = bank->channels * transform->row_bytes;
    const int64_t window_row_bytes = bank->window.width * tap_bytes;
    // Zero takes only the first row of the window, and infinity only the last.
    const bool is_infinity = rows->first == y->points - 1;
    const bool is_pair = rows->count == 2;
    const int64_t first_row = phase.height + (is_infinity ? (y->taps - 1) * y->stride : 0);
    ag_weight_transform_args args = {
        .points = x->points,
        .taps = ag_taps_of_phase(x, phase.width),
        .from = transform->panel + first_row * window_row_bytes + phase.width * tap_bytes +
                channels.first * transform->row_bytes,
        .rows = is_pair ? ag_taps_of_phase(y, phase.height) : 1,
        .row_stride = y->stride * window_row_bytes,
        .tap_stride = x->stride * tap_bytes,
        .p = is_pair ? (*kernels->pairs)[y->points][rows->first / 2] : 0,
        .width = (channels.end - channels.first) * transform->row_bytes / kernels->term_bytes};
    memcpy(args.to, rows->to, sizeof args.to);
    for (int i = 0; ag_points_of_phase(x, phase.width) < x->points && i < rows->count; i++) {
        args.to[i][x->points - 1] = args.to[i][0];
    }
    kernels->transform_weights(&args);
}

// Transforms and scales some channels of one phase, into the panels of all points.
static void keep_channels(const ag_panel_transform *transform, ag_size2d phase, ag_range channels,
                          char *panels[AG_MAX_POINTS][AG_MAX_POINTS]) {
    static const int64_t one_row = 0;
    const ag_filter_bank *bank = transform->bank;
    const ag_winograd_kernels *kernels = bank->kernels->winograd;
    const ag_axis_tiling *x = &transform->tiling->x;
    const int across = ag_points_of_phase(x, phase.width);
    const int64_t width =
        (channels.end - channels.first) * transform->row_bytes / kernels->term_bytes;
    ag_point_rows rows = ag_point_rows_from(transform->tiling, phase, 0);
    while (rows.count) {
        for (int point = 0; point < rows.count * across; point++) {
            const int i = point / across;
            const int j = point % across;
            const int64_t phases_before = phase.height * ag_phases_at(x, j) + phase.width;
            const int64_t row = phases_before * bank->channels + channels.first;
            rows.to[i][j] = panels[rows.first + i][j] + row * transform->row_bytes;
        }
        ag_transform_channels(transform, phase, channels, &rows);
        for (int point = 0; point < rows.count * across; point++) {
            const int i = point / across;
            const int j = point % across;
            const float scale = transform->y_scales[rows.first + i] * transform->x_scales[j];
            kernels->scale(rows.to[i][j], &one_row, 1, width, scale);
        }
        rows = ag_point_rows_from(transform->tiling, phase, rows.first + rows.count);
    }
}

void ag_transform_float_panel(const ag_winograd_weights *weights, int64_t group, int64_t first) {
    const ag_filter_bank *bank = weights->bank;
    const ag_tiling *tiling = &weights->tiling;
    ag_panel_transform transform;
    ag_start_transform(&transform, bank, tiling);
    ag_choose_panel(&transform, group, first);
    char *panels[AG_MAX_POINTS][AG_MAX_POINTS];
    ag_find_panels(weights, group, first, panels);
    const int64_t at_once = ag_transformed_channels(bank);
    for (int64_t channel = 0; channel < bank->channels; channel += at_once) {
        const ag_range channels = {channel, ag_min(channel + at_once, bank->channels)};
        for (int64_t i = 0; i < tiling->y.phases; i++) {
            for (int64_t j = 0; j < tiling->x.phases; j++) {
                keep_channels(&transform, (ag_size2d){i, j}, channels, panels);
            }
        }
    }
}
