// The float16 kernels on ARMv8.2.
#include "targets/targets.h"

#ifdef __aarch64__
#include <arm_neon.h>

BEGIN_TARGET("arch=armv8.2-a+fp16", CLANG_FP16)
// 1. Vectors
#include "simd/neon_f16.h"
// 2. Sums and their epilogue
#include "kernels/sums/f16.h"
// 3. The GEMM's inner loop
#include "kernels/gemm/loop_split.h"
// 4. The GEMM's tiles
#define GEMM_ROWS AG_TILE_ROWS
#include "kernels/gemm/tiles.h"
// 5. The other kernels, in any order
#include "kernels/activation/f16.h"
#include "kernels/depthwise/tap_sets.h"
#include "kernels/pooling/reduce.h"
#include "kernels/pooling/slide.h"
#include "kernels/rows/elementwise_f16.h"
#include "kernels/winograd/floats.h"
END_TARGET

// ag_neon_f16_wider reads the same packed weights, and knows their layout from these constants.
_Static_assert((int)LANES == AG_HALF_LANES, "both tables pad panels alike");
_Static_assert((int)PANEL == AG_HALF_PANEL, "both tables have the same panels");
_Static_assert((int)DEPTHWISE_PANEL == AG_HALF_DEPTHWISE_PANEL,
               "both tables have the same depthwise panels");

static const ag_winograd_kernels winograd = WINOGRAD_KERNELS;

const ag_kernels ag_neon_f16 = {
    .input = AG_FLOAT16,
    FLOAT_KERNELS,
    .winograd = &winograd,
    .wider = &ag_neon_f16_wider,
    .activate = activate,
    .elementwise = elementwise,
};
#endif
