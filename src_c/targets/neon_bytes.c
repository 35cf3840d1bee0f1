#include "targets/targets.h"

#ifdef __aarch64__
#include "simd/neon_bytes.h"

#include "kernels/all_integer.h"

const ag_integer_kernels ag_neon_bytes = {ALL_INTEGER_KERNELS, .winograd = &ag_neon_shorts};
#endif
