// The integer kernels on ARMv8.6: SMMLA for the GEMM, and SDOT for depthwise convolution.
#include "targets/targets.h"

#if defined(__aarch64__) && AG_BUILD_I8MM
#include <arm_neon.h>

BEGIN_TARGET("arch=armv8.2-a+dotprod+i8mm", "dotprod,i8mm")
// 1. Vectors
#include "simd/dot_bytes.h"
// 2. Sums and their epilogue
#include "kernels/sums/requantize_neon.h"
#include "kernels/sums/i32.h"
// 3. The GEMM's inner loop
#include "kernels/gemm/loop_smmla.h"
// 4. The GEMM's tiles
#define GEMM_ROWS AG_TILE_ROWS
#include "kernels/gemm/tiles.h"
// 5. The other kernels, in any order
#include "kernels/depthwise/interleave.h"
#include "kernels/depthwise/quads_3x3.h"
#include "kernels/depthwise/tap_sets.h"
#include "kernels/sums/finish.h"
END_TARGET

const ag_kernels ag_i8mm_i8 = {
    BYTE_GEMM,
    .k_interleave = SMMLA_K_INTERLEAVE,
    INTERLEAVED_DEPTHWISE,
    .depthwise_3x3 = depthwise_3x3,
};
#endif
