// The mean of a very large window of bytes, in 64-bit integers and plain C.
#pragma once

#include "ops/pool_schedule.h"

// Up to this many, a sum of bytes is exact in float32, and their mean can be told from a tie.
enum { AG_MAX_FLOAT_AVERAGED_BYTES = 1 << 15 };

// Completes a schedule that has its images.
void ag_prepare_exact_average(ag_pool_schedule *pool);
