// The vector vocabulary of simd/scalar.h, on ARMv8.0 NEON.
#pragma once

#include <arm_neon.h>

#include "simd/compiler.h"
#include "simd/neon_stores.h"

#define PROVIDES_VECTORS
#define PROVIDES_F32_VECTORS
#define PROVIDES_NEON  // `vec` is float32x4_t, so kernels may use NEON's intrinsics on it

enum { LANES = 4, REGISTERS = 32 };
typedef float32x4_t vec;

#include "simd/integer_lanes.h"
#include "simd/neon_pairs.h"

INLINE vec vec_splat(float x) { return vdupq_n_f32(x); }
INLINE vec vec_load(const void *from) { return vld1q_f32(from); }
INLINE void vec_store(void *to, vec x) { vst1q_f32(to, x); }

// The volatile asm gives each sum a zero of its own. Otherwise GCC copies one zero into every sum,
// and then keeps moving the sums between registers inside their loop.
INLINE vec vec_zero(void) {
    vec zero;
    __asm__ volatile("movi %0.2d, #0" : "=w"(zero));
    return zero;
}

INLINE vec vec_load_first(const void *from, int count) {
    const float *floats = from;
    if (count == 4) return vld1q_f32(floats);
    if (count == 1) return vld1q_lane_f32(floats, vdupq_n_f32(0), 0);
    vec pair = vcombine_f32(vld1_f32(floats), vdup_n_f32(0));
    return count == 2 ? pair : vld1q_lane_f32(floats + 2, pair, 2);
}

INLINE void vec_store_first(void *to, vec x, int count) {
    float *floats = to;
    if (count == 4) {
        vst1q_f32(floats, x);
    } else if (count == 1) {
        vst1q_lane_f32(floats, x, 0);
    } else {
        vst1_f32(floats, vget_low_f32(x));
        if (count == 3) vst1q_lane_f32(floats + 2, x, 2);
    }
}

INLINE vec vec_fma(vec sum, vec a, vec b) { return vfmaq_f32(sum, a, b); }
INLINE vec vec_sqrt(vec x) { return vsqrtq_f32(x); }
INLINE vec vec_distance(vec a, vec b) { return vabdq_f32(a, b); }
INLINE vec vec_max(vec a, vec b) { return vmaxq_f32(a, b); }
INLINE vec vec_at_least(vec x, vec low) { return vmaxq_f32(x, low); }
INLINE vec vec_at_most(vec x, vec high) { return vminq_f32(x, high); }

// TBL picks bytes, so each lane's number n becomes the four numbers 4n to 4n + 3.
INLINE vec vec_permute(vec x, ivec sources) {
    const uint8x16_t bytes = (uint8x16_t)(sources * 0x04040404 + 0x03020100);
    return vreinterpretq_f32_u8(vqtbl1q_u8(vreinterpretq_u8_f32(x), bytes));
}

// Division is not pipelined, so it is quicker to take the 8-bit estimate to full precision with two
// steps of Newton's method.
INLINE vec vec_reciprocal(vec x) {
    vec estimate = vrecpeq_f32(x);
    estimate *= vrecpsq_f32(x, estimate);
    return estimate * vrecpsq_f32(x, estimate);
}

// If the estimate is 1 - e of the reciprocal, times 1 + e + e^2 it is 1 - e^3 of it. The load of 1
// is volatile, as FMLS overwrites it and copying a register would take a slot in the vector pipes.
INLINE vec vec_quotient(vec x, vec divisor) {
    static const volatile vec one = {1, 1, 1, 1};
    const vec estimate = vrecpeq_f32(divisor);
    const vec error = vfmsq_f32(one, divisor, estimate);
    // `x` comes last, as an infinite one times the error would be NaN.
    return x * vfmaq_f32(estimate, estimate, vfmaq_f32(error, error, error));
}

INLINE float vec_sum(vec x) { return vaddvq_f32(x); }
INLINE floats4 vec_sum4(const vec x[4]) {
    return (floats4)vpaddq_f32(vpaddq_f32(x[0], x[1]), vpaddq_f32(x[2], x[3]));
}

