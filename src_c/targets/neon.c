// The float32 kernels on ARMv8.0 NEON, and the float32 fallback of the float16 kernels.
#include "targets/targets.h"

#ifdef __aarch64__
// 1. Vectors
#include "simd/neon.h"
// 2. Sums and their epilogue
#include "kernels/sums/f32.h"
// 3. The GEMM's inner loop
#include "kernels/gemm/loop_lanes.h"
// 4. The GEMM's tiles
#define GEMM_ROWS AG_TILE_ROWS
#include "kernels/gemm/tiles.h"
// 5. The other kernels, in any order
#include "kernels/bundles.h"
#include "kernels/depthwise/tap_sets.h"
#include "kernels/pooling/reduce.h"
#include "kernels/pooling/slide.h"
#include "kernels/winograd/floats.h"
#include "kernels/vector_kernels.h"
#include "kernels/f16_wider.h"

static const ag_winograd_kernels winograd = WINOGRAD_KERNELS;

const ag_kernels ag_neon_f32 = {
    .input = AG_FLOAT32,
    FLOAT_KERNELS,
    .winograd = &winograd,
    .bundles = bundles,
};

const ag_vector_kernels ag_neon_vector = VECTOR_KERNELS;

// These read the weights that were packed for ag_neon_f16, so the layouts are those of float16.
const ag_kernels ag_neon_f16_wider = {
    .input = AG_FLOAT16,
    .gemm.run = wider_gemm,
    .gemm.element_bytes = HALF_BYTES,
    .gemm.lanes = AG_HALF_LANES,
    .gemm.panel = AG_HALF_PANEL,
    .gemm.depth_block = INT64_MAX,
    .depthwise_panel = AG_HALF_DEPTHWISE_PANEL,
    .depthwise = wider_depthwise,
};
#endif
