// Pooling over a whole plane.
#pragma once

#include "ops/pool_schedule.h"

// Completes a schedule that has its images.
void ag_prepare_global_pool(ag_pool_schedule *pool);
