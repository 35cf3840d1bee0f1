// Pooling over sliding windows. A window is separable: a pass down the rows and one across cost
// k + k steps, and not k * k. Small windows take both in one pass, in registers.
#pragma once

#include "ops/pool_schedule.h"

// Completes a schedule that has its images.
void ag_prepare_window_pool(ag_pool_schedule *pool);
