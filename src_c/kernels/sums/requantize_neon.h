// Requantizing on NEON, with the names and the results of sums/requantize_portable.h.
//
// For a short sum, requantizing is most of the work, so four things are done to make it cheaper:
//
// 1. Clamping comes last, when a vector holds 16 results rather than 4. Results are counted from
//    a `centre`, which is 128 above the lower bound. NEON's narrowing instructions saturate, that
//    is, they clamp to the narrower type. So narrowing to int8 applies the lower bound for free.
//    One minimum then applies the upper bound, and one add undoes the centre and adds the zero
//    point. Often neither has any effect, and both are skipped.
// 2. Rounding is an add of AG_ROUNDER. Arm's cores convert between floats and integers at a quarter
//    of the rate at which they add.
// 3. With AG_SMALL_SUMS, the conversion to float goes too. The bias includes AG_ROUNDER_BITS, so
//    the bits of a sum s are already those of the float AG_ROUNDER + s. A subtraction makes that
//    2^23 + s. A fused multiply-add by m, with an offset of -2^23 m, then rounds just as s m does.
// 4. AG_RECTIFIED_SUMS start from the bits of 2^23, and need no subtraction. A negative sum then
//    comes out too near to zero, but the lower bound hides that.
//
// Needs: simd/neon.h.
#pragma once

#ifndef PROVIDES_NEON
#error "include simd/neon.h first, or a vocabulary that is built on it"
#endif

#include "kernels/sums/tile.h"

#define PROVIDES_REQUANTIZE

enum { USES_SMALL_SUMS = true };

// The constants are whole vectors in memory, and are loaded after a tile has been summed. If they
// were made in the kernel, the compiler would hold them in registers that the sums need.
typedef struct requantizer {
    vec rounder;     // AG_ROUNDER
    vec half_range;  // AG_ROUNDER - AG_UNIT_STEPS
    // AG_ROUNDER less the centre, so that one add both rounds and centres. Ties round to even, so
    // an odd centre would send them the wrong way. It is made even here, and 1 is taken away later.
    vec rounder_less_even_centre;
    int32x4_t centre_bits;  // the bits of the float AG_ROUNDER + centre
    int16x8_t one;
    int8x16_t high;        // the upper bound, counted from the centre
    int8x16_t offset;      // the centre plus the zero point, modulo 256
    const float *offsets;  // NULL for plain sums
    bool starts_from_rounder;
    bool odd_centre;
    bool needs_high_or_offset;
} requantizer;

INLINE requantizer requantizer_of(const ag_epilogue *epilogue) {
    if (!epilogue->multipliers) return (requantizer){.needs_high_or_offset = false};
    int centre = vcvtns_s32_f32(epilogue->low) + 128;
    AG_ASSERT(epilogue->low <= epilogue->high);
    AG_ASSERT((epilogue->sum_form == AG_PLAIN_SUMS) == !epilogue->offsets);
    AG_ASSERT(epilogue->sum_form != AG_RECTIFIED_SUMS || epilogue->low >= 0);
    AG_ASSERT(vcvtns_s32_f32(epilogue->high) - centre <= INT8_MAX);
    int8_t high = (int8_t)(vcvtns_s32_f32(epilogue->high) - centre);
    int8_t offset = (int8_t)(centre + epilogue->zero_point);
    return (requantizer){
        .rounder = vec_splat(AG_ROUNDER),
        .half_range = vec_splat(AG_ROUNDER - AG_UNIT_STEPS),
        .rounder_less_even_centre = vec_splat(AG_ROUNDER - (float)(centre & ~1)),
        .centre_bits = vdupq_n_s32(AG_ROUNDER_BITS + centre),
        .one = vdupq_n_s16(1),
        .high = vdupq_n_s8(high),
        .offset = vdupq_n_s8(offset),
        .offsets = epilogue->offsets,
        .starts_from_rounder = epilogue->sum_form == AG_SMALL_SUMS,
        .odd_centre = centre & 1,
        .needs_high_or_offset = high != INT8_MAX || offset,
    };
}

// Scales and rounds a row of small sums. The low 16 bits of each result count from the even centre.
INLINE void round_small_sums(int32x4_t *rounded, const ivec *sums, int vectors,
                             const vec *multipliers, const float *offsets, vec rounder) {
    EACH (v, vectors) {
        vec scaled = vec_fma(vec_load(offsets + v * LANES), vec_of_bits(sums[v]), multipliers[v]);
        rounded[v] = (int32x4_t)(scaled + rounder);
    }
}

// The same for any sums. Each result counts from the centre.
INLINE void round_plain_sums(int32x4_t *rounded, const ivec *sums, int vectors,
                             const vec *multipliers, const requantizer *how) {
    EACH (v, vectors) {
        vec scaled = vec_of_integers(sums[v]) * multipliers[v];
        // The product must be rounded to float32 before the add, as it is on other instruction
        // sets. This keeps the compiler from fusing the two.
        __asm__("" : "+w"(scaled));
        // A product beyond 2^22 does not round to an integer in the low bits. But its bits are
        // still far out on the correct side, and a subtraction that saturates keeps them there.
        rounded[v] = vqsubq_s32((int32x4_t)(scaled + how->rounder), how->centre_bits);
    }
}

