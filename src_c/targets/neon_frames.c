// The kernels for frames on ARMv8.0 NEON.
#include "targets/targets.h"

#ifdef __aarch64__
#include "simd/neon_pixels.h"
#include "kernels/frames.h"

const ag_frame_kernels ag_neon_frames = FRAME_KERNELS;
#endif
