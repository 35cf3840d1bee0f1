#include "targets/targets.h"

#ifdef __aarch64__
#include "simd/neon.h"

#include "kernels/all.h"
#include "kernels/wide_halves.h"

const ag_kernels ag_neon_kernels = {.last_cache_bytes = 2 << 20, ALL_KERNELS};
const ag_kernels ag_neon_wide_halves = {HALF_LAYOUT, .depth_block = INT32_MAX, .gemm = wide_gemm,
                                        .depthwise = wide_depthwise};
#endif
