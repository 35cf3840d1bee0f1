// The kernel table of each instruction set. Only those of the architecture being built exist.
#pragma once

#if defined(__aarch64__) && !defined(__clang__)
// Scheduling before register allocation hoists loads until the 6x16 tile spills.
#pragma GCC optimize("no-schedule-insns")

// GCC inlines a function only into one that has all of its CPU features, and a target's "arch="
// drops the features that -mcpu or -march added. So the inline functions of the headers below,
// the C library's included, are declared with none but NEON.
#pragma GCC push_options
#pragma GCC target("+nothing+simd")
#endif

// Here, so that a target's pragma does not reach the C library's inline functions.
#include <math.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/table.h"
#include "simd/compiler.h"

#if defined(__aarch64__) && !defined(__clang__)
#pragma GCC pop_options
#endif

// Whether the compiler can build the SMMLA kernels. Clang before 16 declares their intrinsic only
// if the command line enables it. Pass -DAG_BUILD_I8MM=0 if the assembler is too old for them.
#ifndef AG_BUILD_I8MM
#if defined(__ARM_FEATURE_MATMUL_INT8)
#define AG_BUILD_I8MM 1
#elif defined(__clang__)
#define AG_BUILD_I8MM (__clang_major__ >= 16)
#else
#define AG_BUILD_I8MM (__GNUC__ >= 10)
#endif
#endif

extern const ag_kernels ag_scalar_kernels, ag_neon_kernels, ag_avx2_kernels, ag_avx512_kernels;
extern const ag_kernels ag_neon_halves, ag_neon_wide_halves, ag_neon_shorts;
extern const ag_integer_kernels ag_scalar_bytes, ag_neon_bytes, ag_dot_bytes, ag_i8mm_bytes,
    ag_avx2_bytes, ag_avx512_bytes, ag_vnni_bytes;

// What ag_neon_halves and ag_neon_wide_halves share, as they read the same packed weights.
#define HALF_LAYOUT                                                                           \
    .type = AG_FLOAT16, .word = 2, .term = 2, .lanes = AG_HALF_LANES, .panel = AG_HALF_PANEL, \
    .depthwise_panel = AG_HALF_DEPTHWISE_PANEL
