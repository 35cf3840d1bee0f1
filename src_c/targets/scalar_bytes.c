#include "targets/targets.h"

#include "simd/scalar_bytes.h"

#include "kernels/all_integer.h"

const ag_integer_kernels ag_scalar_bytes = {ALL_INTEGER_KERNELS};
