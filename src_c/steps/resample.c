// A task makes a band of rows, a block of columns wide.
//
// Going down is the cheaper direction, as it weighs whole rows. So where rows multiply, each is
// first resampled across, into a ring of the last few. Where they dwindle, going down comes first.
#include "steps/resample.h"

#include <string.h>

#include "runtime/cpu.h"
#include "runtime/integers.h"
#include "runtime/memory.h"
#include "steps/cast.h"
#include "tensor/copy.h"

enum { OUT, X };
enum { IMAGE, ROW, COLUMN, CHANNEL };
enum { FLOAT_BYTES = sizeof(float) };

enum {
    RING_ELEMENTS = 4096,   // so that it stays in L1
    MIN_BAND_ROWS = 16,     // as each band has to fill the ring again
    TASK_ELEMENTS = 16384,  // up to which a task takes several images
};

typedef struct resample_schedule {
    ag_taps down;
    ag_taps across;
    bool weighs;  // if not, elements are only moved
    bool goes_down_first;
    int64_t block_columns;
    int64_t block_count;
    ag_range *inputs;  // the columns that each block reads
    int64_t band_rows;
    int64_t band_count;
    int64_t task_images;
    // In scratch: a row of inputs or results as float32, the same as float16, the rows of the ring,
    // which row of the input each of those holds, and the taps of a result in the ring.
    int64_t floats_at, halves_at, ring_at, held_at, slots_at;
    int64_t ring_stride;
    ag_job job;
} resample_schedule;

// A block of one image. The pointers are to its first columns in row 0.
typedef struct block {
    const resample_schedule *schedule;
    const ag_view *out, *x;
    char *to;
    const char *from;
    int64_t width, input_width, channels;
    ag_taps across;
    char *scratch;
} block;

static bool has_dense_rows(const ag_view *view) {
    return view->shape[COLUMN] == 1 ||
           view->strides[COLUMN] == view->shape[CHANNEL] * ag_type_bytes(view->type);
}

static ag_taps taps_from(ag_taps taps, int64_t first) {
    if (taps.indices) taps.indices += first;
    if (taps.weights) taps.weights += first;
    if (taps.windows) taps.windows += first / ag_vector->lanes;
    return taps;
}

static void copy_pixels(char *to, const char *from, ag_loop pixels, int64_t pixel_bytes) {
    ag_copy(to, from, &pixels, 1, pixel_bytes);
}

// Resamples a row of 4-byte elements.
static void blend_across(const block *b, char *to, int64_t to_stride, const char *from,
                         int64_t from_stride) {
    const ag_loop pixels = {b->width, from_stride, to_stride};
    if (!b->across.count) {
        copy_pixels(to, from, pixels, b->channels * FLOAT_BYTES);
    } else if (b->channels == 1 && to_stride == FLOAT_BYTES && from_stride == FLOAT_BYTES) {
        ag_vector->blend_elements(to, from, &b->across, b->width);
    } else {
        ag_vector->blend_pixels(to, from, &b->across, pixels, b->channels);
    }
}

// ---- Moving

INLINE void pick_pixels(const block *b, char *to, const char *from, int64_t bytes) {
    const ag_loop pixels = {b->width, b->x->strides[COLUMN], b->out->strides[COLUMN]};
    const ag_taps taps = b->across;
    PRAGMA(GCC unroll 4)
    for (int64_t i = 0; i < pixels.count; i++) {
        memcpy(to + i * pixels.to_stride,
               from + (taps.indices[i] - taps.origin) * pixels.from_stride, (size_t)bytes);
    }
}

static void move_across(const block *b, char *to, const char *from) {
    const ag_loop pixels = {b->width, b->x->strides[COLUMN], b->out->strides[COLUMN]};
    const int64_t bytes = b->channels * ag_type_bytes(b->x->type);
    if (ag_type_bytes(b->x->type) == FLOAT_BYTES) {
        blend_across(b, to, pixels.to_stride, from, pixels.from_stride);
    } else if (!b->across.count) {
        copy_pixels(to, from, pixels, bytes);
    } else if (bytes <= 4) {
        WITH_CONSTANT(size, bytes, 4, pick_pixels(b, to, from, size));
    } else {
        pick_pixels(b, to, from, bytes);
    }
}

static void move_band(const block *b, ag_range rows) {
    const int32_t *sources = b->schedule->down.indices;
    const int64_t *strides = b->out->strides;
    const int64_t bytes = b->channels * ag_type_bytes(b->x->type);
    // A row that repeats is copied from the one before, unless its pixels have gaps.
    const bool copies = sources && has_dense_rows(b->out);
    for (int64_t row = rows.first; row < rows.end; row++) {
        char *to = b->to + row * strides[ROW];
        if (copies && row > rows.first && sources[row] == sources[row - 1]) {
            memcpy(to, to - strides[ROW], (size_t)(b->width * bytes));
        } else {
            move_across(b, to, b->from + (sources ? sources[row] : row) * b->x->strides[ROW]);
        }
    }
}