INLINE void vec_transpose(vec rows[LANES]) {
    float32x4x2_t even = vzipq_f32(rows[0], rows[2]);
    float32x4x2_t odd = vzipq_f32(rows[1], rows[3]);
    EACH (i, 2) {
        rows[2 * i] = vzip1q_f32(even.val[i], odd.val[i]);
        rows[2 * i + 1] = vzip2q_f32(even.val[i], odd.val[i]);
    }
}

INLINE vec vec_load_halves(const void *from, int count) {
    uint16x4_t halves = {0};
    move_first(&halves, from, 2 * count, 8);
    return vcvt_f32_f16(vreinterpret_f16_u16(halves));
}

INLINE void vec_store_halves(void *to, vec x, int count) {
    float16x4_t halves = vcvt_f16_f32(x);
    move_first(to, &halves, 2 * count, 8);
}

INLINE ivec ivec_load_bytes(const void *from, int count) {
    uint32_t bytes = 0;
    move_first(&bytes, from, count, 4);
    return (ivec)vmovl_u16(vget_low_u16(vmovl_u8(vcreate_u8(bytes))));
}

INLINE void ivec_store_bytes(void *to, const ivec *x, int vectors, int count, int offset) {
    // UZP1 keeps the even lanes, which are the low ends of lanes twice as wide. Vectors that are
    // not given are stood in for by others, whose bytes are not stored.
    int16x8_t low = vuzp1q_s16((int16x8_t)x[0], (int16x8_t)x[vectors > 1]);
    int16x8_t high = low;
    if (vectors > 2) high = vuzp1q_s16((int16x8_t)x[2], (int16x8_t)x[vectors - 1]);
    uint8x16_t bytes = vuzp1q_u8((uint8x16_t)low, (uint8x16_t)high) + (uint8_t)offset;
    store_first_bytes(to, (int8x16_t)bytes, 4 * (vectors - 1) + count);
}

INLINE vec vec_floor(vec x) { return vrndmq_f32(x); }
INLINE vec vec_round(vec x) { return vrndnq_f32(x); }
INLINE float vec_largest(vec x) { return vmaxvq_f32(x); }
INLINE bool ivec_any(ivec mask) { return vmaxvq_u32((uint32x4_t)mask) != 0; }

INLINE vec vec_gather(const float *from, ivec indices) {
    return (vec){from[indices[0]], from[indices[1]], from[indices[2]], from[indices[3]]};
}

// TBL picks bytes, so index i becomes the four bytes from 4i on.
INLINE vec vec_pick(vec first, vec second, ivec indices) {
    const uint8x16x2_t both = {{(uint8x16_t)first, (uint8x16_t)second}};
    return (vec)vqtbl2q_u8(both, (uint8x16_t)((unsigned_ivec)indices * 0x04040404 + 0x03020100));
}

// NEON can multiply a vector by one lane of another, so one load of A serves four steps of a sum.
typedef float32x4_t quad;

// Given the intrinsic, GCC loads lanes that are to be duplicated through the general registers.
INLINE quad quad_load(const void *from) {
    quad all;
    __asm__("ldr %q0, %1" : "=w"(all) : "m"(*(const floats4 *)from));
    return all;
}

// A plain scalar load uses only the load pipe. The intrinsics that load one lane also duplicate or
// insert it, which takes a slot in the vector pipes from the multiplies.
INLINE quad quad_load_one(const void *from) {
    quad first;
    __asm__("ldr %s0, %1" : "=w"(first) : "m"(*(const float *)from));
    return first;
}

// The intrinsic needs a literal lane. The switch folds away, as `lane` is a constant.
INLINE vec vec_fma_lane(vec sum, vec a, quad b, int lane) {
    switch (lane) {
    case 0: return vfmaq_laneq_f32(sum, a, b, 0);
    case 1: return vfmaq_laneq_f32(sum, a, b, 1);
    case 2: return vfmaq_laneq_f32(sum, a, b, 2);
    case 3: return vfmaq_laneq_f32(sum, a, b, 3);
    default: AG_UNREACHABLE();
    }
}
