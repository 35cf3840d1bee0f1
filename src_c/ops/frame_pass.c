#include "ops/frame_pass.h"

#include <string.h>

#include "runtime/cpu.h"
#include "runtime/memory.h"

// Antialiasing keeps the lines that the next row needs again, as far as these limits allow. Beyond
// them it makes each line twice.
enum { MAX_SLOTS = 64, MAX_KEPT_BYTES = 1 << 20 };

typedef struct frame_task {
    const ag_frame_schedule *schedule;
    char *scratch;
    int64_t n;
    ag_line_args line;
    ag_finish_args finish;
    int64_t kept[MAX_SLOTS];  // the row of the frame whose line is in each slot, or -1
} frame_task;

static int64_t length_of(ag_range range) { return range.end - range.first; }

static bool filters(const ag_frame_schedule *schedule) { return schedule->method == AG_FILTER; }

// The elements of a line, in all of its planes.
static int64_t line_length(const ag_frame_schedule *schedule) {
    return ag_planes_of(schedule->source.packing) * schedule->line_width;
}

// ---- Lines

// Fills the lists of ag_line_args. The columns that pad a line repeat the last real one.
static void list_columns(frame_task *task) {
    const ag_frame_schedule *schedule = task->schedule;
    const ag_frame_axis *x = &schedule->x;
    const ag_pixel_packing packing = schedule->source.packing;
    const ag_pair_bytes step = ag_pair_bytes_of(packing);
    const int64_t width = schedule->line_width;
    uint32_t *offsets = (uint32_t *)(task->scratch + schedule->at.offsets);
    uint32_t *chroma_offsets = offsets + width;
    int16_t *odd = (int16_t *)(task->scratch + schedule->at.odd);
    int16_t *fractions = (int16_t *)(task->scratch + schedule->at.fractions);
    float *weights = (float *)(task->scratch + schedule->at.weights);
    for (int64_t column = 0; column < width; column++) {
        const int64_t position = ag_min(x->covered.first + column, x->covered.end - 1);
        int64_t first;
        if (filters(schedule)) {
            // All columns read equally many pixels, so those near the right edge start early.
            const ag_triangle triangle = ag_triangle_of(x, position);
            first = ag_min(triangle.taps.first, x->source - ag_max_triangle_taps(x));
            for (int64_t tap = 0; tap < 2 * schedule->pairs; tap++) {
                weights[tap * width + column] = ag_triangle_weight(&triangle, first + tap);
            }
        } else {
            const ag_neighbours neighbours = ag_neighbours_of(x, position);
            first = neighbours.first;
            fractions[column] = neighbours.fraction;
        }
        const int64_t read = packing == AG_PACKED_YUYV ? first - first % 2 : first;
        offsets[column] = (uint32_t)(read * step.first / 2);
        chroma_offsets[column] = (uint32_t)(first / 2 * step.chroma);
        odd[column] = first % 2 ? -1 : 0;
    }
    task->line = (ag_line_args){.method = schedule->method,
                                .packing = packing,
                                .yuv = ag_yuv_factors_of(schedule->options.yuv),
                                .offsets = {offsets, chroma_offsets},
                                .odd = odd,
                                .fractions = fractions,
                                .weights = weights,
                                .pairs = schedule->pairs,
                                .width = width};
}

// Completes ag_line_args, and returns whether the bytes of every column are within its window.
static bool list_places(frame_task *task) {
    ag_line_args *line = &task->line;
    const ag_pair_bytes step = ag_pair_bytes_of(line->packing);
    // A column's two pixels may belong to two pairs of chroma.
    const int64_t taken[] = {(line->packing == AG_PACKED_YUYV ? 2 : 1) * step.first,
                             2 * step.chroma};
    for (int i = 0; i < 2; i++) {
        int16_t *places = (int16_t *)(task->scratch + task->schedule->at.places) + i * line->width;
        for (int64_t column = 0; column < line->width; column++) {
            const int64_t first = column & -ag_frames->window_columns;
            const int64_t place = line->offsets[i][column] - line->offsets[i][first];
            if (place + taken[i] > ag_frames->window_bytes) return false;
            places[column] = (int16_t)place;
        }
        line->places[i] = places;
    }
    return true;
}

