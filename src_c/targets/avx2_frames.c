// The kernels for frames on AVX2.
#include "targets/targets.h"

#ifdef __x86_64__
#include <immintrin.h>

#define FEATURES "avx2,fma,f16c"
BEGIN_TARGET(FEATURES, FEATURES)
#include "simd/avx2_pixels.h"
#include "kernels/frames.h"
END_TARGET

const ag_frame_kernels ag_avx2_frames = FRAME_KERNELS;
#endif
