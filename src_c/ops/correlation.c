#include "ops/correlation.h"

#include <math.h>
#include <string.h>

#include "ops/activation.h"
#include "ops/plane.h"
#include "runtime/cpu.h"
#include "runtime/tuning.h"
#include "tensor/output.h"

// Shares of the limit on scratch.
enum { MAX_COSTS_BYTES = 1 << 20, MAX_B_ROW_BYTES = 1 << 20 };

// ---- Inference

ag_correlation_attrs ag_correlation_defaults(void) {
    return (ag_correlation_attrs){.kernel_size = 1,
                                  .max_displacement = {1, 1},
                                  .stride1 = 1,
                                  .stride2 = 1,
                                  .is_multiply = true};
}

ag_status ag_correlation_attrs_check(const ag_correlation_attrs *attrs) {
    AG_REQUIRE_GIVEN(attrs);
    AG_TRY(ag_check_range("kernel_size", attrs->kernel_size, 1, AG_MAX_WINDOW));
    AG_REQUIRE(attrs->kernel_size % 2, "kernel_size must be odd, not %" PRId64, attrs->kernel_size);
    AG_TRY(ag_check_range("max_displacement", attrs->max_displacement.height, 0, AG_MAX_WINDOW));
    AG_TRY(ag_check_range("max_displacement", attrs->max_displacement.width, 0, AG_MAX_WINDOW));
    AG_TRY(ag_check_range("stride1", attrs->stride1, 1, AG_MAX_WINDOW));
    AG_TRY(ag_check_range("stride2", attrs->stride2, 1, AG_MAX_WINDOW));
    return ag_padding2d_check(&attrs->padding);
}

ag_status ag_infer_correlation(ag_correlation_schedule *schedule, const ag_tensor *a,
                               const ag_tensor *b, const ag_correlation_attrs *attrs,
                               const ag_activation *activation, ag_layout layout, ag_tensor *out) {
    AG_TRY(ag_correlation_attrs_check(attrs));
    AG_TRY(ag_check_image("a", a, layout));
    AG_TRY(ag_check_image("b", b, layout));
    AG_TRY(ag_check_numbers("a", a, false));
    AG_TRY(ag_check_type("b", b, a->type));
    AG_REQUIRE(
        a->rank == b->rank && !memcmp(a->shape, b->shape, (size_t)a->rank * sizeof *a->shape),
        "a has shape %s and b has shape %s, but they must be the same", AG_SHAPE(a), AG_SHAPE(b));
    ag_image in = ag_image_of(a, layout);
    AG_REQUIRE(in.size[AG_C], "a of shape %s has no channels to average over", AG_SHAPE(a));
    const ag_sliding sliding = {
        .stride = {attrs->stride1, attrs->stride1}, .dilation = {1, 1}, .padding = attrs->padding};
    const ag_size2d reach = attrs->max_displacement;
    ag_size2d window = {2 * reach.height + attrs->kernel_size,
                        2 * reach.width + attrs->kernel_size};
    ag_size2d plane;
    ag_padding2d padding;
    if (ag_fit_window(ag_plane_of(&in), window, &sliding, AG_FORWARD, AG_FLOOR, &plane, &padding)) {
        return ag_fail(AG_INVALID_VALUE,
                       "a of shape %s is too small for max_displacement and kernel_size, whose "
                       "window needs a plane of %" PRId64 "x%" PRId64 " with padding",
                       AG_SHAPE(a), window.height, window.width);
    }
    const ag_size2d count = {reach.height / attrs->stride2 * 2 + 1,
                             reach.width / attrs->stride2 * 2 + 1};
    schedule->attrs = *attrs;
    schedule->layout = layout;
    schedule->displacements = count;
    AG_TRY(ag_describe_image(out, a, layout, a->type, plane, count.height * count.width));
    return ag_resolve_activation(activation, &schedule->activation);
}

// ---- Preparing and executing

// Places the buffers for the costs in scratch, and returns their size.
static int64_t lay_out_costs(ag_correlation_schedule *schedule) {
    const ag_correlation_attrs *attrs = &schedule->attrs;
    const int64_t *block = schedule->grid.block;
    const int64_t channels = schedule->a.size[AG_C];
    const ag_span one_row = ag_plain_span(0, 1);
    ag_span y = ag_pixels_under(attrs, AG_H, 0, block[AG_H]);
    ag_span x = ag_pixels_under(attrs, AG_W, 0, block[AG_W]);
    if (schedule->square) {
        y.count = ag_min(y.count, schedule->square);
        x.count = ag_min(x.count, schedule->square);
    }
    const ag_span b_x = ag_displaced(x, schedule->staged_displacements);
    const int64_t spread_bytes = y.count * 2 * AG_CACHE_LINE;        // see ag_spread_stride
    const int64_t costs = attrs->kernel_size > 1 ? block[AG_C] : 0;  // else they are the result
    int64_t total = 0;
    schedule->scratch.a_block =
        ag_reserve(&total, ag_patch_bytes(y, x, channels, AG_FLOAT32) + spread_bytes);
    schedule->scratch.b_row =
        ag_reserve(&total, ag_patch_bytes(one_row, b_x, channels, AG_FLOAT32));
    schedule->scratch.costs = ag_reserve(&total, ag_patch_bytes(y, x, costs, AG_FLOAT32));
    schedule->scratch.sums = ag_reserve(&total, ag_patch_bytes(one_row, x, costs, AG_FLOAT32));
    return total;
}

static int64_t lay_out(void *given) {
    ag_correlation_schedule *schedule = given;
    const int64_t *block = schedule->grid.block;
    schedule->scratch.sink = lay_out_costs(schedule);
    const bool staged = !ag_is_kernel_ready(&schedule->out, AG_FLOAT32);
    return schedule->scratch.sink + (staged ? ag_pixels(block) * block[AG_C] * 4 : 0);
}