// The line of row `y` of the frame, and under AG_HALVE_TWO also of the row under it. It lasts at
// least until that of row y + 2 is asked for.
static const int16_t *line_of(frame_task *task, int64_t y) {
    // BT.601's shares of red, green and blue in gray: 0.299, 0.587 and 0.114.
    static const int16_t rgb_shares[] = {9798, 19235, 3735}, bgr_shares[] = {3735, 19235, 9798};
    const ag_frame_schedule *schedule = task->schedule;
    const ag_frame_source *source = &schedule->source;
    const int64_t slot = y & (schedule->slots - 1);
    int16_t *line = (int16_t *)(task->scratch + schedule->at.lines) + slot * line_length(schedule);
    if (task->kept[slot] == y) return line;

    task->kept[slot] = y;
    task->line.line = line;
    char *staging = task->scratch + schedule->at.staging;
    ag_find_frame_rows(source, schedule->frame, task->n, y, staging, task->line.rows);
    if (schedule->method == AG_HALVE_TWO) {
        task->line.row_below = ag_find_frame_row(source, schedule->frame, task->n, y + 1,
                                                 staging + 3 * source->staged_bytes);
    }
    ag_frames->make_line(&task->line);
    if (schedule->out.size[AG_C] < ag_planes_of(source->packing)) {
        ag_frames->mix_planes(line, schedule->line_width,
                              source->blue_first ? bgr_shares : rgb_shares);
    }
    return line;
}

// The weighted sum of all the lines under row `y` of the result.
static const int16_t *filter_lines(frame_task *task, int64_t y) {
    const ag_frame_schedule *schedule = task->schedule;
    const int64_t count = line_length(schedule);
    float *sums = (float *)(task->scratch + schedule->at.sums);
    int16_t *blended = (int16_t *)(task->scratch + schedule->at.blended);
    const ag_triangle triangle = ag_triangle_of(&schedule->y, y);
    memset(sums, 0, (size_t)count * sizeof *sums);
    for (int64_t row = triangle.taps.first; row < triangle.taps.end; row++) {
        ag_frames->add_line(sums, line_of(task, row), ag_triangle_weight(&triangle, row), count);
    }
    ag_frames->round_line(blended, sums, count);
    return blended;
}

// Sets what ag_finish_args blends for row `y` of the result.
static void choose_lines(frame_task *task, int64_t y) {
    const ag_frame_schedule *schedule = task->schedule;
    const int16_t *upper, *lower;
    if (filters(schedule)) {
        upper = filter_lines(task, y);
        lower = upper;
    } else {
        const ag_neighbours rows = ag_neighbours_of(&schedule->y, y);
        task->finish.fraction = schedule->method == AG_HALVE_TWO ? 0 : rows.fraction;
        upper = line_of(task, rows.first);
        lower = task->finish.fraction ? line_of(task, rows.first + 1) : upper;
    }
    const int64_t channels = schedule->out.size[AG_C];
    const bool is_gray = channels == 1 || ag_planes_of(schedule->source.packing) == 1;
    const bool reverses = schedule->source.blue_first != (schedule->options.channels == AG_BGR);
    for (int c = 0; c < channels; c++) {
        const int64_t plane = is_gray ? 0 : reverses ? 2 - c : c;
        task->finish.upper[c] = upper + plane * schedule->line_width;
        task->finish.lower[c] = lower + plane * schedule->line_width;
    }
}

// ---- Rows of the result

// A row of float32 in scratch, with its channels in the order of the result's.
static ag_image scratch_row(const frame_task *task, int64_t offset, int64_t pixels) {
    const ag_frame_schedule *schedule = task->schedule;
    const int64_t bytes = sizeof(float);
    return ag_matrix(task->scratch + offset, AG_FLOAT32, pixels,
                     schedule->interleaved ? 3 * bytes : bytes, schedule->out.size[AG_C],
                     schedule->interleaved ? bytes : schedule->row_width * bytes);
}

static ag_image result_row(const frame_task *task, int64_t y, ag_range columns) {
    const ag_image *out = &task->schedule->out;
    return ag_matrix(ag_pixel(out, task->n, y, columns.first), out->type, length_of(columns),
                     out->stride[AG_W], out->size[AG_C], out->stride[AG_C]);
}

