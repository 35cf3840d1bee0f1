// As requantize.h, with NEON's saturating narrows. For a short sum this is most of the work, and
// Arm's cores convert between integers and floats at a quarter of the rate at which they add.
#pragma once

#include "kernels/vectors.h"

enum { USES_SMALL_SUMS = true };

// Results are counted from 128 above the lower bound, so saturating to int8 applies that bound.
// The constants are in memory, as the compiler would otherwise hold them in registers during a sum.
typedef struct requantizer {
    vec rounder, less_even_centre;  // taking away an odd centre would change how ties round
    int32x4_t centre_bits;          // of the centre plus the rounder
    int16x8_t one;
    int8x16_t high, shift;  // from the centre: the upper bound, and what makes the result's byte
    bool small_sums, odd_centre;
    bool trims;  // `high` or `shift` has an effect
} requantizer;

INLINE requantizer requantizer_of(const ag_epilogue *epilogue) {
    if (!epilogue->multipliers) return (requantizer){.trims = false};
    int centre = vcvtns_s32_f32(epilogue->low) + 128;
    int8_t high = (int8_t)(vcvtns_s32_f32(epilogue->high) - centre),
           shift = (int8_t)(centre + epilogue->zero_point);
    return (requantizer){vec_splat(AG_ROUNDER),
                         vec_splat(AG_ROUNDER - (float)(centre & ~1)),
                         vdupq_n_s32(AG_ROUNDER_BITS + centre),
                         vdupq_n_s16(1),
                         vdupq_n_s8(high),
                         vdupq_n_s8(shift),
                         epilogue->small_sums,
                         centre & 1,
                         high != INT8_MAX || shift};
}

// The product is rounded before the add, so the compiler must not fuse the two.
INLINE int32x4_t scale_and_add(vec x, vec multiplier, vec addend) {
    x *= multiplier;
    __asm__("" : "+w"(x));
    return (int32x4_t)(x + addend);
}

// A small sum is already the bits of a float, and its result needs no saturating to fit 16 bits.
INLINE int16x8_t narrow_pair(const ivec sums[2], const vec multipliers[2], bool small,
                             const requantizer *how) {
    int32x4_t rounded[2];
    EACH (i, 2) {
        rounded[i] =
            small
                ? scale_and_add(vec_of_bits(sums[i]) - how->rounder, multipliers[i],
                                how->less_even_centre)
                : vqsubq_s32(scale_and_add(vec_of_integers(sums[i]), multipliers[i], how->rounder),
                             how->centre_bits);
    }
    return small ? vuzp1q_s16((int16x8_t)rounded[0], (int16x8_t)rounded[1])
                 : vqmovn_high_s32(vqmovn_s32(rounded[0]), rounded[1]);
}

// A row with an odd number of vectors repeats its last.
INLINE void narrow_tile(int16x8_t *pairs, const ivec *sums, tile_shape shape,
                        const vec *multipliers, bool small, const requantizer *how) {
    const int each = (shape.vectors + 1) / 2;
    EACH (r, shape.rows) {
        EACH (i, each) {
            int first = 2 * i, second = first + 1 < shape.vectors ? first + 1 : first;
            const ivec *row = sums + r * shape.vectors;
            pairs[r * each + i] =
                narrow_pair((ivec[]){row[first], row[second]},
                            (vec[]){multipliers[first], multipliers[second]}, small, how);
        }
    }
}

INLINE void requantize(const ivec *sums, tile_shape shape, const vec *multipliers,
                       const requantizer *given, char *out, const int64_t *offsets) {
    const int pair_count = shape.rows * ((shape.vectors + 1) / 2), count = (pair_count + 1) / 2;
    int16x8_t pairs[2 * AG_TILE_ROWS];
    int8x16_t bytes[AG_TILE_ROWS];
    if (given->small_sums) {
        narrow_tile(pairs, sums, shape, multipliers, true, given);
        if (given->odd_centre) {
            EACH (i, pair_count) pairs[i] -= given->one;
        }
    } else {
        narrow_tile(pairs, sums, shape, multipliers, false, given);
    }
    EACH (i, count) {
        bytes[i] =
            vqmovn_high_s16(vqmovn_s16(pairs[2 * i]), pairs[2 * i + (2 * i + 1 < pair_count)]);
    }
    if (given->trims) {
        EACH (i, count) {
            bytes[i] = vaddq_s8(vminq_s8(bytes[i], given->high), given->shift);
        }
    }
    const int length = 4 * (shape.vectors - 1) + shape.last_lanes;
    EACH (turn, shape.rows) {
        int r = row_in_turn(shape, turn);
        if (shape.vectors > 2) {
            store_first_bytes(out + offsets[r], bytes[r], length);
        } else if (__builtin_constant_p(length) && length == 8) {
            void *to = out + offsets[r];
            r % 2 ? vst1q_lane_s64(to, (int64x2_t)bytes[r / 2], 1)
                  : vst1_s8(to, vget_low_s8(bytes[r / 2]));
        } else {
            int8x16_t both = bytes[r / 2];
            store_first_bytes(out + offsets[r], r % 2 ? vextq_s8(both, both, 8) : both, length);
        }
    }
}
