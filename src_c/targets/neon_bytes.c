// The integer kernels on ARMv8.0, which has no dot product.
#include "targets/targets.h"

#ifdef __aarch64__
// 1. Vectors
#include "simd/neon_bytes.h"
// 2. Sums and their epilogue
#include "kernels/sums/requantize_neon.h"
#include "kernels/sums/i32.h"
// 3. The GEMM's inner loop
#include "kernels/gemm/loop_lanes.h"
// 4. The GEMM's tiles
#define GEMM_ROWS 4  // the duplicated bytes of A and the int16 products need registers too
#include "kernels/gemm/tiles.h"
// 5. The other kernels, in any order
#include "kernels/depthwise/tap_list.h"
#include "kernels/sums/finish.h"

const ag_kernels ag_neon_i8 = {
    BYTE_GEMM,
    .winograd = &ag_neon_i8_winograd,
    .depthwise_panel = 2 * LANES,  // only the unit in which the driver shares out channels
    .k_interleave = DOT_K_INTERLEAVE,
    .depthwise_taps = depthwise_taps,
};
#endif
