// The steps of a plan that no public operator computes. `tensors` are the step's views, in place.
#pragma once

#include "armgemm_plan.h"
#include "kernels/table.h"
#include "runtime/pool.h"

// A step, with its views in place. An absent one is NULL in `tensors`.
typedef struct ag_placed_step {
    const ag_step *step;
    ag_tensor placed[AG_STEP_VIEWS];
    const ag_tensor *tensors[AG_STEP_VIEWS];
} ag_placed_step;

// The operations that go element by element, or along the last axis.
ag_status ag_run_rows(const ag_step *step, const ag_tensor *const *tensors);
// The same, with something else in the place of ag_run.
ag_status ag_run_rows_by(ag_runner *run, const ag_step *step, const ag_tensor *const *tensors);
ag_status ag_run_sample(const ag_step *step, const ag_tensor *const *tensors);

// Runs steps that each feed the next, in strips. Leaves `*done` false if they must run one by one
// instead: because that is faster, or because a strip left the range of float16.
// `seconds` is NULL, or takes the time that the calling thread spent on each.
ag_status ag_run_chain(const ag_placed_step *steps, int count, bool *done, double *seconds);

// The kernel of AG_OP_CAST.
void ag_cast_rows(const ag_rows *rows, ag_type to, ag_type from);
