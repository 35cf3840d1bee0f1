// Each image between two steps is a "buffer of rows" in the thread's scratch, which slides down the
// image. Rows that the next strip needs again are kept, so only a thread's first strip recomputes
// any.
#include "model/chain.h"

#include <stdatomic.h>
#include <string.h>

#include "runtime/clock.h"
#include "runtime/memory.h"
#include "runtime/range_flags.h"
#include "runtime/tuning.h"
#include "steps/blocks.h"
#include "tensor/half_range.h"

enum {
    MIN_PIXELS = 96,       // of a strip, to repay reading the weights
    BYTES_PER_CYCLE = 16,  // of storing or loading a tensor that is not in cache
};

typedef struct chain_link {
    const ag_step *step;
    ag_strip_traits traits;
    int64_t height;  // of the result
    int64_t row_bytes;
    int64_t rows_at;  // the place in scratch of its result's rows
} chain_link;

struct ag_chain {
    chain_link links[AG_MAX_LINKS];
    int count;
    int64_t strip;     // these two are in rows of the last result
    int64_t all_rows;  // counting through all images
    ag_job job;
};

typedef struct chain_run {
    const ag_chain *chain;
    uintptr_t id;
    double *seconds;
    _Atomic ag_status status;
    atomic_bool needs_redoing;
} chain_run;

// What this thread's scratch holds, so that a task can go on from where the one before it ended.
static _Thread_local struct {
    uintptr_t run;
    int64_t next_row;
    ag_range held[AG_MAX_LINKS];
    const chain_run *timed;  // set only on the calling thread, whose time a profile shows
} progress;

// ---- Executing

// The rows of its input that `link` reads for these rows of its result. They may all be padding.
static ag_range rows_under(const chain_link *link, ag_range rows) {
    ag_span span = link->traits.rows;
    span.first += rows.first * span.stride;
    span.count = rows.end - rows.first;
    span = ag_covered(&span, link->step->views[1].shape[AG_ROW]);
    return (ag_range){span.first, span.first + span.count};
}

// ag_run for use inside a task: all on this thread.
static ag_status run_here(const ag_job *job) {
    void *scratch;  // the rows take the thread's scratch for tasks
    AG_TRY(ag_scratch(AG_FOR_SCHEDULES, job->scratch_bytes, &scratch));
    for (int64_t task = 0; task < job->tasks; task++) job->run(job->context, task, scratch);
    return AG_OK;
}

static ag_status run_strip(chain_run *run, const ag_step *step, ag_strip *strip) {
    if (step->checks_range) ag_swap_range_flags(0);
    AG_TRY(step->operation->execute_strip(step, strip));
    ag_tensor made;
    if (step->checks_range &&
        (ag_f16_out_of_range(ag_tensor_of(strip->views, &made), ag_swap_range_flags(0)) ||
         strip->needs_redoing)) {
        run->needs_redoing = true;
    }
    return AG_OK;
}

// Rows of one image of an operand, which lie in `scratch` if a step of the chain made them.
static ag_view part_of(const ag_chain *chain, int index, int operand, int64_t image, ag_range rows,
                       ag_buffer *scratch) {
    const ag_view *whole = &chain->links[index].step->views[operand];
    if (!whole->buffer) return *whole;
    ag_view part = *whole;
    part.shape[AG_IMAGE] = 1;
    part.shape[AG_ROW] = rows.end - rows.first;
    const int maker = operand ? index - 1 : index;
    const bool is_between = maker >= 0 && maker < chain->count - 1 &&
                            whole->buffer == chain->links[maker].step->views[0].buffer;
    if (is_between) {
        const int64_t skipped = rows.first - progress.held[maker].first;
        part.buffer = scratch;
        part.offset = chain->links[maker].rows_at + skipped * whole->strides[AG_ROW];
    } else {
        part.offset += image * whole->strides[AG_IMAGE] + rows.first * whole->strides[AG_ROW];
    }
    return part;
}

// Moves a buffer of rows on to `rows`. Returns those of them that it does not hold yet.
static ag_range slide(const chain_link *link, ag_range *held, ag_range rows, char *scratch) {
    const int64_t kept =
        rows.first < held->first ? 0 : ag_clamp(held->end - rows.first, 0, rows.end - rows.first);
    if (kept) {
        char *start = scratch + link->rows_at;
        memmove(start, start + (rows.first - held->first) * link->row_bytes,
                (size_t)(kept * link->row_bytes));
    }
    *held = rows;
    return (ag_range){rows.first + kept, rows.end};
}

// Makes rows of one step's result, and before that, what they need of the steps before it.
static ag_status make_rows(chain_run *run, int index, int64_t image, ag_range rows,
                           ag_buffer *scratch) {
    const chain_link *link = &run->chain->links[index];
    if (rows.first == rows.end) return AG_OK;
    const ag_range read = rows_under(link, rows);
    if (index) {
        const ag_range missing = slide(link - 1, &progress.held[index - 1], read, scratch->address);
        AG_TRY(make_rows(run, index - 1, image, missing, scratch));
    }
    ag_view parts[AG_MAX_BLOCK_OPERANDS];
    AG_ASSERT(link->step->view_count <= AG_MAX_BLOCK_OPERANDS);
    for (int v = 0; v < link->step->view_count; v++) {
        parts[v] = part_of(run->chain, index, v, image, v == 1 ? read : rows, scratch);
    }
    ag_strip strip = {.views = parts,
                      .origin = ag_position(&link->traits.rows, rows.first, 0) - read.first,
                      .runner = run_here};
    const double start = progress.timed == run ? ag_seconds() : 0;
    AG_TRY(run_strip(run, link->step, &strip));
    if (progress.timed == run) run->seconds[index] += ag_seconds() - start;
    return AG_OK;
}

