#include "targets/targets.h"

#ifdef __aarch64__
#include <arm_neon.h>

BEGIN_TARGET("arch=armv8.2-a+dotprod", "dotprod")
#include "simd/dot_bytes.h"

#include "kernels/all_integer.h"
END_TARGET

const ag_integer_kernels ag_dot_bytes = {ALL_INTEGER_KERNELS};
#endif
