// The vocabulary of simd/scalar.h with eight lanes of float16, on ARMv8.2. It has only the subset
// that layers, pooling and simple maps need.
#pragma once

#include <arm_neon.h>

#include "simd/compiler.h"
#include "simd/neon_stores.h"

#define PROVIDES_VECTORS
#define PROVIDES_F16_VECTORS

enum { LANES = 8, REGISTERS = 32 };
typedef float16x8_t vec;

#include "simd/neon_pairs.h"

INLINE vec vec_splat(float x) { return vdupq_n_f16((float16_t)x); }
INLINE vec vec_load(const void *from) { return vld1q_f16(from); }
INLINE void vec_store(void *to, vec x) { vst1q_f16(to, x); }

// simd/neon.h says why this is asm.
INLINE vec vec_zero(void) {
    vec zero;
    __asm__ volatile("movi %0.2d, #0" : "=w"(zero));
    return zero;
}

INLINE vec vec_load_first(const void *from, int count) {
    if (count == LANES) return vec_load(from);
    const uint16_t *halves = from;
    // Four elements can be loaded at once. The one to three that remain are gathered in an integer,
    // the last one first.
    uint64_t last = 0;
    if (count & 1) last = halves[count - 1];
    if (count & 2) last = last << 32 | (uint64_t)halves[(count & 4) + 1] << 16 | halves[count & 4];
    return (vec)(count & 4 ? vcombine_u16(vld1_u16(halves), vcreate_u16(last))
                           : vcombine_u16(vcreate_u16(last), vdup_n_u16(0)));
}

INLINE void vec_store_first(void *to, vec x, int count) {
    store_first_bytes(to, (int8x16_t)x, 2 * count);
}

// Lanes are float16 already, so there is nothing to convert.
INLINE vec vec_load_halves(const void *from, int count) { return vec_load_first(from, count); }
INLINE void vec_store_halves(void *to, vec x, int count) { vec_store_first(to, x, count); }

#ifdef __clang__
// Clang's own intrinsics do not compile if the command line turns float16 off, as Zig's does.
INLINE vec vec_fma(vec sum, vec a, vec b) {
    __asm__("fmla %0.8h, %1.8h, %2.8h" : "+w"(sum) : "w"(a), "w"(b));
    return sum;
}

INLINE vec vec_sqrt(vec x) {
    __asm__("fsqrt %0.8h, %1.8h" : "=w"(x) : "w"(x));
    return x;
}

INLINE vec vec_max(vec a, vec b) {
    __asm__("fmax %0.8h, %1.8h, %2.8h" : "=w"(a) : "w"(a), "w"(b));
    return a;
}

INLINE vec vec_at_most(vec x, vec high) {
    __asm__("fmin %0.8h, %1.8h, %2.8h" : "=w"(x) : "w"(x), "w"(high));
    return x;
}
#else
INLINE vec vec_fma(vec sum, vec a, vec b) { return vfmaq_f16(sum, a, b); }
INLINE vec vec_sqrt(vec x) { return vsqrtq_f16(x); }
INLINE vec vec_max(vec a, vec b) { return vmaxq_f16(a, b); }
INLINE vec vec_at_most(vec x, vec high) { return vminq_f16(x, high); }
#endif

INLINE vec vec_distance(vec a, vec b) {
    __asm__("fabd %0.8h, %1.8h, %2.8h" : "=w"(a) : "w"(a), "w"(b));
    return a;
}
INLINE vec vec_at_least(vec x, vec low) { return vec_max(x, low); }

INLINE float vec_sum(vec x) {
    return vaddvq_f32(vcvt_f32_f16(vget_low_f16(x)) + vcvt_high_f32_f16(x));
}

// All but the last add are in float16.
INLINE floats4 vec_sum4(const vec x[4]) {
    vec sums[3];
    __asm__("faddp %0.8h, %1.8h, %2.8h" : "=w"(sums[0]) : "w"(x[0]), "w"(x[1]));
    __asm__("faddp %0.8h, %1.8h, %2.8h" : "=w"(sums[1]) : "w"(x[2]), "w"(x[3]));
    __asm__("faddp %0.8h, %1.8h, %2.8h" : "=w"(sums[2]) : "w"(sums[0]), "w"(sums[1]));
    return (floats4)vpaddq_f32(vcvt_f32_f16(vget_low_f16(sums[2])), vcvt_high_f32_f16(sums[2]));
}

// The 16 bytes of a quad are eight elements here.
typedef float16x8_t quad;

INLINE quad quad_load(const void *from) { return vld1q_f16(from); }
INLINE quad quad_load_one(const void *from) {
    quad first;
    __asm__("ldr %h0, %1" : "=x"(first) : "m"(*(const uint16_t *)from));
    return first;
}

// This FMLA can take its lane only from registers v0 to v15, which is the constraint "x". Given the
// intrinsic instead, GCC 12 spills sums.
#define ADD_PRODUCT(lane) \
    case lane: __asm__("fmla %0.8h, %1.8h, %2.h[" #lane "]" : "+w"(sum) : "w"(a), "x"(b)); break;

INLINE vec vec_fma_lane(vec sum, vec a, quad b, int lane) {
    // An unreachable default would say the same, but GCC 12 then lays out the GEMM's tiles worse.
    AG_ASSERT(lane >= 0 && lane < LANES);
    switch (lane) {
        ADD_PRODUCT(0)
        ADD_PRODUCT(1)
        ADD_PRODUCT(2)
        ADD_PRODUCT(3)
        ADD_PRODUCT(4)
        ADD_PRODUCT(5)
        ADD_PRODUCT(6)
        ADD_PRODUCT(7)
    }
    return sum;
}
