// Integer Winograd on ARMv8.0: its transforms, and a GEMM on the int16 values between them.
#include "targets/targets.h"

#ifdef __aarch64__
// 1. Vectors
#include "simd/neon_shorts.h"
// 2. Sums and their epilogue
#include "kernels/sums/requantize_neon.h"
#include "kernels/sums/i32.h"
// 3. The GEMM's inner loop
#include "kernels/gemm/loop_lanes.h"
// 4. The GEMM's tiles
#define GEMM_ROWS 4  // enough to keep the one multiplier busy
#include "kernels/gemm/tiles.h"
// 5. The other kernels, in any order
#include "kernels/winograd/integers.h"

const ag_winograd_kernels ag_neon_i8_winograd = {
    .gemm = GEMM_KERNEL,
    .term_bytes = sizeof(int16_t),
    .max_points = POINTS,
    .transform_input = integer_winograd_input,
    .transform_output = integer_winograd_output,
};
#endif
