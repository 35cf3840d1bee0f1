// Runs a chain of steps a strip of rows at a time, so that the tensors between them stay in cache.
//
// Each such tensor is a window of rows in the thread's scratch, which slides down the image. Rows
// that the next strip needs again are kept, so only a thread's first strip recomputes any.
#include <stdatomic.h>
#include <string.h>

#include "conv/winograd.h"
#include "graph/steps.h"
#include "ops/layer_run.h"
#include "runtime/clock.h"
#include "runtime/memory.h"
#include "runtime/range_flags.h"
#include "runtime/tuning.h"
#include "tensor/half_range.h"

enum { IMAGE, CHANNEL, ROW, COLUMN };
enum {
    FEWEST_PIXELS = 96,    // of a strip, to repay reading the weights
    BYTES_PER_CYCLE = 16,  // of storing or loading a tensor that is not in cache
};

typedef struct chain_link {
    const ag_placed_step *step;
    ag_schedule schedule;       // of a layer, over whole images
    ag_span rows;               // the input rows under each row of the result
    int64_t height, row_bytes;  // of the result
    int64_t window;             // its place in scratch
} chain_link;

typedef struct chain {
    chain_link links[AG_CHAIN_STEPS];
    int count;
    int64_t strip, tasks, all_rows;  // in rows of the last result, counting through all images
    uint64_t id;
    double *seconds;
    _Atomic ag_status status;
    atomic_bool left_range;  // a strip left the range of float16: whole tensors must judge that
} chain;

// What this thread's windows hold, so that a task can go on from where the one before it ended.
static _Thread_local struct {
    uint64_t chain;
    int64_t next_row;
    ag_range held[AG_CHAIN_STEPS];
    const struct chain *timed;  // set only on the calling thread, whose time a profile shows
} progress;

static bool is_layer(const chain_link *link) { return link->step->step->operation == AG_OP_LAYER; }

// The rows of its input that `link` reads for these rows of its result. They may all be padding.
static ag_range rows_under(const chain_link *link, ag_range rows) {
    ag_span span = link->rows;
    span.first += rows.first * span.stride, span.count = rows.end - rows.first;
    span = ag_covered(&span, link->step->tensors[1]->shape[ROW]);
    return (ag_range){span.first, rows.first < rows.end ? span.first + span.count : span.first};
}

// ag_run for use inside a task: all on this thread.
static ag_status run_here(const ag_job *job) {
    void *scratch;  // the windows take the thread's scratch for tasks
    AG_TRY(ag_scratch(AG_FOR_SCHEDULES, job->scratch_bytes, &scratch));
    for (int64_t task = 0; task < job->tasks; task++) job->run(job->context, task, scratch);
    return AG_OK;
}

// `origin` is the row of the input part at which the first window starts.
static ag_status run_strip(chain *job, const chain_link *link, const ag_tensor *const *parts,
                           int64_t origin) {
    const bool halves = parts[0]->type == AG_FLOAT16;
    ag_schedule schedule = link->schedule;
    const ag_layer_images images = {.in = ag_image_of(parts[1], AG_NCHW),
                                    .residual = ag_image_of(parts[2], AG_NCHW),
                                    .out = ag_image_of(parts[0], AG_NCHW)};
    if (halves) ag_swap_range_flags(0);
    AG_TRY(is_layer(link) ? ag_convolve_strip(&schedule, &images, origin, run_here)
                          : ag_run_rows_by(run_here, link->step->step, parts));
    if (!halves) return AG_OK;
    const unsigned flags = ag_swap_range_flags(0);
    if (ag_f16_out_of_range(parts[0], flags) ||
        (is_layer(link) && ag_needs_wider_sums(&schedule, flags))) {
        job->left_range = true;
    }
    return AG_OK;
}

// Rows of one image of an operand, which lie in a window if a step of the chain made them.
static ag_tensor part_of(const chain *job, int index, int operand, int64_t image, ag_range rows,
                         char *scratch) {
    const ag_tensor *whole = job->links[index].step->tensors[operand];
    ag_tensor part = *whole;
    part.shape[IMAGE] = 1, part.shape[ROW] = rows.end - rows.first;
    int maker = index - (operand > 0);
    if (maker >= 0 && maker < job->count - 1 &&
        whole->data == job->links[maker].step->tensors[0]->data) {
        int64_t skipped = rows.first - progress.held[maker].first;
        part.data = scratch + job->links[maker].window + skipped * whole->strides[ROW];
    } else {
        part.data =
            (char *)whole->data + image * whole->strides[IMAGE] + rows.first * whole->strides[ROW];
    }
    return part;
}

// Moves a window on to `rows`. Returns those of them that it does not hold yet.
static ag_range slide(const chain_link *link, ag_range *held, ag_range rows, char *scratch) {
    int64_t kept =
        rows.first < held->first ? 0 : ag_clamp(held->end - rows.first, 0, rows.end - rows.first);
    if (kept) {
        char *window = scratch + link->window;
        memmove(window, window + (rows.first - held->first) * link->row_bytes,
                (size_t)(kept * link->row_bytes));
    }
    *held = rows;
    return (ag_range){rows.first + kept, rows.end};
}

