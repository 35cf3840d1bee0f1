#include "conv/winograd_products.h"

#include <math.h>

#include "conv/arithmetic.h"
#include "conv/winograd_float_weights.h"
#include "gemm/multiply.h"

// The larger the tile, the more its output transform magnifies the rounding error of a long sum. So
// it is cut into shorter parts, to keep the accuracy bound. Float16's kernel does that itself.
static bool needs_short_parts(const ag_tiling *tiling) {
    return ag_max(tiling->y.outputs, tiling->x.outputs) == AG_MAX_HALF_OUTPUTS ||
           ag_max(tiling->y.points, tiling->x.points) == AG_MAX_HALF_POINTS;
}

static int64_t max_part_depth(const ag_filter_bank *bank, const ag_tiling *tiling) {
    if (bank->arithmetic->is_exact) return ag_winograd_gemm(bank)->depth_block;
    const int64_t points = ag_max(tiling->y.points, tiling->x.points);
    return points == 8 ? 64 : points == 7 ? 128 : 256;
}

// ---- With weights that are kept

// How many points from (i, j) on, row by row, have the same phases as that one.
static int points_alike(const ag_axis_tiling *y, const ag_axis_tiling *x, int i, int j) {
    if (x->long_phases < x->phases) return j < x->points - 1 ? x->points - 1 - j : 1;
    const bool last_row_differs = y->long_phases < y->phases && i < y->points - 1;
    return (y->points - last_row_differs - i) * x->points - j;
}

static void multiply_by_kept(const ag_point_products *products, ag_gemm_args args) {
    const ag_filter_bank *bank = products->bank;
    const ag_gemm_kernel *gemm = ag_winograd_gemm(bank);
    const ag_tiling *tiling = &products->schedule->tiling;
    const ag_axis_tiling *y = &tiling->y;
    const ag_axis_tiling *x = &tiling->x;
    const ag_size2d phase_steps = {x->phases * products->phase_bytes, products->phase_bytes};
    const int64_t phase_depth = ag_phase_depth(bank);
    const int64_t max_depth = max_part_depth(bank, tiling);
    // With one group in the block, its phases are adjacent: along a row, or all if none is left
    // out.
    const bool join = products->phase_bytes == phase_depth * gemm->element_bytes;
    args.b = ag_chunk_matrices(products->schedule->weights, products->group, products->first);
    for (int point = 0; point < y->points * x->points;) {
        const int i = point / x->points;
        const int j = point % x->points;
        ag_size2d phases = {ag_phases_at(y, i), ag_phases_at(x, j)};
        if (join && phases.width == x->phases) {
            phases = (ag_size2d){1, phases.height * phases.width};
        }
        ag_set_runs(&args, products->runs, phases, phase_steps, phase_depth, join);
        args.b_depth = args.runs * args.depth;
        args.repeats.b = args.b_depth * ag_packed_row_bytes(gemm, args.columns);
        // A call takes each panel over all its points, so their rows of A should stay in L1.
        const int64_t point_bytes = args.rows * args.b_depth * gemm->element_bytes;
        const int64_t at_once = ag_max(ag_tuned->cache.l1_bytes / 2 / point_bytes, 1);
        for (int64_t left = points_alike(y, x, i, j); left;) {
            const int64_t count = ag_min(left, at_once);
            args.repeats.count = count - 1;
            ag_multiply_in_parts(gemm, &args, max_depth);
            args.a += count * args.repeats.a;
            args.b += count * args.repeats.b;
            args.c += count * args.repeats.c;
            point += (int)count;
            left -= count;
        }
    }
}

// ---- With weights that are transformed on the fly

// The transformed weights of one point, for the channels that are taken at once.
static int64_t point_weight_bytes(const ag_filter_bank *bank) {
    const ag_gemm_kernel *gemm = ag_winograd_gemm(bank);
    return ag_spread_stride(ag_transformed_channels(bank) * gemm->panel * gemm->element_bytes);
}

int64_t ag_weight_scratch_bytes(const ag_filter_bank *bank, const ag_tiling *tiling) {
    return 2 * tiling->x.points * point_weight_bytes(bank);
}