// Only a row in scratch may be narrower than a vector, as it has room for one.
static void finish_into(frame_task *task, const ag_image *row) {
    for (int c = 0; c < row->size[AG_C]; c++) {
        task->finish.to[c] = (float *)(row->data + c * row->stride[AG_C]);
    }
    task->finish.pixels = ag_max(row->size[AG_W], ag_frames->pixels);
    ag_frames->finish(&task->finish);
}

static void start_finishing(frame_task *task) {
    const ag_frame_schedule *schedule = task->schedule;
    const ag_frame_options *options = &schedule->options;
    const bool normalizes = schedule->out.type != AG_UINT8;
    task->finish = (ag_finish_args){.channels = schedule->out.size[AG_C],
                                    .interleaved = schedule->interleaved};
    for (int c = 0; c < task->finish.channels; c++) {
        task->finish.scales[c] = normalizes ? 1 / options->std[c] : 1;
        task->finish.means[c] = normalizes ? options->mean[c] : 0;
    }
}

// The kernel normalizes the fill too, so it has the very bits of a pixel of that colour.
static void make_fill_row(frame_task *task) {
    const ag_frame_schedule *schedule = task->schedule;
    for (int c = 0; c < task->finish.channels; c++) {
        int16_t *plane =
            (int16_t *)(task->scratch + schedule->at.blended) + c * schedule->row_width;
        const int16_t level = (int16_t)(schedule->options.fill[c] * AG_LEVEL);
        for (int64_t x = 0; x < schedule->row_width; x++) plane[x] = level;
        task->finish.upper[c] = plane;
        task->finish.lower[c] = plane;
    }
    const ag_image row = scratch_row(task, schedule->at.fill, schedule->row_width);
    finish_into(task, &row);
}

static void write_fill(const frame_task *task, ag_range rows, ag_range columns) {
    if (!length_of(rows) || !length_of(columns)) return;
    ag_image to = result_row(task, rows.first, columns);
    ag_image from = scratch_row(task, task->schedule->at.fill, length_of(columns));
    to.size[AG_H] = length_of(rows);
    to.stride[AG_H] = task->schedule->out.stride[AG_H];
    from.size[AG_H] = length_of(rows);
    from.stride[AG_H] = 0;
    ag_copy_image(&to, &from);
}

static void write_picture(frame_task *task, int64_t y) {
    const ag_frame_schedule *schedule = task->schedule;
    const ag_image to = result_row(task, y, schedule->x.covered);
    choose_lines(task, y);
    if (schedule->writes_in_place) {
        finish_into(task, &to);
    } else {
        const ag_image staged = scratch_row(task, schedule->at.row, to.size[AG_W]);
        finish_into(task, &staged);
        ag_copy_image(&to, &staged);
    }
}

static void run_band(const void *context, int64_t index, char *scratch) {
    const ag_frame_schedule *schedule = context;
    frame_task task = {.schedule = schedule, .scratch = scratch, .n = index / schedule->bands};
    for (int slot = 0; slot < schedule->slots; slot++) task.kept[slot] = -1;
    list_columns(&task);
    task.line.has_windows = list_places(&task);
    start_finishing(&task);
    if (schedule->options.fit == AG_LETTERBOX) make_fill_row(&task);

    const ag_size2d size = schedule->options.size;
    const ag_range columns = schedule->x.covered;
    const int64_t band = index % schedule->bands;
    const int64_t first = band * size.height / schedule->bands;
    const int64_t end = (band + 1) * size.height / schedule->bands;
    const ag_range rows = {ag_clamp(schedule->y.covered.first, first, end),
                           ag_clamp(schedule->y.covered.end, first, end)};
    write_fill(&task, (ag_range){first, rows.first}, (ag_range){0, size.width});
    write_fill(&task, rows, (ag_range){0, columns.first});
    for (int64_t y = rows.first; y < rows.end; y++) write_picture(&task, y);
    write_fill(&task, rows, (ag_range){columns.end, size.width});
    write_fill(&task, (ag_range){rows.end, end}, (ag_range){0, size.width});
}

// ---- Preparing

static ag_line_method choose_method(const ag_frame_schedule *schedule) {
    const ag_frame_axis *x = &schedule->x, *y = &schedule->y;
    if (schedule->options.antialias && (x->step > 1 || y->step > 1)) return AG_FILTER;
    if (x->step == 2) return y->step == 2 ? AG_HALVE_TWO : AG_HALVE;
    // The centre of an odd number of pixels is that of one of them.
    return x->source % (2 * x->scaled) == x->scaled ? AG_SAMPLE : AG_INTERPOLATE;
}

