#include "conv/schedule.h"

#include <math.h>
#include <stdio.h>

#include "conv/arithmetic.h"
#include "conv/bundles.h"
#include "conv/depthwise_floats.h"
#include "conv/depthwise_interleaved.h"
#include "conv/depthwise_taps.h"
#include "conv/direct.h"
#include "conv/float_weights.h"
#include "conv/scatter.h"
#include "conv/tap_by_tap.h"
#include "conv/winograd.h"
#include "runtime/range_flags.h"
#include "tensor/half_range.h"

// ---- Choosing

const ag_method *const ag_methods[] = {
    &ag_direct,  &ag_winograd,         &ag_winograd_on_the_fly,   &ag_tap_by_tap,     &ag_scatter,
    &ag_bundles, &ag_depthwise_floats, &ag_depthwise_interleaved, &ag_depthwise_taps, NULL,
};

static void try_method(ag_schedule *schedule, const ag_method *method) {
    if (method->layout != schedule->convolution.bank->layout) return;
    const double cycles = method->estimate(schedule);
    if (cycles >= schedule->cycles) return;
    schedule->method = method;
    schedule->cycles = cycles;
}

void ag_choose_method(ag_schedule *schedule) {
    ag_convolution *c = &schedule->convolution;
    c->bank->arithmetic->complete(c);
    schedule->method = NULL;
    schedule->cycles = INFINITY;
    if (c->settings->forced_method) try_method(schedule, c->settings->forced_method);
    if (schedule->method) return;
    for (const ag_method *const *each = ag_methods; *each; each++) {
        try_method(schedule, *each);
    }
    AG_ASSERT(schedule->method);  // each layout has one that always applies
}

void ag_name_algorithm(const ag_schedule *schedule, char name[AG_NAME_BYTES]) {
    const ag_method *method = schedule->method;
    const int length = snprintf(name, AG_NAME_BYTES, "%s", method->algorithm);
    if (method->describe)
        method->describe(schedule, name + length, (size_t)(AG_NAME_BYTES - length));
}

// ---- Float16's range

bool ag_needs_wider_sums(const ag_schedule *schedule, unsigned flags) {
    const ag_convolution *c = &schedule->convolution;
    if (!c->kernels->wider || !flags) return false;
    if (flags & AG_OVERFLOWED) return true;
    return !ag_outweighs_underflow(&c->out, ag_sum_terms(c->bank)) ||
           (ag_is_winograd(schedule->method) &&
            !ag_any_at_least_pow2(&c->in, AG_MIN_TRANSFORMED_EXPONENT));
}

// ---- Executing

typedef struct execution {
    const ag_conv_job *job;
    const ag_layer_images *images;
    bool wider;  // float16 convolutions take float32 sums, in the same blocks and scratch
} execution;

// `view` lay in an image at `address`. Moves it to the same place in `image`.
static void move_view(ag_image *view, uintptr_t address, const ag_image *image) {
    if (view->data)
        *view = ag_moved(view, image->data + (intptr_t)((uintptr_t)view->data - address));
}

// One of the job's schedules, on the images of this execution.
static void place_schedule(ag_schedule *placed, const execution *how, int64_t index) {
    const ag_conv_job *job = how->job;
    *placed = job->schedules[index];
    ag_convolution *c = &placed->convolution;
    move_view(&c->in, job->in_address, &how->images->in);
    move_view(&c->residual, job->residual_address, &how->images->residual);
    move_view(&c->out, job->out_address, &how->images->out);
    if (how->wider && c->kernels->wider) {
        c->kernels = c->kernels->wider;
        // They activate before they round, as the activation may bring a sum back into range.
        c->epilogue.activation = &c->activation;
    }
}

static void run_block(const void *context, int64_t block, char *scratch) {
    const ag_schedule *schedule = context;
    const ag_box box = ag_grid_box(&schedule->grid, block);
    schedule->method->run(schedule, &box, scratch);
}

