// The integer kernels on AVX-512 VNNI.
#include "targets/targets.h"

#ifdef __x86_64__
#include <immintrin.h>

#define FEATURES "avx512f,avx512dq,avx512bw,avx512vl,fma,f16c,avx512vnni"
BEGIN_TARGET(FEATURES, FEATURES)
// 1. Vectors
#include "simd/vnni_bytes.h"
// 2. Sums and their epilogue
#include "kernels/sums/requantize_portable.h"
#include "kernels/sums/i32.h"
// 3. The GEMM's inner loop
#include "kernels/gemm/loop_lanes.h"
// 4. The GEMM's tiles
#define GEMM_ROWS AG_TILE_ROWS
#include "kernels/gemm/tiles.h"
// 5. The other kernels, in any order
#include "kernels/depthwise/interleave.h"
#include "kernels/depthwise/tap_sets.h"
#include "kernels/sums/finish.h"
END_TARGET

const ag_kernels ag_vnni_i8 = {
    BYTE_GEMM,
    .k_interleave = DOT_K_INTERLEAVE,
    INTERLEAVED_DEPTHWISE,
};
#endif
