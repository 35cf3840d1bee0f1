#include "steps/sample.h"

#include "runtime/cpu.h"
#include "runtime/error.h"
#include "runtime/integers.h"
#include "runtime/memory.h"
#include "steps/copy.h"

// The step's views. The result is (image, channel, point), and the grid (image, point, coordinate).
enum { OUT, X, GRID };
enum { POINT = 2, FIRST_PIXEL_AXIS = 2, FLOAT_BYTES = sizeof(float) };

enum {
    BLOCK_POINTS = 128,  // whose taps are found together
    TASK_POINTS = 1024,
    CYCLES_PER_TAP = 3,  // to find it
};

typedef struct sample_schedule {
    ag_grid_points points;  // all but its pointers and its count
    int64_t taps;
    bool by_pixels;  // vectors run along the channels, and not along the points
    int64_t blocks_per_image;
    int64_t blocks_per_task;
    ag_job job;
} sample_schedule;

static int64_t taps_per_point(const ag_view *x, ag_sampling how) {
    int64_t taps = 1;
    for (int axis = FIRST_PIXEL_AXIS; axis < x->rank; axis++) taps *= ag_taps_of(how.interpolation);
    return taps;
}

static bool has_adjacent_channels(const ag_view *x) {
    return x->shape[AG_CHANNEL] > 1 && x->strides[AG_CHANNEL] == FLOAT_BYTES;
}

static ag_taps find_taps(const ag_step *step, int64_t image, int64_t first, int64_t count,
                         char *scratch) {
    const sample_schedule *schedule = step->schedule;
    const int64_t *strides = step->views[GRID].strides;
    const char *grid = ag_address(&step->views[GRID]) + image * strides[0] + first * strides[1];
    const int64_t point_stride = strides[1];
    ag_grid_points points = schedule->points;
    float coordinates[AG_MAX_GRID_AXES][BLOCK_POINTS];
    for (int axis = 0; axis < points.axis_count; axis++) {
        const char *from = grid + axis * strides[2];
        float *to = coordinates[axis];
        PRAGMA(GCC unroll 4)
        for (int64_t i = 0; i < count; i++) to[i] = *(const float *)(from + i * point_stride);
        for (int64_t i = count; i % AG_TAP_PADDING; i++) to[i] = 0;
        points.axes[axis].coordinates = to;
    }
    points.count = count;
    points.kept = (int32_t *)scratch;
    points.indices = points.kept + BLOCK_POINTS;
    points.weights = (float *)(points.indices + schedule->taps * BLOCK_POINTS);
    ag_vector->find_taps(&points);
    return (ag_taps){.count = schedule->taps,
                     .pitch = BLOCK_POINTS,
                     .indices = points.indices,
                     .weights = schedule->taps > 1 ? points.weights : NULL,
                     .kept = points.kept};
}

static void sample_block(const ag_step *step, int64_t image, int64_t first, char *scratch) {
    const sample_schedule *schedule = step->schedule;
    const ag_view *out = &step->views[OUT];
    const ag_view *x = &step->views[X];
    const int64_t count = ag_min(BLOCK_POINTS, out->shape[POINT] - first);
    const ag_taps taps = find_taps(step, image, first, count, scratch);
    const char *from = ag_address(x) + image * x->strides[AG_IMAGE];
    char *to = ag_address(out) + image * out->strides[AG_IMAGE] + first * out->strides[POINT];
    const ag_loop pixels = {count, FLOAT_BYTES, out->strides[POINT]};
    if (schedule->by_pixels) {
        ag_vector->blend_pixels(to, from, &taps, pixels, out->shape[AG_CHANNEL]);
        return;
    }
    for (int64_t channel = 0; channel < out->shape[AG_CHANNEL]; channel++) {
        char *row = to + channel * out->strides[AG_CHANNEL];
        const char *plane = from + channel * x->strides[AG_CHANNEL];
        if (pixels.to_stride == FLOAT_BYTES) {
            ag_vector->blend_elements(row, plane, &taps, count);
        } else {
            ag_vector->blend_pixels(row, plane, &taps, pixels, 1);
        }
    }
}

static void run_task(const void *context, int64_t task, char *scratch) {
    const ag_step *step = context;
    const sample_schedule *schedule = step->schedule;
    const int64_t each = schedule->blocks_per_image;
    const int64_t first = task * schedule->blocks_per_task;
    const int64_t end =
        ag_min(first + schedule->blocks_per_task, step->views[OUT].shape[AG_IMAGE] * each);
    for (int64_t block = first; block < end; block++) {
        sample_block(step, block / each, block % each * BLOCK_POINTS, scratch);
    }
}

