// A monotonic clock.
#pragma once

#include <stdint.h>

int64_t ag_nanoseconds(void);

static inline double ag_seconds(void) { return (double)ag_nanoseconds() * 1e-9; }
