// The kernel table of each instruction set. Only those of the architecture being built exist.
#pragma once

#if defined(__aarch64__) && !defined(__clang__)
// Scheduling before register allocation hoists loads until the 6x16 tile spills.
#pragma GCC optimize("no-schedule-insns")
#endif

// Here, so that a target's pragma does not reach the C library's inline functions.
#include <math.h>
#include <stddef.h>
#include <stdlib.h>

#include "kernels/table.h"
#include "simd/compiler.h"

extern const ag_kernels ag_scalar_kernels, ag_neon_kernels, ag_avx2_kernels, ag_avx512_kernels;
extern const ag_kernels ag_neon_halves, ag_neon_wide_halves, ag_neon_shorts;
extern const ag_integer_kernels ag_scalar_bytes, ag_neon_bytes, ag_dot_bytes, ag_i8mm_bytes,
    ag_avx2_bytes, ag_avx512_bytes, ag_vnni_bytes;

// What ag_neon_halves and ag_neon_wide_halves share, as they read the same packed weights.
#define HALF_LAYOUT                                                                           \
    .type = AG_FLOAT16, .word = 2, .term = 2, .lanes = AG_HALF_LANES, .panel = AG_HALF_PANEL, \
    .depthwise_panel = AG_HALF_DEPTHWISE_PANEL
