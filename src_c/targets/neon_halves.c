#include "targets/targets.h"

#ifdef __aarch64__
#include <arm_neon.h>

BEGIN_TARGET("arch=armv8.2-a+fp16", "fullfp16")
#include "simd/neon_halves.h"

#include "kernels/float_sums.h"

#include "kernels/depthwise.h"
#include "kernels/gemm.h"
#include "kernels/slide.h"
#include "kernels/winograd.h"
END_TARGET

const ag_kernels ag_neon_halves = {
    HALF_LAYOUT,
    .depth_block = AG_HALF_DEPTH_BLOCK,
    .most_points = MOST_POINTS,
    .gemm = gemm,
    .depthwise = depthwise,
    .winograd_input = winograd_input,
    .winograd_output = winograd_output,
    .combine = combine,
    .reduce = reduce,
    .slide = slide,
    .wide = &ag_neon_wide_halves,
};
#endif
