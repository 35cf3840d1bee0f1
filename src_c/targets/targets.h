// The kernel tables of each instruction set. Only those of the architecture being built exist.
//
// A target is one .c file in this folder. It includes this header, then the components that it is
// made of, and lists the kernels that result in a table:
//
//   1. Vectors: a vocabulary from simd/. scalar.h and scalar_bytes.h define the names.
//   2. Sums and their epilogue: kernels/sums/f32.h, f16.h, or a requantizer and then i32.h.
//   3. The GEMM's inner loop: kernels/gemm/loop_lanes.h, loop_split.h or loop_smmla.h.
//   4. The GEMM's tiles: GEMM_ROWS, and kernels/gemm/tiles.h.
//   5. The other kernels.
//
// Each header stops with an #error if a component that it needs has not come before it. Kernels are
// static functions, so one that is included but left out of the table gets a warning as unused.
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

// These come before any target's BEGIN_TARGET, which must not reach their inline functions.
#include <math.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/frame_table.h"
#include "kernels/table.h"
#include "targets/tables.h"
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

// Before version 16, Clang's target attribute knows float16 only by its name inside LLVM.
#if defined(__clang__) && __clang_major__ < 16
#define CLANG_FP16 "fullfp16"
#else
#define CLANG_FP16 "fp16"
#endif

extern const ag_kernels ag_scalar_f32, ag_neon_f32, ag_avx2_f32, ag_avx512_f32;
extern const ag_kernels ag_neon_f16, ag_neon_f16_wider;
extern const ag_kernels ag_scalar_i8, ag_neon_i8, ag_dot_i8, ag_i8mm_i8, ag_avx2_i8, ag_avx512_i8,
    ag_vnni_i8;
extern const ag_frame_kernels ag_scalar_frames, ag_neon_frames, ag_avx2_frames, ag_avx512_frames;
extern const ag_winograd_kernels ag_neon_i8_winograd;
extern const ag_vector_kernels ag_scalar_vector, ag_neon_vector, ag_avx2_vector, ag_avx512_vector;
