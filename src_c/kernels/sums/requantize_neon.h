// Requantizing on NEON, with the names and the results of sums/requantize_portable.h.
//
// For a short sum, requantizing is most of the work, so three things are done to make it cheaper:
//
// 1. Clamping comes last, when a vector holds 16 results rather than 4. Results are counted from
//    a `centre`, which is 128 above the lower bound. NEON's narrowing instructions saturate, that
//    is, they clamp to the narrower type. So narrowing to int8 applies the lower bound for free.
//    One minimum then applies the upper bound, and one add undoes the centre and adds the zero
//    point. Often neither has any effect, and both are skipped.
// 2. Rounding is an add of AG_ROUNDER. Arm's cores convert between floats and integers at a quarter
//    of the rate at which they add.
// 3. With ag_epilogue.small_sums, the conversion to float goes too. The bias includes
//    AG_ROUNDER_BITS, so the bits of a sum s are already those of the float AG_ROUNDER + s.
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
    vec rounder;  // AG_ROUNDER
    // AG_ROUNDER less the centre, so that one add both rounds and centres. Ties round to even, so
    // an odd centre would send them the wrong way. It is made even here, and 1 is taken away later.
    vec rounder_less_even_centre;
    int32x4_t centre_bits;  // the bits of the float AG_ROUNDER + centre
    int16x8_t one;
    int8x16_t high;    // the upper bound, counted from the centre
    int8x16_t offset;  // the centre plus the zero point, modulo 256
    bool small_sums;
    bool odd_centre;
    bool needs_high_or_offset;
} requantizer;

INLINE requantizer requantizer_of(const ag_epilogue *epilogue) {
    if (!epilogue->multipliers) return (requantizer){.needs_high_or_offset = false};
    int centre = vcvtns_s32_f32(epilogue->low) + 128;
    AG_ASSERT(epilogue->low <= epilogue->high);
    AG_ASSERT(vcvtns_s32_f32(epilogue->high) - centre <= INT8_MAX);
    int8_t high = (int8_t)(vcvtns_s32_f32(epilogue->high) - centre);
    int8_t offset = (int8_t)(centre + epilogue->zero_point);
    return (requantizer){
        .rounder = vec_splat(AG_ROUNDER),
        .rounder_less_even_centre = vec_splat(AG_ROUNDER - (float)(centre & ~1)),
        .centre_bits = vdupq_n_s32(AG_ROUNDER_BITS + centre),
        .one = vdupq_n_s16(1),
        .high = vdupq_n_s8(high),
        .offset = vdupq_n_s8(offset),
        .small_sums = epilogue->small_sums,
        .odd_centre = centre & 1,
        .needs_high_or_offset = high != INT8_MAX || offset,
    };
}

// The bits of x * multiplier + addend. The product must be rounded to float32 before the add, as it
// is on other instruction sets, and the empty asm keeps the compiler from fusing the two.
INLINE int32x4_t scale_and_add(vec x, vec multiplier, vec addend) {
    x *= multiplier;
    __asm__("" : "+w"(x));
    return (int32x4_t)(x + addend);
}

// Scales and rounds two vectors of sums, and returns them as int16, counted from the centre.
INLINE int16x8_t narrow_pair(const ivec sums[2], const vec multipliers[2], bool small,
                             const requantizer *how) {
    int32x4_t rounded[2];
    EACH (i, 2) {
        if (small) {
            rounded[i] = scale_and_add(vec_of_bits(sums[i]) - how->rounder, multipliers[i],
                                       how->rounder_less_even_centre);
        } else {
            // A product beyond 2^22 does not round to an integer in the low bits. But its bits are
            // still far out on the correct side, and a subtraction that saturates keeps them there.
            int32x4_t bits = scale_and_add(vec_of_integers(sums[i]), multipliers[i], how->rounder);
            rounded[i] = vqsubq_s32(bits, how->centre_bits);
        }
    }
    // Small results are known to fit int16, so it is enough to pick the low 16 bits of each lane.
    return small ? vuzp1q_s16((int16x8_t)rounded[0], (int16x8_t)rounded[1])
                 : vqmovn_high_s32(vqmovn_s32(rounded[0]), rounded[1]);
}

// Narrows each row in pairs of vectors. If a row has an odd number, its last pairs with itself.
INLINE void narrow_tile(int16x8_t *pairs, const ivec *sums, tile_shape shape,
                        const vec *multipliers, bool small, const requantizer *how) {
    const int pairs_in_row = (shape.vectors + 1) / 2;
    EACH (r, shape.rows) {
        EACH (i, pairs_in_row) {
            int first = 2 * i;
            int second = first + 1 < shape.vectors ? first + 1 : first;
            const ivec *row = sums + r * shape.vectors;
            pairs[r * pairs_in_row + i] =
                narrow_pair((ivec[]){row[first], row[second]},
                            (vec[]){multipliers[first], multipliers[second]}, small, how);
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

INLINE void requantize(const ivec *sums, tile_shape shape, const vec *multipliers,
                       const requantizer *how, char *out, const int64_t *offsets) {
    const int pair_count = shape.rows * ((shape.vectors + 1) / 2);
    const int byte_vectors = (pair_count + 1) / 2;
    AG_ASSERT(byte_vectors <= AG_TILE_ROWS);
    int16x8_t pairs[2 * AG_TILE_ROWS];
    int8x16_t bytes[AG_TILE_ROWS];
    if (how->small_sums) {
        narrow_tile(pairs, sums, shape, multipliers, true, how);
        if (how->odd_centre) {
            EACH (i, pair_count) pairs[i] -= how->one;
        }
    } else {
        narrow_tile(pairs, sums, shape, multipliers, false, how);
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
