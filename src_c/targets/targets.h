// The kernel table of each instruction set. Only those of the architecture being built exist.
#pragma once

// Here, so that a target's pragma does not reach the C library's inline functions.
#include <math.h>
#include <stddef.h>

#include "kernels/table.h"
#include "simd/compiler.h"

extern const ag_kernels ag_scalar_kernels, ag_neon_kernels, ag_avx2_kernels, ag_avx512_kernels;