// ---- Weighing

// Resamples a row of the input.
static void read_across(const block *b, int64_t row, char *to, int64_t to_stride) {
    const char *from = b->from + row * b->x->strides[ROW];
    if (b->x->type == AG_FLOAT32) {
        blend_across(b, to, to_stride, from, b->x->strides[COLUMN]);
        return;
    }
    if (!has_dense_rows(b->x)) {
        char *halves = b->scratch + b->schedule->halves_at;
        const int64_t bytes = b->channels * ag_type_bytes(AG_FLOAT16);
        copy_pixels(halves, from, (ag_loop){b->input_width, b->x->strides[COLUMN], bytes}, bytes);
        from = halves;
    }
    char *floats = b->scratch + b->schedule->floats_at;
    ag_cast(floats, AG_FLOAT32, from, AG_FLOAT16, b->input_width * b->channels);
    blend_across(b, to, to_stride, floats, b->channels * FLOAT_BYTES);
}

// Stores a dense row of float32 as a row of the result.
static void write_row(const block *b, char *to, const char *floats) {
    const bool is_dense = has_dense_rows(b->out);
    const int64_t bytes = b->channels * ag_type_bytes(b->out->type);
    const char *ready = floats;
    if (b->out->type == AG_FLOAT16) {
        char *halves = is_dense ? to : b->scratch + b->schedule->halves_at;
        ag_cast(halves, AG_FLOAT16, floats, AG_FLOAT32, b->width * b->channels);
        ready = halves;
    }
    if (ready != to) {
        copy_pixels(to, ready, (ag_loop){b->width, bytes, b->out->strides[COLUMN]}, bytes);
    }
}

static void blend_down(char *to, const char *from, int64_t stride, const ag_taps *taps,
                       int64_t elements) {
    ag_vector->blend_pixels(to, from, taps, (ag_loop){.count = 1, .from_stride = stride}, elements);
}

// Makes a dense row from the ring, after bringing in the rows that it lacks.
static void blend_from_ring(const block *b, int64_t row, char *to) {
    const resample_schedule *schedule = b->schedule;
    const ag_taps *down = &schedule->down;
    char *ring = b->scratch + schedule->ring_at;
    int32_t *held = (int32_t *)(b->scratch + schedule->held_at);
    int32_t *slots = (int32_t *)(b->scratch + schedule->slots_at);
    float *weights = (float *)(slots + down->count);
    for (int64_t t = 0; t < down->count; t++) {
        const int32_t source = down->indices[t * down->pitch + row];
        const int32_t slot = source % (int32_t)down->count;
        if (held[slot] != source) {
            read_across(b, source, ring + slot * schedule->ring_stride, b->channels * FLOAT_BYTES);
        }
        held[slot] = source;
        slots[t] = slot;
        weights[t] = down->weights[t * down->pitch + row];
    }
    const ag_taps taps = {.count = down->count, .pitch = 1, .indices = slots, .weights = weights};
    blend_down(to, ring, schedule->ring_stride, &taps, b->width * b->channels);
}

static void weigh_band(const block *b, ag_range rows) {
    const resample_schedule *schedule = b->schedule;
    const int64_t pixel_bytes = b->channels * FLOAT_BYTES;
    const bool uses_ring = schedule->down.count && !schedule->goes_down_first;
    const bool is_direct = b->out->type == AG_FLOAT32 && (!uses_ring || has_dense_rows(b->out));
    char *floats = b->scratch + schedule->floats_at;
    char *staged = uses_ring ? floats : b->scratch + schedule->ring_at;
    const int64_t stride = is_direct ? b->out->strides[COLUMN] : pixel_bytes;
    memset(b->scratch + schedule->held_at, -1, (size_t)schedule->down.count * sizeof(int32_t));
    for (int64_t row = rows.first; row < rows.end; row++) {
        char *result = b->to + row * b->out->strides[ROW];
        char *to = is_direct ? result : staged;
        if (uses_ring) {
            blend_from_ring(b, row, to);
        } else if (schedule->down.count) {
            const ag_taps taps = taps_from(schedule->down, row);
            blend_down(floats, b->from, b->x->strides[ROW], &taps, b->input_width * b->channels);
            blend_across(b, to, stride, floats, pixel_bytes);
        } else {
            read_across(b, row, to, stride);
        }
        if (!is_direct) write_row(b, result, staged);
    }
}

// ---- The step