static void run_band(const void *context, int64_t task, char *scratch) {
    chain_run *run = (chain_run *)context;
    const ag_chain *chain = run->chain;
    ag_buffer buffer = {.home = AG_OUTSIDE, .address = scratch};
    const int64_t height = chain->links[chain->count - 1].height;
    const int64_t end = chain->all_rows * (task + 1) / chain->job.tasks;
    int64_t row = chain->all_rows * task / chain->job.tasks;
    while (row < end && !run->needs_redoing) {
        const int64_t first = row % height;
        if (!first || progress.run != run->id || progress.next_row != row) {
            memset(progress.held, 0, sizeof progress.held);
        }
        const int64_t count = ag_even_share(ag_min(end - row, height - first), chain->strip, 1);
        const ag_status status = make_rows(run, chain->count - 1, row / height,
                                           (ag_range){first, first + count}, &buffer);
        if (status != AG_OK) {
            run->status = status;
            return;
        }
        row += count;
        progress.run = run->id;
        progress.next_row = row;
    }
}

ag_status ag_execute_chain(const ag_chain *chain, double *seconds, bool *done) {
    static atomic_uintptr_t last_id;  // a wider atomic would need libatomic on ARMv6
    chain_run run = {.chain = chain, .id = ++last_id, .seconds = seconds};
    for (int i = 0; seconds && i < chain->count; i++) seconds[i] = 0;
    progress.timed = seconds ? &run : NULL;
    const ag_status status = ag_run_on(&chain->job, &run);
    progress.timed = NULL;
    AG_TRY(status);
    if (run.status != AG_OK) return ag_fail(run.status, "cannot allocate scratch for a strip");
    *done = !run.needs_redoing;
    return AG_OK;
}

// ---- Preparing

// Places the buffers that a strip of so many rows needs, and returns their bytes.
static int64_t lay_out(ag_chain *chain, int64_t rows) {
    int64_t total = 0;
    for (chain_link *link = chain->links + chain->count - 1; link > chain->links; link--) {
        ag_span span = link->traits.rows;
        span.count = rows;
        rows = ag_min(ag_span_extent(&span), link[-1].height);
        link[-1].rows_at = ag_reserve(&total, rows * link[-1].row_bytes);
    }
    return total;
}

// The input rows that one strip of a step shares with the next.
static int64_t shared_rows(const chain_link *link) {
    return ag_max(ag_span_extent(&link->traits.rows) - link->traits.rows.stride, 0);
}

static int64_t strip_rows(ag_chain *chain) {
    const chain_link *last = &chain->links[chain->count - 1];
    int64_t rows = ag_ceil_div(MIN_PIXELS, last->step->views[0].shape[AG_COLUMN]);
    int64_t gained = 1;
    for (const chain_link *link = last; link > chain->links; link--) {
        // A buffer should gain more rows than it has to move.
        gained = ag_min(gained * link->traits.rows.stride, AG_MAX_WINDOW);
        rows = ag_max(rows, ag_ceil_div(2 * shared_rows(link), gained));
    }
    rows = ag_min(rows, last->height);
    while (rows < last->height && lay_out(chain, rows + 1) <= ag_tuned->cache.l2_bytes) rows++;
    return rows;
}

// Whether the traffic that strips save is worth the rows that each further thread repeats.
static bool strips_are_faster(const ag_chain *chain, int64_t threads) {
    double saved = 0;
    double repeated = 0;
    double shared = 0;
    for (const chain_link *link = chain->links + chain->count - 1; link > chain->links; link--) {
        const chain_link *maker = link - 1;
        const double rows = (double)(maker->step->views[0].shape[AG_IMAGE] * maker->height);
        shared = shared * (double)link->traits.rows.stride + (double)shared_rows(link);
        saved += 2 * rows * (double)maker->row_bytes / BYTES_PER_CYCLE;
        repeated += shared * (double)(threads - 1) * maker->traits.cycles / rows;
    }
    return repeated < saved && chain->all_rows >= ag_tasks_for(threads);
}

ag_status ag_prepare_chain(ag_step *steps, int count, ag_region *region) {
    AG_ASSERT(2 <= count && count <= AG_MAX_LINKS);
    ag_chain chain = {.count = count};
    double cycles = 0;
    for (int i = 0; i < count; i++) {
        chain_link *link = &chain.links[i];
        *link = (chain_link){.step = &steps[i],
                             .height = steps[i].views[0].shape[AG_ROW],
                             .row_bytes = steps[i].views[0].strides[AG_ROW]};
        steps[i].operation->strip_traits(&steps[i], &link->traits);
        cycles += link->traits.cycles;
    }
    const int64_t threads = ag_threads_for(cycles);
    chain.all_rows = steps->views[0].shape[AG_IMAGE] * chain.links[count - 1].height;
    chain.strip = strip_rows(&chain);
    chain.job = (ag_job){.run = run_band,
                         .tasks = ag_tasks_for(threads),
                         .scratch_bytes = lay_out(&chain, chain.strip),
                         .cycles = cycles,
                         .threads = threads};
    if (!strips_are_faster(&chain, threads) || chain.job.scratch_bytes > AG_MAX_SCRATCH)
        return AG_OK;
    AG_TAKE(steps->chain, region, 1);
    *steps->chain = chain;
    return AG_OK;
}

int ag_chain_length(const ag_chain *chain) { return chain->count; }
