// Correlation: its checks and its blocks.
#pragma once

#include "ops/correlation_block.h"

typedef struct ag_correlation_tensors {
    const ag_tensor *a;
    const ag_tensor *b;
    const ag_tensor *out;
} ag_correlation_tensors;

// As ag_correlation_infer. It also checks `activation`, which may be NULL, and starts the schedule.
ag_status ag_infer_correlation(ag_correlation_schedule *schedule, const ag_tensor *a,
                               const ag_tensor *b, const ag_correlation_attrs *attrs,
                               const ag_activation *activation, ag_layout layout, ag_tensor *out);
void ag_prepare_correlation(ag_correlation_schedule *schedule,
                            const ag_correlation_tensors *tensors);
ag_status ag_execute_correlation(const ag_correlation_schedule *schedule,
                                 const ag_correlation_tensors *tensors);
