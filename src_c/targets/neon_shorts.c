#include "targets/targets.h"

#ifdef __aarch64__
#include "simd/neon_shorts.h"

#include "kernels/winograd_integer.h"

#include "kernels/gemm.h"

const ag_kernels ag_neon_shorts = {
    .type = AG_INT8,
    .word = 4,
    .term = 2,
    .lanes = LANES,
    .panel = PANEL,
    .depth_block = INT32_MAX,
    .most_points = POINTS,
    .gemm = gemm,
    .winograd_input = integer_winograd_input,
    .winograd_output = integer_winograd_output,
};
#endif
