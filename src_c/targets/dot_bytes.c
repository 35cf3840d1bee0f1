// The integer kernels on ARMv8.2's SDOT.
#include "targets/targets.h"

#ifdef __aarch64__
#include <arm_neon.h>

BEGIN_TARGET("arch=armv8.2-a+dotprod", "dotprod")
// 1. Vectors
#include "simd/dot_bytes.h"
// 2. Sums and their epilogue
#include "kernels/sums/requantize_neon.h"
#include "kernels/sums/i32.h"
// 3. The GEMM's inner loop
#include "kernels/gemm/loop_lanes.h"
// 4. The GEMM's tiles
#define GEMM_ROWS AG_TILE_ROWS
#include "kernels/gemm/tiles.h"
// 5. The other kernels, in any order
#include "kernels/depthwise/interleave.h"
#include "kernels/depthwise/quads_3x3.h"
#include "kernels/depthwise/tap_sets.h"
#include "kernels/sums/finish.h"
END_TARGET

const ag_kernels ag_dot_i8 = {
    BYTE_GEMM,
    .k_interleave = DOT_K_INTERLEAVE,
    INTERLEAVED_DEPTHWISE,
    .depthwise_3x3 = depthwise_3x3,
};
#endif