// Adds one part of a panel's sums at every point. It takes a row or two of points at a time, so
// their weights are multiplied while they are still in L1.
static void add_part(const ag_point_products *products, const ag_panel_transform *transform,
                     ag_gemm_args args, ag_size2d phase, ag_range channels) {
    const ag_gemm_kernel *gemm = ag_winograd_gemm(products->bank);
    const ag_axis_tiling *x = &transform->tiling->x;
    const bool is_first = !phase.height && !phase.width && !channels.first;
    const int64_t run = (phase.height * x->phases + phase.width) * products->phase_bytes +
                        channels.first * gemm->element_bytes;
    args.a_runs = &run;
    args.runs = 1;
    args.depth = channels.end - channels.first;
    args.b_depth = args.depth;
    args.repeats.count = ag_points_of_phase(x, phase.width) - 1;
    args.repeats.b = point_weight_bytes(products->bank);
    ag_point_rows rows = ag_point_rows_from(transform->tiling, phase, 0);
    while (rows.count) {
        for (int i = 0; i < rows.count; i++) {
            char *row = products->weight_scratch + i * x->points * args.repeats.b;
            for (int j = 0; j < x->points; j++) rows.to[i][j] = row + j * args.repeats.b;
        }
        ag_transform_channels(transform, phase, channels, &rows);
        for (int i = 0; i < rows.count; i++) {
            args.b = rows.to[i][0];
            args.epilogue.addend = is_first ? NULL : args.c;
            gemm->run(&args);
            args.a += x->points * args.repeats.a;
            args.c += x->points * args.repeats.c;
        }
        rows = ag_point_rows_from(transform->tiling, phase, rows.first + rows.count);
    }
}

static void scale_products(const ag_panel_transform *transform, const ag_gemm_args *args) {
    const ag_winograd_kernels *kernels = transform->bank->kernels->winograd;
    char *products = args->c;
    for (int i = 0; i < transform->tiling->y.points; i++) {
        for (int j = 0; j < transform->tiling->x.points; j++) {
            const float scale = transform->y_scales[i] * transform->x_scales[j];
            kernels->scale(products, args->c_rows, args->rows, args->columns, scale);
            products += args->repeats.c;
        }
    }
}

static void multiply_on_the_fly(const ag_point_products *products, ag_gemm_args args) {
    const ag_filter_bank *bank = products->bank;
    const ag_gemm_kernel *gemm = ag_winograd_gemm(bank);
    const ag_tiling *tiling = &products->schedule->tiling;
    const int64_t at_once = ag_transformed_channels(bank);
    AG_ASSERT(at_once <= max_part_depth(bank, tiling));
    ag_panel_transform transform;
    ag_start_transform(&transform, bank, tiling);
    for (int64_t column = 0; column < args.columns; column += gemm->panel) {
        ag_choose_panel(&transform, products->group, products->first + column);
        ag_gemm_args panel = args;
        panel.c += column * gemm->element_bytes;
        panel.columns = ag_min(gemm->panel, args.columns - column);
        for (int64_t index = 0; index < tiling->y.phases * tiling->x.phases; index++) {
            const ag_size2d phase = {index / tiling->x.phases, index % tiling->x.phases};
            for (int64_t first = 0; first < bank->channels; first += at_once) {
                const ag_range channels = {first, ag_min(first + at_once, bank->channels)};
                add_part(products, &transform, panel, phase, channels);
            }
        }
    }
    scale_products(&transform, &args);
}

void ag_multiply_points(const ag_point_products *products) {
    const ag_winograd_schedule *schedule = products->schedule;
    ag_gemm_args args = products->args;
    args.short_parts = needs_short_parts(&schedule->tiling);
    args.epilogue = (ag_epilogue){.low = -INFINITY, .high = INFINITY};
    args.repeats.a = schedule->input_point_bytes;
    args.repeats.c = schedule->product_point_bytes;
    if (schedule->weights) {
        multiply_by_kept(products, args);
    } else {
        multiply_on_the_fly(products, args);
    }
}
