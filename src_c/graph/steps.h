// The steps of a plan that no public operator computes. `tensors` are the step's views, in place.
#pragma once

#include "armgemm_plan.h"
#include "kernels/table.h"

// The operations that go element by element, or along the last axis.
ag_status ag_run_rows(const ag_step *step, const ag_tensor *const *tensors);
ag_status ag_run_sample(const ag_step *step, const ag_tensor *const *tensors);

void ag_cast_rows(const ag_rows *rows, const ag_view *to, const ag_view *from);
