// Pooling: its checks, and the choice among its three ways of computing.
#pragma once

#include "ops/pool_schedule.h"

// As ag_pool2d_infer. It also starts the schedule.
ag_status ag_infer_pool(ag_pool_schedule *pool, const ag_tensor *x,
                        const ag_pool2d_attributes *attributes, ag_layout layout, ag_tensor *out);
void ag_prepare_pool(ag_pool_schedule *pool, const ag_tensor *x, const ag_tensor *out);
ag_status ag_execute_pool(const ag_pool_schedule *pool, const ag_tensor *x, const ag_tensor *out);
