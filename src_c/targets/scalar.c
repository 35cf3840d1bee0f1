#include "targets/targets.h"

#include "simd/scalar.h"

#include "kernels/all.h"

const ag_kernels ag_scalar_kernels = {.stream_bytes_per_cycle = 8, ALL_KERNELS};
