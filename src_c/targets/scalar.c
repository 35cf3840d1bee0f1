#include "targets/targets.h"

#include "simd/scalar.h"

#include "kernels/all.h"

const ag_kernels ag_scalar_kernels = {.last_cache_bytes = 2 << 20, ALL_KERNELS};
