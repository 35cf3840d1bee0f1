// The kernels for frames on AVX-512.
#include "targets/targets.h"

#ifdef __x86_64__
#include <immintrin.h>

#define FEATURES "avx512f,avx512dq,avx512bw,avx512vl,fma,f16c"
BEGIN_TARGET(FEATURES, FEATURES)
#include "simd/avx512_pixels.h"
#include "kernels/frames.h"
END_TARGET

const ag_frame_kernels ag_avx512_frames = FRAME_KERNELS;
#endif
