// The vocabulary of simd/scalar_pixels.h, on ARMv8.0 NEON.
#pragma once

#include <stdbool.h>

#include "simd/neon.h"

#define PROVIDES_PIXELS

enum { PIXELS = 8, PIXEL_VECTORS = 2, WINDOW_LANES = 8, WINDOW_BYTES = 32 };
typedef int16x8_t svec;

INLINE svec svec_splat(int16_t x) { return vdupq_n_s16(x); }
INLINE svec svec_load(const int16_t *from) { return vld1q_s16(from); }
INLINE void svec_store(int16_t *to, svec x) { vst1q_s16(to, x); }

INLINE svec svec_min(svec a, svec b) { return vminq_s16(a, b); }
INLINE svec svec_max(svec a, svec b) { return vmaxq_s16(a, b); }
INLINE svec svec_add_saturated(svec a, svec b) { return vqaddq_s16(a, b); }
INLINE svec svec_scale(svec x, svec fraction) { return vqrdmulhq_s16(x, fraction); }
INLINE svec svec_mean(svec a, svec b) { return vrhaddq_s16(a, b); }
INLINE svec svec_over_64(svec x) { return vrshrq_n_s16(x, 6); }
INLINE svec svec_select(svec mask, svec if_set, svec if_clear) {
    return vbslq_s16((uint16x8_t)mask, if_set, if_clear);
}

// Loads the low half of a vector. Given the intrinsics, GCC spends a move on the high half.
INLINE uint8x16_t load_eight_bytes(const char *from) {
    typedef uint64_t eight_bytes __attribute__((aligned(1), may_alias));
    uint8x16_t bytes;
    __asm__("ldr %d0, %1" : "=w"(bytes) : "m"(*(const eight_bytes *)from));
    return bytes;
}

// Transposes 8 by 8 bytes: interleaves single bytes, then pairs of them, then fours.
INLINE void svec_gather(svec bytes[8], const char *from, const uint32_t *offsets, bool times_64) {
    uint16x8_t pairs[4];
    EACH (i, 4) {
        // One load gets two offsets, as loads are what this is short of.
        uint64_t two;
        __builtin_memcpy(&two, offsets + 2 * i, sizeof two);
        const char *pixels[] = {from + (uint32_t)two, from + (two >> 32)};
        pairs[i] = (uint16x8_t)vzip1q_u8(load_eight_bytes(pixels[0]), load_eight_bytes(pixels[1]));
    }
    const uint16x8x2_t first = vzipq_u16(pairs[0], pairs[1]);
    const uint16x8x2_t last = vzipq_u16(pairs[2], pairs[3]);
    EACH (half, 2) {
        const uint32x4x2_t eights =
            vzipq_u32((uint32x4_t)first.val[half], (uint32x4_t)last.val[half]);
        EACH (i, 2) {
            const uint8x16_t both = (uint8x16_t)eights.val[i];
            const uint8x8_t low = vget_low_u8(both);
            bytes[4 * half + 2 * i] = (svec)(times_64 ? vshll_n_u8(low, 6) : vmovl_u8(low));
            bytes[4 * half + 2 * i + 1] =
                (svec)(times_64 ? vshll_high_n_u8(both, 6) : vmovl_high_u8(both));
        }
    }
}

// TBL gives 0 for an index beyond its table, which clears the high byte of each lane.
INLINE void svec_pick(svec bytes[8], const char *from, const uint32_t *offsets, svec places) {
    const uint8_t *start = (const uint8_t *)from + offsets[0];
    const uint8x16x2_t window = {{vld1q_u8(start), vld1q_u8(start + 16)}};
    EACH (k, 8) {
        const svec indices = places + svec_splat((int16_t)(0x4000 + k));
        bytes[k] = (svec)vqtbl2q_u8(window, (uint8x16_t)indices);
    }
}

INLINE void svec_add_pairs(svec sums[4], const char *from, int pixel_bytes) {
    const uint8_t *bytes = (const uint8_t *)from;
    if (pixel_bytes == 1) {
        sums[0] = (svec)vpaddlq_u8(vld1q_u8(bytes));
    } else if (pixel_bytes == 2) {
        const uint8x16x2_t planes = vld2q_u8(bytes);
        EACH (k, 2) sums[k] = (svec)vpaddlq_u8(planes.val[k]);
    } else if (pixel_bytes == 3) {
        const uint8x16x3_t planes = vld3q_u8(bytes);
        EACH (k, 3) sums[k] = (svec)vpaddlq_u8(planes.val[k]);
    } else {
        const uint8x16x4_t planes = vld4q_u8(bytes);
        EACH (k, 4) sums[k] = (svec)vpaddlq_u8(planes.val[k]);
    }
}

// Under the high half of the float 2^23, an integer n makes the float 2^23 + n. That is quicker
// than widening and converting, as each of those has only one pipe on most cores.
INLINE void svec_to_floats(vec floats[PIXEL_VECTORS], svec x) {
    const int16x8x2_t biased = vzipq_s16(x, vdupq_n_s16(0x4B00));
    EACH (v, 2) floats[v] = (vec)biased.val[v] - 0x1p23f;
}

INLINE svec svec_of_floats(const vec floats[PIXEL_VECTORS]) {
    return vuzp1q_s16((svec)vcvtnq_s32_f32(floats[0]), (svec)vcvtnq_s32_f32(floats[1]));
}

INLINE void vec_store_triples(float *to, vec a, vec b, vec c) {
    vst3q_f32(to, ((float32x4x3_t){{a, b, c}}));
}
