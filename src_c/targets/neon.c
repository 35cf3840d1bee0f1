#include "targets/targets.h"

#ifdef __aarch64__
#include "simd/neon.h"

#include "kernels/all.h"

const ag_kernels ag_neon_kernels = {.stream_bytes_per_cycle = 8, ALL_KERNELS};
#endif
