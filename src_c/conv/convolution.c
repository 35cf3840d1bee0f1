#include "conv/convolution.h"

#include <math.h>
#include <stdio.h>

#include "conv/transformed.h"
#include "runtime/pool.h"
#include "runtime/range_flags.h"
#include "tensor/half_range.h"

static const ag_method *const methods[] = {&ag_depthwise, &ag_direct, &ag_winograd};

void ag_choose_method(ag_plan *plan, const ag_conv2d_options *options) {
    plan->cycles = INFINITY;
    plan->winograd.weights = NULL;
    for (size_t i = 0; i < sizeof methods / sizeof *methods; i++) {
        double cycles = methods[i]->estimate(plan, options);
        if (cycles < plan->cycles) plan->cycles = cycles, plan->method = methods[i];
    }
}

void ag_name_method(const ag_plan *plan, char name[AG_NAME_BYTES]) {
    int length = snprintf(name, AG_NAME_BYTES, "%s", plan->method->name);
    if (plan->method != &ag_winograd) return;
    const ag_tiling *tiling = &plan->winograd.tiling;
    snprintf(name + length, (size_t)(AG_NAME_BYTES - length), " F(%dx%d,%dx%d)", tiling->y.outputs,
             tiling->x.outputs, tiling->y.taps, tiling->x.taps);
}

typedef struct plan_list {
    ag_plan *plans;
    int64_t count;
} plan_list;

// Plans take turns, as the same block of each reads about the same input.
static void run_task(const void *context, int64_t task, char *scratch) {
    const plan_list *list = context;
    const ag_plan *plan = list->plans;
    if (list->count > 1) {
        plan += task % list->count, task /= list->count;
        if (task >= ag_blocks(&plan->grid)) return;
    }
    ag_box block = ag_block(&plan->grid, task);
    plan->method->run(plan, &block, scratch);
}

static ag_status prepare_job(const plan_list *list, ag_job *job) {
    double cycles = 0;
    for (int64_t i = 0; i < list->count; i++) cycles += list->plans[i].cycles;
    *job = (ag_job){run_task, list, .threads = ag_threads_for(cycles)};
    for (ag_plan *plan = list->plans; plan < list->plans + list->count; plan++) {
        AG_TRY(plan->method->prepare(plan, ag_ceil_div(ag_tasks_for(job->threads), list->count)));
        job->tasks = ag_max(job->tasks, ag_blocks(&plan->grid) * list->count);
        job->scratch_bytes = ag_max(job->scratch_bytes, plan->scratch_bytes);
    }
    return AG_OK;
}

// Each term may lose up to 2^-25 to underflow, which matters only if all results are small.
bool ag_left_range(const ag_plan *plan, unsigned flags) {
    const ag_convolution *c = &plan->convolution;
    if (!c->kernels->wide || !flags) return false;
    int term_bits = 64 - __builtin_clzll((uint64_t)ag_filter_depth(c->filter));
    return flags & AG_OVERFLOWED || !ag_reaches(&c->out, (int)ag_max(term_bits - 17, -14)) ||
           (plan->method == &ag_winograd && !ag_reaches(&c->in, AG_LEAST_TRANSFORMED));
}

// Runs a job of float16 plans, and again with wider sums if it must, in the same blocks and
// scratch. Only the run whose results stand leaves its flags raised.
static ag_status run_in_halves(const plan_list *list, const ag_job *job) {
    const unsigned callers_flags = ag_swap_range_flags(0);
    const ag_status status = ag_run(job);
    const unsigned flags = ag_swap_range_flags(callers_flags);
    AG_TRY(status);
    bool left = false;
    for (int64_t i = 0; i < list->count; i++) left |= ag_left_range(&list->plans[i], flags);
    if (!left) {
        ag_raise_range_flags(flags);
        return AG_OK;
    }
    for (ag_plan *plan = list->plans; plan < list->plans + list->count; plan++) {
        ag_convolution *c = &plan->convolution;
        if (c->kernels->wide) {
            c->kernels = c->kernels->wide, c->epilogue.activation = &c->activation;
        }
    }
    return ag_run(job);
}

static ag_status run_jobs(const plan_list *early, const plan_list *late) {
    ag_job early_job, late_job;
    AG_TRY(prepare_job(late, &late_job));
    if (early->count) {
        AG_TRY(prepare_job(early, &early_job));
        early_job.scratch_bytes = ag_max(early_job.scratch_bytes, late_job.scratch_bytes);
        AG_TRY(ag_run(&early_job));
    }
    for (int64_t i = 0; i < late->count; i++) {
        if (late->plans[i].convolution.kernels->wide) return run_in_halves(late, &late_job);
    }
    return ag_run(&late_job);
}

ag_status ag_convolve(ag_plan *plans, int64_t count, int64_t first) {
    ag_status status =
        run_jobs(&(plan_list){plans, first}, &(plan_list){plans + first, count - first});
    for (ag_plan *plan = plans; plan < plans + count; plan++) {
        if (!plan->winograd.weights) continue;
        ag_release_transformed(plan->convolution.filter, plan->winograd.weights);
    }
    return status;
}

ag_sink ag_open_box(const ag_convolution *convolution, const ag_box *box, char *scratch) {
    ag_image out = ag_crop(&convolution->out, box);
    if (!convolution->residual.data) return ag_open_sink(&out, NULL, convolution->writes, scratch);
    ag_image residual = ag_crop(&convolution->residual, box);
    return ag_open_sink(&out, &residual, convolution->writes, scratch);
}

void ag_close_box(const ag_convolution *convolution, const ag_sink *sink) {
    ag_close_sink(sink, convolution->epilogue.activation ? NULL : &convolution->activation);
}