// The low 16 bits of each lane. A Cortex-A72 takes longer over one UZP1 than over two XTN, but the
// cores with dot products do not.
INLINE int16x8_t low_halves(int32x4_t first, int32x4_t second) {
#ifdef PROVIDES_BYTE_DOT
    return vuzp1q_s16((int16x8_t)first, (int16x8_t)second);
#else
    int16x8_t halves;  // GCC turns the intrinsics into a UZP1
    __asm__("xtn %0.4h, %1.4s" : "=w"(halves) : "w"(first));
    __asm__("xtn2 %0.8h, %1.4s" : "+w"(halves) : "w"(second));
    return halves;
#endif
}

// Scales and rounds a tile, and narrows each row to int16 in pairs of vectors. If a row has an odd
// number, its last pairs with itself.
INLINE void narrow_tile(int16x8_t *pairs, const ivec *sums, tile_shape shape,
                        const float *all_multipliers, int64_t channel, bool small,
                        const requantizer *how) {
    const int pairs_in_row = (shape.vectors + 1) / 2;
    const float *offsets = small ? how->offsets + channel : NULL;
    const vec rounder = how->rounder_less_even_centre;
    vec multipliers[MAX_TILE_VECTORS];
    EACH (v, shape.vectors) multipliers[v] = vec_load(all_multipliers + channel + v * LANES);
    EACH (r, shape.rows) {
        const ivec *row = sums + r * shape.vectors;
        int32x4_t rounded[MAX_TILE_VECTORS];
        if (small) {
            // Each row loads its own offsets, as copying registers would take the vector pipes.
            offsets = (const float *)opaque(offsets);
            round_small_sums(rounded, row, shape.vectors, multipliers, offsets, rounder);
        } else {
            round_plain_sums(rounded, row, shape.vectors, multipliers, how);
        }
        EACH (i, pairs_in_row) {
            int32x4_t first = rounded[2 * i];
            int32x4_t second = rounded[2 * i + 1 < shape.vectors ? 2 * i + 1 : 2 * i];
            // Small results are known to fit int16, so it is enough to pick their low 16 bits.
            pairs[r * pairs_in_row + i] =
                small ? low_halves(first, second) : vqmovn_high_s32(vqmovn_s32(first), second);
        }
    }
}

// A vector of `bytes` holds one row of three or four vectors of sums, or else two shorter rows,
// the second from byte 8 on.
INLINE void store_byte_tile(const int8x16_t *bytes, tile_shape shape, char *out,
                            const int64_t *offsets) {
    const int length = LANES * (shape.vectors - 1) + shape.last_lanes;
    EACH (turn, shape.rows) {
        int r = row_in_turn(shape, turn);
        if (shape.vectors > 2) {
            store_first_bytes(out + offsets[r], bytes[r], length);
        } else if (__builtin_constant_p(length) && length == 8) {
            void *to = out + offsets[r];
            if (r % 2) {
                vst1q_lane_s64(to, (int64x2_t)bytes[r / 2], 1);
            } else {
                vst1_s8(to, vget_low_s8(bytes[r / 2]));
            }
        } else {
            int8x16_t both = bytes[r / 2];
            store_first_bytes(out + offsets[r], r % 2 ? vextq_s8(both, both, 8) : both, length);
        }
    }
}

INLINE void requantize(ivec *sums, tile_shape shape, const float *multipliers, int64_t channel,
                       const requantizer *how, char *out, const int64_t *offsets) {
    const int pair_count = shape.rows * ((shape.vectors + 1) / 2);
    const int byte_vectors = (pair_count + 1) / 2;
    AG_ASSERT(byte_vectors <= AG_TILE_ROWS);
    int16x8_t pairs[2 * AG_TILE_ROWS];
    int8x16_t bytes[AG_TILE_ROWS];
    if (__builtin_expect(how->offsets != NULL, 1)) {
        if (how->starts_from_rounder) {
            EACH (i, shape.rows * shape.vectors) {
                // Written in C, the change of type makes GCC spill the whole tile.
                __asm__("fsub %0.4s, %0.4s, %1.4s" : "+w"(sums[i]) : "w"(how->half_range));
            }
        }
        narrow_tile(pairs, sums, shape, multipliers, channel, true, how);
        if (how->odd_centre) {
            EACH (i, pair_count) pairs[i] -= how->one;
        }
    } else {
        narrow_tile(pairs, sums, shape, multipliers, channel, false, how);
    }
    EACH (i, byte_vectors) {
        int second = 2 * i + 1 < pair_count ? 2 * i + 1 : 2 * i;
        bytes[i] = vqmovn_high_s16(vqmovn_s16(pairs[2 * i]), pairs[second]);
    }
    if (how->needs_high_or_offset) {
        EACH (i, byte_vectors) bytes[i] = vaddq_s8(vminq_s8(bytes[i], how->high), how->offset);
    }
    store_byte_tile(bytes, shape, out, offsets);
}