static void run_task(const void *context, int64_t task, char *scratch) {
    const ag_step *step = context;
    const resample_schedule *schedule = step->schedule;
    const ag_view *out = &step->views[OUT];
    const ag_view *x = &step->views[X];
    const int64_t column = task % schedule->block_count * schedule->block_columns;
    const ag_range inputs = schedule->inputs[task % schedule->block_count];
    task /= schedule->block_count;
    const int64_t row = task % schedule->band_count * schedule->band_rows;
    const ag_range rows = {row, ag_min(row + schedule->band_rows, out->shape[ROW])};
    const int64_t first = task / schedule->band_count * schedule->task_images;
    const int64_t end = ag_min(first + schedule->task_images, out->shape[IMAGE]);
    block b = {.schedule = schedule,
               .out = out,
               .x = x,
               .width = ag_min(schedule->block_columns, out->shape[COLUMN] - column),
               .input_width = inputs.end - inputs.first,
               .channels = out->shape[CHANNEL],
               .across = taps_from(schedule->across, column),
               .scratch = scratch};
    if (b.across.count) b.across.origin = (int32_t)inputs.first;
    for (int64_t image = first; image < end; image++) {
        b.to = ag_address(out) + image * out->strides[IMAGE] + column * out->strides[COLUMN];
        b.from = ag_address(x) + image * x->strides[IMAGE] + inputs.first * x->strides[COLUMN];
        if (schedule->weighs) {
            weigh_band(&b, rows);
        } else {
            move_band(&b, rows);
        }
    }
}

// The indices that some results read.
static ag_range reach_of(const ag_taps *taps, int64_t first, int64_t end) {
    if (!taps->count) return (ag_range){first, end};
    ag_range reach = {INT32_MAX, 0};
    for (int64_t t = 0; t < taps->count; t++) {
        for (int64_t i = first; i < end; i++) {
            reach.first = ag_min(reach.first, taps->indices[t * taps->pitch + i]);
            reach.end = ag_max(reach.end, taps->indices[t * taps->pitch + i] + 1);
        }
    }
    return reach;
}

// Gives the taps their windows, if every vector of results has one.
static ag_status find_windows(ag_taps *taps, int64_t size, int64_t new_size, ag_region *region) {
    const int64_t lanes = ag_vector->lanes;
    int32_t *windows;
    AG_TAKE(windows, region, ag_ceil_div(new_size, lanes));
    for (int64_t first = 0; first < new_size; first += lanes) {
        const ag_range reach = reach_of(taps, first, first + lanes);
        if (reach.end - reach.first > 2 * lanes) return AG_OK;
        windows[first / lanes] = (int32_t)ag_max(ag_min(reach.first, size - 2 * lanes), 0);
    }
    taps->windows = windows;
    taps->row_length = size;
    return AG_OK;
}

// Sets `widest` to the most columns that a block reads.
static ag_status cut_columns(resample_schedule *schedule, const ag_view *views, ag_region *region,
                             int64_t *widest) {
    const int64_t columns = views[OUT].shape[COLUMN];
    const int64_t size = views[X].shape[COLUMN];
    const int64_t channels = views[OUT].shape[CHANNEL];
    const int64_t lanes = ag_vector->lanes;
    ag_taps *across = &schedule->across;
    if (across->count && channels == 1 && lanes > 1) {
        AG_TRY(find_windows(across, size, columns, region));
    }
    const bool has_ring = schedule->weighs && schedule->down.count && !schedule->goes_down_first;
    const int64_t elements = has_ring ? RING_ELEMENTS / schedule->down.count : RING_ELEMENTS;
    schedule->block_columns = ag_even_share(columns, elements / channels, AG_TAP_PADDING);
    schedule->block_count = ag_ceil_div(columns, schedule->block_columns);
    AG_TAKE(schedule->inputs, region, schedule->block_count);
    *widest = 0;
    for (int64_t i = 0; i < schedule->block_count; i++) {
        const int64_t first = i * schedule->block_columns;
        const int64_t end = ag_min(first + schedule->block_columns, columns);
        ag_range reach = reach_of(across, first, end);
        for (int64_t column = first; across->windows && column < end; column += lanes) {
            const int64_t window = across->windows[column / lanes];
            reach.first = ag_min(reach.first, window);
            reach.end = ag_max(reach.end, ag_min(window + 2 * lanes, size));
        }
        schedule->inputs[i] = reach;
        *widest = ag_max(*widest, reach.end - reach.first);
    }
    return AG_OK;
}