static ag_status describe_axes(const ag_view *x, ag_grid_points *points) {
    int64_t span = 0;
    points->axis_count = x->rank - FIRST_PIXEL_AXIS;
    for (int i = 0; i < points->axis_count; i++) {
        const int axis = x->rank - 1 - i;
        const int64_t step = x->shape[axis] > 1 ? x->strides[axis] / FLOAT_BYTES : 0;
        span += ag_abs(step) * (x->shape[axis] - 1);
        AG_REQUIRE(span < INT32_MAX && x->shape[axis] < INT32_MAX,
                   "the input has shape %s, but an image must span fewer than 2**31 elements",
                   AG_VIEW_SHAPE(x));
        points->axes[i] = (ag_grid_axis){.size = (int32_t)x->shape[axis], .step = (int32_t)step};
    }
    return AG_OK;
}

static ag_status prepare(ag_step *step, ag_region *region) {
    const ag_view *out = &step->views[OUT];
    const ag_view *x = &step->views[X];
    sample_schedule *schedule;
    AG_TAKE(schedule, region, 1);
    step->schedule = schedule;
    schedule->points.how = *(const ag_sampling *)step->options;
    schedule->points.pitch = BLOCK_POINTS;
    AG_TRY(describe_axes(x, &schedule->points));
    schedule->taps = taps_per_point(x, schedule->points.how);
    schedule->by_pixels = has_adjacent_channels(x) && has_adjacent_channels(out);
    schedule->blocks_per_image = ag_ceil_div(out->shape[POINT], BLOCK_POINTS);
    const int64_t channels = out->shape[AG_CHANNEL];
    const int64_t reads = schedule->by_pixels ? ag_ceil_div(channels, ag_vector->lanes) : channels;
    schedule->blocks_per_task = ag_ceil_div(TASK_POINTS / BLOCK_POINTS, reads);
    const double points = (double)(out->shape[AG_IMAGE] * out->shape[POINT]);
    const double cycles = points * (double)(schedule->taps * (CYCLES_PER_TAP + reads));
    schedule->job = (ag_job){.run = run_task,
                             .tasks = ag_ceil_div(out->shape[AG_IMAGE] * schedule->blocks_per_image,
                                                  schedule->blocks_per_task),
                             .scratch_bytes = (1 + 2 * schedule->taps) * BLOCK_POINTS * FLOAT_BYTES,
                             .cycles = cycles,
                             .threads = ag_threads_for(cycles)};
    return AG_OK;
}

static ag_status execute(const ag_step *step) {
    return ag_run_on(&((const sample_schedule *)step->schedule)->job, step);
}

static double work(const ag_step *step) {
    const int64_t taps = taps_per_point(&step->views[X], *(const ag_sampling *)step->options);
    return (double)ag_view_elements(&step->views[OUT]) * (double)taps;
}

static const ag_operation sample_operation = {.name = "sample",
                                              .results = 1,
                                              .options_bytes = sizeof(ag_sampling),
                                              .prepare = prepare,
                                              .execute = execute,
                                              .work = work};

// Gathering an element from a plane costs about as much as transposing one. So an image with a few
// channels or more is made channels-last if the taps are to read it all at least once.
static ag_view ready_to_sample(ag_builder *builder, const ag_view *x, const ag_view *like,
                               ag_sampling how) {
    enum { MIN_TRANSPOSED_CHANNELS = 3 };
    const double reads = (double)ag_view_elements(like) * (double)taps_per_point(x, how);
    const bool transposes = !has_adjacent_channels(x) &&
                            x->shape[AG_CHANNEL] >= MIN_TRANSPOSED_CHANNELS &&
                            reads > (double)ag_view_elements(x);
    return transposes ? ag_copied(builder, x, AG_FLOAT32, ag_channels_last(x->rank))
                      : ag_as_type(builder, x, AG_FLOAT32);
}

ag_view ag_sampled(ag_builder *builder, const ag_view *x, const ag_view *grid, const ag_view *like,
                   ag_sampling how) {
    if (!ag_view_elements(like)) {
        return ag_new_tensor(builder, like, AG_FLOAT32, ag_row_major(like->rank));
    }
    const int64_t images = like->shape[AG_IMAGE];
    const int64_t channels = like->shape[AG_CHANNEL];
    const int64_t points = ag_view_elements(like) / (images * channels);
    const ag_view source = ready_to_sample(builder, x, like, how);
    const ag_view reals = ag_as_type(builder, grid, AG_FLOAT32);
    const ag_view list = {.rank = 3, .shape = {images, points, x->rank - FIRST_PIXEL_AXIS}};
    const ag_view coordinates = ag_reshaped(builder, &reals, &list);
    const ag_view shape = {.rank = 3, .shape = {images, channels, points}};
    const bool is_planar = channels > 1 && !has_adjacent_channels(&source);
    const ag_view out = ag_new_tensor(builder, &shape, AG_FLOAT32,
                                      is_planar ? ag_row_major(3) : ag_channels_last(3));
    AG_EMIT(builder, &sample_operation, &how, out, source, coordinates);
    return ag_reshaped(builder, &out, like);
}
