#include "conv/winograd_float_weights.h"

#include "kernels/winograd_points.h"

// What each tap is multiplied by, for each point: [point][tap].
typedef float factor_matrix[AG_MAX_POINTS][AG_MAX_POINTS];

// The taps are the coefficients of a polynomial. Its transform at a point is its value there, over
// the product of that point's distances to the others. At infinity it is the last tap.
static void find_factors(const ag_axis_tiling *axis, factor_matrix factors) {
    const int finite = axis->points - 1;
    double points[AG_MAX_POINTS] = {0};  // any that is left after the pairs is zero
    for (int i = 0; i < finite / 2 * 2; i++) {
        points[i] = ag_winograd_pairs[axis->points][i / 2] * (i % 2 ? -1 : 1);
    }
    for (int i = 0; i < finite; i++) {
        double factor = 1;
        for (int other = 0; other < finite; other++) {
            if (other != i) factor /= points[i] - points[other];
        }
        for (int tap = 0; tap < axis->taps; tap++) {
            factors[i][tap] = (float)factor;
            factor *= points[i];
        }
    }
    for (int tap = 0; tap < axis->taps; tap++) factors[finite][tap] = tap == axis->taps - 1;
}

// One panel of filters on its way from the bank to the matrices of all points.
typedef struct panel {
    const ag_filter_bank *bank;
    const ag_tiling *tiling;
    const char *from;
    char *to[AG_MAX_POINTS][AG_MAX_POINTS];
    int64_t row_bytes;  // of one channel, in both
    factor_matrix y_factors;
    factor_matrix x_factors;
} panel;

// A short phase lacks the last tap, and so also the last point.
static int points_of_phase(const ag_axis_tiling *axis, int64_t phase) {
    return axis->points - (phase >= axis->long_phases);
}

static int taps_of_phase(const ag_axis_tiling *axis, int64_t phase) {
    return axis->taps - (phase >= axis->long_phases);
}

// Transforms a few channels of one phase: down into scratch, as [point][tap], and then across.
static void transform_channels(const panel *at, ag_size2d phase, int64_t channel, int64_t channels,
                               char *scratch) {
    const ag_winograd_kernels *kernels = at->bank->kernels->winograd;
    const ag_axis_tiling *y = &at->tiling->y;
    const ag_axis_tiling *x = &at->tiling->x;
    const int64_t tap_bytes = at->bank->channels * at->row_bytes;
    const int64_t window_row_bytes = at->bank->window.width * tap_bytes;
    const int64_t bytes = channels * at->row_bytes;
    const int64_t elements = bytes / kernels->term_bytes;
    const int rows = points_of_phase(y, phase.height);
    const int columns = points_of_phase(x, phase.width);
    const char *from = at->from + phase.height * window_row_bytes + channel * at->row_bytes;
    char *to[AG_MAX_POINTS];
    for (int tap = 0; tap < taps_of_phase(x, phase.width); tap++) {
        for (int i = 0; i < rows; i++) to[i] = scratch + (i * x->taps + tap) * bytes;
        kernels->combine(at->y_factors, taps_of_phase(y, phase.height),
                         from + (phase.width + tap * x->stride) * tap_bytes,
                         y->stride * window_row_bytes, to, rows, elements);
    }
    for (int i = 0; i < rows; i++) {
        for (int j = 0; j < columns; j++) {
            const int64_t phases_before = phase.height * ag_phases_at(x, j) + phase.width;
            to[j] = at->to[i][j] + phases_before * tap_bytes + channel * at->row_bytes;
        }
        kernels->combine(at->x_factors, taps_of_phase(x, phase.width),
                         scratch + i * x->taps * bytes, bytes, to, columns, elements);
    }
}

void ag_transform_float_panel(const ag_winograd_weights *weights, int64_t group, int64_t first,
                              char *scratch) {
    const ag_filter_bank *bank = weights->bank;
    const ag_gemm_kernel *gemm = ag_winograd_gemm(bank);
    const ag_tiling *tiling = &weights->tiling;
    panel at = {.bank = bank,
                .tiling = tiling,
                .from = ag_panels_from(bank, group, first),
                .row_bytes = ag_packed_row_bytes(gemm, ag_min(gemm->panel, bank->filters - first))};
    ag_find_panels(weights, group, first, at.to);
    find_factors(&tiling->y, at.y_factors);
    find_factors(&tiling->x, at.x_factors);
    for (int64_t channel = 0; channel < bank->channels; channel += AG_TRANSFORMED_CHANNELS) {
        const int64_t channels = ag_min(AG_TRANSFORMED_CHANNELS, bank->channels - channel);
        for (int64_t i = 0; i < tiling->y.phases; i++) {
            for (int64_t j = 0; j < tiling->x.phases; j++) {
                transform_channels(&at, (ag_size2d){i, j}, channel, channels, scratch);
            }
        }
    }
}