static int64_t lay_out_scratch(resample_schedule *schedule, const ag_view *views, int64_t widest) {
    const int64_t pixel_bytes = views[OUT].shape[CHANNEL] * FLOAT_BYTES;
    const int64_t taps = schedule->down.count;
    const bool stages_inputs = schedule->goes_down_first || views[X].type == AG_FLOAT16;
    const int64_t longest = ag_max(schedule->block_columns, stages_inputs ? widest : 0);
    const int64_t ring_rows = schedule->goes_down_first ? 1 : ag_max(taps, 1);
    int64_t bytes = 0;
    schedule->ring_stride = ag_spread_stride(schedule->block_columns * pixel_bytes);
    schedule->floats_at = ag_reserve(&bytes, longest * pixel_bytes);
    schedule->halves_at = ag_reserve(&bytes, longest * pixel_bytes / 2);
    schedule->ring_at = ag_reserve(&bytes, ring_rows * schedule->ring_stride);
    schedule->held_at = ag_reserve(&bytes, taps * FLOAT_BYTES);
    schedule->slots_at = ag_reserve(&bytes, 2 * taps * FLOAT_BYTES);
    return bytes;
}

// In elements read. One that is read going across costs a few of those that are read going down.
static double cost_of(const resample_schedule *schedule, const ag_view *views, bool down_first) {
    enum { ACROSS_COST = 3 };
    const double down = (double)schedule->down.count;
    const double across = ACROSS_COST * (double)ag_max(schedule->across.count, 1);
    const double rows = (double)views[OUT].shape[ROW];
    const double columns = (double)views[OUT].shape[COLUMN];
    if (down_first) return rows * (down * (double)views[X].shape[COLUMN] + across * columns);
    const int64_t read =
        ag_min(views[X].shape[ROW], views[OUT].shape[ROW] * ag_max(schedule->down.count, 1));
    return columns * (across * (double)read + down * rows);
}

static ag_status prepare(ag_step *step, ag_region *region) {
    const ag_resample_options *options = step->options;
    const ag_view *views = step->views;
    const int64_t *shape = views[OUT].shape;
    // Removing a copy may put gaps between a result's pixels, but never within them.
    AG_ASSERT(shape[CHANNEL] == 1 || (views[X].strides[CHANNEL] == ag_type_bytes(views[X].type) &&
                                      views->strides[CHANNEL] == ag_type_bytes(views->type)));
    resample_schedule *schedule;
    AG_TAKE(schedule, region, 1);
    step->schedule = schedule;
    schedule->down = options->down;
    schedule->across = options->across;
    schedule->weighs = options->down.weights || options->across.weights;
    schedule->goes_down_first = options->down.weights && views[X].type == AG_FLOAT32 &&
                                has_dense_rows(&views[X]) &&
                                cost_of(schedule, views, true) <= cost_of(schedule, views, false);
    int64_t widest;
    AG_TRY(cut_columns(schedule, views, region, &widest));

    const double reads = cost_of(schedule, views, schedule->goes_down_first) *
                         (double)shape[IMAGE] * (double)shape[CHANNEL];
    const double cycles = reads / (double)ag_vector->lanes;
    const int64_t threads = ag_threads_for(cycles);
    const int64_t block_elements = shape[ROW] * schedule->block_columns * shape[CHANNEL];
    schedule->task_images = ag_max(TASK_ELEMENTS / block_elements, 1);
    const int64_t blocks = ag_ceil_div(shape[IMAGE], schedule->task_images) * schedule->block_count;
    const int64_t bands = ag_ceil_div(ag_tasks_for(threads), blocks);
    schedule->band_rows = ag_max(ag_ceil_div(shape[ROW], bands), MIN_BAND_ROWS);
    schedule->band_count = ag_ceil_div(shape[ROW], schedule->band_rows);
    schedule->job =
        (ag_job){.run = run_task,
                 .tasks = blocks * schedule->band_count,
                 .scratch_bytes = schedule->weighs ? lay_out_scratch(schedule, views, widest) : 0,
                 .cycles = cycles,
                 .threads = threads};
    return AG_OK;
}

static ag_status execute(const ag_step *step) {
    return ag_run_on(&((const resample_schedule *)step->schedule)->job, step);
}

// Of going across first, as the other order is taken only if it costs less.
static double work(const ag_step *step) {
    const ag_resample_options *options = step->options;
    const resample_schedule taps = {.down = options->down, .across = options->across};
    const int64_t *shape = step->views[OUT].shape;
    return cost_of(&taps, step->views, false) * (double)(shape[IMAGE] * shape[CHANNEL]) +
           (double)ag_view_elements(&step->views[OUT]);
}

static void describe(const ag_step *step, char text[AG_KERNEL_BYTES]) {
    ag_append(text, "", "resize");
    ag_append_type(text, step->views[X].type);
}

const ag_operation ag_resample_operation = {.results = 1,
                                            .options_bytes = sizeof(ag_resample_options),
                                            .prepare = prepare,
                                            .execute = execute,
                                            .work = work,
                                            .describe = describe};