// The convolutions take turns, as the same block of each reads about the same input.
static void run_task(const void *context, int64_t task, char *scratch) {
    const execution *how = context;
    const int64_t count = how->job->count;
    const int64_t index = count > 1 ? task % count : 0;
    const int64_t block = count > 1 ? task / count : task;
    if (count > 1 && block >= ag_grid_blocks(&how->job->schedules[index].grid)) return;
    ag_schedule schedule;
    place_schedule(&schedule, how, index);
    run_block(&schedule, block, scratch);
}

// Tries float16 sums first. Only the try whose results stand leaves its flags raised.
static ag_status execute_in_float16(execution *how) {
    const unsigned callers_flags = ag_swap_range_flags(0);
    const ag_status status = ag_run_on(&how->job->job, how);
    const unsigned flags = ag_swap_range_flags(callers_flags);
    AG_TRY(status);
    for (int64_t i = 0; flags && i < how->job->count; i++) {
        ag_schedule schedule;
        place_schedule(&schedule, how, i);
        if (!ag_needs_wider_sums(&schedule, flags)) continue;
        how->wider = true;
        return ag_run_on(&how->job->job, how);
    }
    ag_raise_range_flags(flags);
    return AG_OK;
}

ag_status ag_prepare_convolutions(ag_conv_job *job, const ag_layer_images *images) {
    job->in_address = (uintptr_t)images->in.data;
    job->residual_address = (uintptr_t)images->residual.data;
    job->out_address = (uintptr_t)images->out.data;
    double cycles = 0;
    for (int64_t i = 0; i < job->count; i++) cycles += job->schedules[i].cycles;
    job->job = (ag_job){.run = run_task, .cycles = cycles, .threads = ag_threads_for(cycles)};
    for (job->prepared = 0; job->prepared < job->count; job->prepared++) {
        ag_schedule *schedule = &job->schedules[job->prepared];
        const int64_t tasks = ag_ceil_div(ag_tasks_for(job->job.threads), job->count);
        AG_TRY(ag_keep_standing_tile(&schedule->convolution));
        AG_TRY(schedule->method->prepare(schedule, tasks));
        job->job.tasks = ag_max(job->job.tasks, ag_grid_blocks(&schedule->grid) * job->count);
        job->job.scratch_bytes = ag_max(job->job.scratch_bytes, schedule->scratch_bytes);
    }
    return AG_OK;
}

ag_status ag_check_convolutions(const ag_conv_job *job, const ag_layer_images *images) {
    for (int64_t i = 0; i < job->count; i++) {
        const ag_arithmetic *arithmetic = job->schedules[i].convolution.bank->arithmetic;
        if (!arithmetic->check_input) continue;
        ag_schedule schedule;
        place_schedule(&schedule, &(execution){.job = job, .images = images}, i);
        AG_TRY(arithmetic->check_input(&schedule.convolution));
    }
    return AG_OK;
}

ag_status ag_execute_convolutions(const ag_conv_job *job, const ag_layer_images *images) {
    AG_ASSERT(job->prepared == job->count);
    execution how = {.job = job, .images = images};
    for (int64_t i = 0; i < job->count; i++) {
        if (job->schedules[i].convolution.kernels->wider) return execute_in_float16(&how);
    }
    return job->count ? ag_run_on(&job->job, &how) : AG_OK;
}

void ag_release_convolutions(ag_conv_job *job) {
    for (int64_t i = 0; i < job->prepared; i++) {
        ag_schedule *schedule = &job->schedules[i];
        if (schedule->method->release) schedule->method->release(schedule);
    }
    job->prepared = 0;
}

ag_status ag_convolve_strip(ag_schedule *schedule, const ag_layer_images *strip, int64_t origin,
                            ag_runner *runner) {
    AG_ASSERT(!schedule->method->release);
    ag_convolution *c = &schedule->convolution;
    c->in = strip->in;
    c->residual = strip->residual;
    c->out = strip->out;
    c->origin.height = origin;
    AG_TRY(schedule->method->prepare(schedule, 1));
    return runner(&(ag_job){.run = run_block,
                            .context = schedule,
                            .tasks = ag_grid_blocks(&schedule->grid),
                            .scratch_bytes = schedule->scratch_bytes,
                            .threads = 1});
}
