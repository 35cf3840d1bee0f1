// The thread pool.
#pragma once

#include <stdint.h>

#include "armgemm.h"

// Tasks that may run in any order, on any thread, each with scratch that is its thread's own.
typedef struct ag_job {
    void (*run)(const void *context, int64_t task, char *scratch);
    const void *context;
    int64_t tasks, scratch_bytes;
    double cycles;    // about how many it takes on one thread, or 0 if that is not known
    int64_t threads;  // the most to use
} ag_job;

// How many threads a job of about this many cycles is worth.
int64_t ag_threads_for(double cycles);

// How many tasks keep threads busy to the end, if one of them is late or slow.
enum { AG_TASKS_PER_THREAD = 4 };

static inline int64_t ag_tasks_for(int64_t threads) {
    return threads > 1 ? AG_TASKS_PER_THREAD * threads : 1;
}

// Runs every task, or none if there is no memory. A task must not start another job. The flags of
// runtime/range_flags.h that any task raises end up raised on the calling thread.
ag_status ag_run(const ag_job *job);

// Runs a job that was prepared before its context was known.
static inline ag_status ag_run_on(const ag_job *prepared, const void *context) {
    ag_job job = *prepared;
    job.context = context;
    return ag_run(&job);
}

// ag_run, or a stand-in for it that a task can use.
typedef ag_status ag_runner(const ag_job *job);
