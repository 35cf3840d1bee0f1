#include "targets/targets.h"

#ifdef __aarch64__
#include "simd/neon.h"

#include "kernels/all.h"

const ag_kernels ag_neon_kernels = {.last_cache_bytes = 2 << 20, ALL_KERNELS};
#endif