// A power of two, so that a row finds its slot with a mask.
static int64_t count_slots(const ag_frame_schedule *schedule) {
    const int64_t wanted = filters(schedule) ? ag_max_triangle_taps(&schedule->y) / 2 + 1 : 2;
    const int64_t line_bytes = line_length(schedule) * (int64_t)sizeof(int16_t);
    const int64_t allowed = ag_min(MAX_SLOTS, MAX_KEPT_BYTES / line_bytes);
    int64_t slots = 2;
    while (slots < wanted && 2 * slots <= allowed) slots *= 2;
    return slots;
}

static int64_t lay_out_scratch(ag_frame_schedule *schedule) {
    const int64_t shorts = sizeof(int16_t), words = sizeof(float);
    const int64_t columns = schedule->line_width;
    const int64_t row_length = 3 * schedule->row_width;
    int64_t total = 0;
    schedule->at.offsets = ag_reserve(&total, 2 * columns * words);
    schedule->at.places = ag_reserve(&total, 2 * columns * shorts);
    schedule->at.odd = ag_reserve(&total, columns * shorts);
    schedule->at.fractions = ag_reserve(&total, columns * shorts);
    schedule->at.weights = ag_reserve(&total, 2 * schedule->pairs * columns * words);
    schedule->at.staging = ag_reserve(&total, 4 * schedule->source.staged_bytes);
    schedule->at.lines = ag_reserve(&total, schedule->slots * line_length(schedule) * shorts);
    schedule->at.sums = ag_reserve(&total, line_length(schedule) * words);
    schedule->at.blended = ag_reserve(&total, row_length * shorts);
    schedule->at.row = ag_reserve(&total, row_length * words);
    schedule->at.fill = ag_reserve(&total, row_length * words);
    return total;
}

// Roughly, on a Cortex-A76. It only decides how many threads share the work.
static double count_cycles(const ag_frame_schedule *schedule) {
    const ag_frame_axis *y = &schedule->y;
    const double rows = (double)length_of(y->covered);
    const double under = rows * y->step;
    const double lines = filters(schedule) || under < 2 * rows ? under : 2 * rows;
    const double per_column = filters(schedule) ? 5.0 * (double)schedule->pairs : 3;
    return (double)schedule->out.size[AG_N] * lines * (double)schedule->line_width * per_column +
           2.0 * (double)ag_pixels(schedule->out.size);
}

void ag_prepare_frame_pass(ag_frame_schedule *schedule) {
    const ag_frame_axis *x = &schedule->x;
    const ag_image *out = &schedule->out;
    schedule->method = choose_method(schedule);
    schedule->line_width = ag_round_up(length_of(x->covered), ag_frames->pixels);
    schedule->row_width = ag_round_up(out->size[AG_W], ag_frames->pixels);
    schedule->pairs = filters(schedule) ? ag_ceil_div(ag_max_triangle_taps(x), 2) : 0;
    schedule->slots = count_slots(schedule);

    const int64_t bytes = sizeof(float);
    const int64_t *stride = out->stride;
    schedule->interleaved = out->size[AG_C] == 3 && ag_abs(stride[AG_C]) < ag_abs(stride[AG_W]);
    const bool is_dense = schedule->interleaved ? stride[AG_C] == bytes && stride[AG_W] == 3 * bytes
                                                : stride[AG_W] == bytes;
    schedule->writes_in_place = out->type == AG_FLOAT32 && is_dense && ag_is_aligned(out) &&
                                length_of(x->covered) >= ag_frames->pixels;

    const int64_t batch = out->size[AG_N];
    const double cycles = count_cycles(schedule);
    const int64_t threads = ag_threads_for(cycles);
    schedule->bands = ag_min(ag_ceil_div(ag_tasks_for(threads), ag_max(batch, 1)), out->size[AG_H]);
    schedule->job = (ag_job){.run = run_band,
                             .tasks = batch * schedule->bands,
                             .scratch_bytes = lay_out_scratch(schedule),
                             .cycles = cycles,
                             .threads = threads};
}
