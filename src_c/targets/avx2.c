// The float32 kernels on AVX2 with FMA.
#include "targets/targets.h"

#ifdef __x86_64__
#include <immintrin.h>

#define FEATURES "avx2,fma,f16c"
BEGIN_TARGET(FEATURES, FEATURES)
// 1. Vectors
#include "simd/avx2.h"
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
END_TARGET

static const ag_winograd_kernels winograd = WINOGRAD_KERNELS;

const ag_kernels ag_avx2_f32 = {
    .input = AG_FLOAT32,
    FLOAT_KERNELS,
    .winograd = &winograd,
    .bundles = bundles,
};

const ag_vector_kernels ag_avx2_vector = VECTOR_KERNELS;
#endif