// Makes rows of one step's result, and before that, what they need of the steps before it.
static ag_status make_rows(chain *job, int index, int64_t image, ag_range rows, char *scratch) {
    const chain_link *link = &job->links[index];
    if (rows.first == rows.end) return AG_OK;
    ag_range read = rows_under(link, rows);
    if (index) {
        ag_range missing = slide(link - 1, &progress.held[index - 1], read, scratch);
        AG_TRY(make_rows(job, index - 1, image, missing, scratch));
    }
    ag_tensor placed[AG_STEP_VIEWS];
    const ag_tensor *parts[AG_STEP_VIEWS] = {0};
    for (int v = 0; v < AG_STEP_VIEWS && link->step->tensors[v]; v++) {
        placed[v] = part_of(job, index, v, image, v == 1 ? read : rows, scratch);
        parts[v] = &placed[v];
    }
    double start = progress.timed == job ? ag_seconds() : 0;
    AG_TRY(run_strip(job, link, parts, ag_position(&link->rows, rows.first, 0) - read.first));
    if (progress.timed == job) job->seconds[index] += ag_seconds() - start;
    return AG_OK;
}

static void run_band(const void *context, int64_t task, char *scratch) {
    chain *job = (chain *)context;
    int64_t height = job->links[job->count - 1].height;
    int64_t row = job->all_rows * task / job->tasks, end = job->all_rows * (task + 1) / job->tasks;
    while (row < end && !job->left_range) {
        int64_t first = row % height;
        if (!first || progress.chain != job->id || progress.next_row != row) {
            memset(progress.held, 0, sizeof progress.held);
        }
        int64_t count = ag_even_share(ag_min(end - row, height - first), job->strip, 1);
        ag_status status =
            make_rows(job, job->count - 1, row / height, (ag_range){first, first + count}, scratch);
        if (status != AG_OK) {
            job->status = status;
            return;
        }
        progress.chain = job->id, progress.next_row = row += count;
    }
}

static void describe(chain_link *link, const ag_placed_step *step) {
    const ag_tensor *const *tensors = step->tensors;
    link->step = step, link->rows = (ag_span){0, 1, 1, 1, 1};
    link->height = tensors[0]->shape[ROW], link->row_bytes = tensors[0]->strides[ROW];
    link->schedule.cycles = (double)ag_elements(tensors[0]) / 2;
    if (!is_layer(link)) return;
    ag_choose_layer_method(&link->schedule, step->step->layer,
                           &(ag_layer_tensors){tensors[1], tensors[2], tensors[0]});
    link->rows = ag_input_span(&link->schedule.convolution, AG_H, 0, 1);
}

// Places the windows that a strip of so many rows needs, and returns their bytes.
static int64_t lay_out(chain *job, int64_t rows) {
    int64_t total = 0;
    for (chain_link *link = job->links + job->count - 1; link > job->links; link--) {
        ag_span span = link->rows;
        span.count = rows, rows = ag_min(ag_span_extent(&span), link[-1].height);
        link[-1].window = ag_reserve(&total, rows * link[-1].row_bytes);
    }
    return total;
}

// The rows that a window shares between one strip and the next.
static int64_t shared_rows(const ag_span *rows) {
    return ag_max(ag_span_extent(rows) - rows->stride, 0);
}

static int64_t strip_rows(chain *job) {
    const chain_link *last = &job->links[job->count - 1];
    int64_t rows = ag_ceil_div(FEWEST_PIXELS, last->step->tensors[0]->shape[COLUMN]), step = 1;
    for (const chain_link *link = last; link > job->links; link--) {
        step *= link->rows.stride;  // a window should gain more rows than it has to move
        rows = ag_max(rows, ag_ceil_div(2 * shared_rows(&link->rows), step));
    }
    while (rows < last->height && lay_out(job, rows + 1) <= ag_tuned->cache.l2_bytes) rows++;
    return rows;
}

// Whether the traffic that strips save is worth the rows that each further thread repeats.
static bool pays(const chain *job, int64_t threads) {
    double saved = 0, repeated = 0;
    int64_t shared = 0;
    for (const chain_link *link = job->links + job->count - 1; link > job->links; link--) {
        const ag_tensor *made = link[-1].step->tensors[0];
        double rows = (double)(made->shape[IMAGE] * link[-1].height);
        shared = shared * link->rows.stride + shared_rows(&link->rows);
        saved += 2 * rows * (double)link[-1].row_bytes / BYTES_PER_CYCLE;
        repeated += (double)(shared * (threads - 1)) * link[-1].schedule.cycles / rows;
    }
    return repeated < saved && job->all_rows >= ag_tasks_for(threads);
}

ag_status ag_run_chain(const ag_placed_step *steps, int count, bool *done, double *seconds) {
    static atomic_uintptr_t last_id;  // a wider atomic would need libatomic on ARMv6
    chain job = {.count = count, .id = ++last_id, .seconds = seconds};
    double cycles = 0;
    for (int i = 0; i < count; i++) {
        describe(&job.links[i], &steps[i]);
        cycles += job.links[i].schedule.cycles;
        if (job.links[i].schedule.method == &ag_winograd) return AG_OK;  // its tiles span rows
        if (is_layer(&job.links[i]) && ag_may_overflow(steps[i].step->layer, steps[i].tensors[1])) {
            return AG_OK;  // its sums are checked before it runs
        }
    }
    int64_t threads = ag_threads_for(cycles);
    job.all_rows = steps->tensors[0]->shape[IMAGE] * job.links[count - 1].height;
    job.strip = strip_rows(&job), job.tasks = ag_tasks_for(threads);
    int64_t scratch_bytes = lay_out(&job, job.strip);
    *done = pays(&job, threads) && scratch_bytes <= AG_MAX_SCRATCH;
    if (!*done) return AG_OK;
    for (int i = 0; seconds && i < count; i++) seconds[i] = 0;
    progress.timed = seconds ? &job : NULL;
    ag_status status = ag_run(&(ag_job){run_band, &job, job.tasks, scratch_bytes, threads});
    progress.timed = NULL;
    AG_TRY(status);
    if (job.status == AG_OK) *done = !job.left_range;
    return job.status == AG_OK ? AG_OK : ag_fail(job.status, "cannot allocate scratch for a strip");
}
