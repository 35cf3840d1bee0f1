// Quantizing and dequantizing whole tensors.
#pragma once

#include "runtime/pool.h"
#include "tensor/grid.h"

typedef struct ag_conversion_schedule {
    ag_scaling scaling;
    ag_grid grid;  // over the last four axes
    ag_job job;
} ag_conversion_schedule;

// Checks that a scale and a zero point suit the type of the integers.
ag_status ag_check_scaling(ag_scaling scaling, ag_type integers);
// One of the tensors is float32, and the other has the integers.
void ag_prepare_conversion(ag_conversion_schedule *schedule, ag_scaling scaling,
                           const ag_tensor *out);
ag_status ag_execute_conversion(const ag_conversion_schedule *schedule, const ag_tensor *x,
                                const ag_tensor *out);
