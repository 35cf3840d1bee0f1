#if defined(__aarch64__) && !defined(__clang__)
// Scheduling before register allocation hoists loads until the 6x16 tile spills.
#pragma GCC optimize("no-schedule-insns")
#endif

#include "targets/targets.h"

#ifdef __aarch64__
#include "simd/neon.h"

#include "kernels/all.h"

const ag_kernels ag_neon_kernels = {.name = "neon", .stream_bytes_per_cycle = 8, ALL_KERNELS};
#endif
