#include "targets/targets.h"

#if defined(__aarch64__) && AG_BUILD_I8MM
#include <arm_neon.h>

#define HAS_MATRIX_MULTIPLY
BEGIN_TARGET("arch=armv8.2-a+dotprod+i8mm", "dotprod,i8mm")
#include "simd/dot_bytes.h"

#include "kernels/all_integer.h"
END_TARGET

const ag_integer_kernels ag_i8mm_bytes = {ALL_INTEGER_KERNELS};
#endif
