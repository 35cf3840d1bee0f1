// The kernels for frames in plain C, for any CPU.
#include "targets/targets.h"

#include "simd/scalar_pixels.h"
#include "kernels/frames.h"

const ag_frame_kernels ag_scalar_frames = FRAME_KERNELS;