// A block's pixels of A stay in L2. It is tall, since each row of B then has more rows of A to
// meet, and more boxes share their costs. Boxes that do not overlap share nothing, and each is a
// block.
static void size_blocks(ag_correlation_schedule *schedule) {
    enum { MIN_COLUMNS = 16 };
    const ag_correlation_attrs *attrs = &schedule->attrs;
    const int64_t size = attrs->kernel_size;
    const int64_t stride = size > 1 ? attrs->stride1 : 1;  // of outputs, among the costs
    const int64_t pixels = ag_min(2 * ag_tuned->cache.l2_bytes / (schedule->a.size[AG_C] * 4),
                                  MAX_COSTS_BYTES / (schedule->out.size[AG_C] * 4));
    const int64_t for_displacements =
        schedule->displacements.height > 1 ? 6 * attrs->max_displacement.height : 1;
    const int64_t rows =
        ag_clamp(ag_max(for_displacements, 8 * (size - 1)), 1, schedule->a.size[AG_H]);
    const int64_t columns = ag_max(pixels / rows, ag_max(MIN_COLUMNS, 2 * size));
    ag_grid *grid = &schedule->grid;
    *grid = ag_grid_of(schedule->out.size);
    grid->block[AG_N] = 1;
    ag_grid_cap_block(grid, AG_W, stride > size ? 1 : columns / stride,
                      MIN_COLUMNS / ag_min(stride, MIN_COLUMNS));
    const int64_t fitting_rows = ag_max(pixels / (grid->block[AG_W] * stride), 2 * size - 1);
    ag_grid_cap_block(grid, AG_H, stride > size ? 1 : fitting_rows / stride, 1);
}

void ag_prepare_correlation(ag_correlation_schedule *schedule,
                            const ag_correlation_tensors *tensors) {
    schedule->a = ag_image_of(tensors->a, schedule->layout);
    schedule->b = ag_image_of(tensors->b, schedule->layout);
    schedule->out = ag_image_of(tensors->out, schedule->layout);
    const int64_t size = schedule->attrs.kernel_size;
    const int64_t channels = schedule->a.size[AG_C];
    const int64_t displacements = schedule->out.size[AG_C];
    size_blocks(schedule);
    schedule->staged_displacements =
        ag_even_share(schedule->displacements.width, MAX_B_ROW_BYTES / (channels * 4), 1);
    // Squares change the order of sums, so they are chosen before threads have any say.
    schedule->square = 0;
    if (size > 1 && lay_out_costs(schedule) > AG_MAX_SCRATCH) {
        const double pixel_bytes = (double)((displacements + channels) * 4);
        schedule->square = ag_max((int64_t)sqrt(MAX_COSTS_BYTES / pixel_bytes), 1);
    }

    // Each dot product takes two more operations, to add up its lanes.
    const double dots = (double)ag_pixels(schedule->out.size) * (double)displacements;
    const double operations = dots * (double)(ag_ceil_div(channels, ag_vector->lanes) + 2);
    const double cycles = operations / ag_tuned->gemm.vectors_per_cycle;
    const int64_t threads = ag_threads_for(cycles);
    ag_grid *grid = &schedule->grid;
    ag_grid_split(grid, AG_W, ag_tasks_for(threads), ag_max(8, 2 * size), 1);
    ag_grid_split(grid, AG_H, threads, 2 * size, 1);
    const int64_t scratch_bytes = ag_grid_fit_scratch(grid, 0, lay_out, schedule);
    schedule->job = (ag_job){.run = ag_correlate_block,
                             .tasks = ag_grid_blocks(grid),
                             .scratch_bytes = scratch_bytes,
                             .cycles = cycles,
                             .threads = threads};
}

ag_status ag_execute_correlation(const ag_correlation_schedule *schedule,
                                 const ag_correlation_tensors *tensors) {
    ag_correlation_schedule placed = *schedule;
    placed.a = ag_moved(&schedule->a, tensors->a->data);
    placed.b = ag_moved(&schedule->b, tensors->b->data);
    placed.out = ag_moved(&schedule->out, tensors->out->data);
    return ag_run_on(&schedule->job, &placed);
}

// ---- The public calls

ag_status ag_correlation_infer(const ag_tensor *a, const ag_tensor *b,
                               const ag_correlation_attrs *attrs, ag_layout layout,
                               ag_tensor *out) {
    ag_correlation_schedule unused;
    return ag_infer_correlation(&unused, a, b, attrs, NULL, layout, out);
}

typedef struct correlation_call {
    ag_correlation_schedule *schedule;
    const ag_tensor *a;
    const ag_tensor *b;
} correlation_call;

static ag_status compute(const void *context, const ag_tensor *out) {
    const correlation_call *call = context;
    const ag_correlation_tensors tensors = {call->a, call->b, out};
    ag_prepare_correlation(call->schedule, &tensors);
    return ag_execute_correlation(call->schedule, &tensors);
}

ag_status ag_correlation(const ag_tensor *a, const ag_tensor *b, const ag_correlation_attrs *attrs,
                         const ag_activation *activation, ag_layout layout, const ag_tensor *out) {
    ag_correlation_schedule schedule;
    ag_tensor expected;
    AG_TRY(ag_infer_correlation(&schedule, a, b, attrs, activation, layout, &expected));
    const ag_call call = {.compute = compute,
                          .context = &(correlation_call){&schedule, a, b},
                          .inputs = {{"a", a}, {"b", b}}};
    return ag_produce(&call, &expected, out);
}
