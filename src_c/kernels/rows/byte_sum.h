// The residual sum of a quantized network, from bytes to bytes in registers: see ag_byte_sum.
//
// The plain way would widen each byte to 32 bits, convert it to float, and convert the result back.
// Both versions here write the bytes into the bits of a float instead, and round with an add. They
// do the same arithmetic.
//
// Needs: a float32 vocabulary.
#pragma once

#include "kernels/f32_vectors.h"
#include "kernels/math/rounding.h"

typedef uint32_t packed_bytes __attribute__((vector_size(VECTOR_BYTES)));

// In the float 256, bits 15 to 22, the top of the fraction, are worth 1 to 128. So writing a byte
// there makes the float 256 + byte, with no conversion.
enum { FRACTION_SHIFT = 15 };
_Static_assert(AG_BYTE_BIAS == 1 << (23 - FRACTION_SHIFT), "the byte's lowest bit is worth 1");

#ifdef PROVIDES_NEON
// An add that widens puts the float's upper bits above each byte, and a shift that widens moves
// them all into place. The results are narrowed and clamped as in sums/requantize_neon.h.
typedef struct byte_adder {
    vec offset, factors[2];
    int16x8_t centre;
    int8x16_t high, result_offset;
} byte_adder;

INLINE byte_adder byte_adder_of(const ag_byte_sum *sum) {
    const int centre = vcvtns_s32_f32(sum->low) + 128;
    return (byte_adder){
        .offset = vec_splat(sum->offset),
        .factors = {vec_splat(sum->factors[0]), vec_splat(sum->factors[1])},
        .centre = vdupq_n_s16((int16_t)centre),
        .high = vdupq_n_s8((int8_t)(vcvtns_s32_f32(sum->high) - centre)),
        .result_offset = vdupq_n_s8((int8_t)(centre + sum->zero_point - 128 * sum->is_signed)),
    };
}

// AG_BYTE_BIAS plus each byte, counted from the lowest of its type.
INLINE void widen_biased(vec floats[4], uint8x16_t bytes, bool is_signed) {
    enum { UPPER_BITS = 0x43800000 >> FRACTION_SHIFT };  // of the float 256
    const uint16x8_t upper = vdupq_n_u16(UPPER_BITS + 128 * is_signed);
    uint16x8_t halves[2];
    if (is_signed) {
        halves[0] = (uint16x8_t)vaddw_s8((int16x8_t)upper, vget_low_s8((int8x16_t)bytes));
        halves[1] = (uint16x8_t)vaddw_high_s8((int16x8_t)upper, (int8x16_t)bytes);
    } else {
        halves[0] = vaddw_u8(upper, vget_low_u8(bytes));
        halves[1] = vaddw_high_u8(upper, bytes);
    }
    EACH (i, 2) {
        floats[2 * i] = (vec)vshll_n_u16(vget_low_u16(halves[i]), FRACTION_SHIFT);
        floats[2 * i + 1] = (vec)vshll_high_n_u16(halves[i], FRACTION_SHIFT);
    }
}

INLINE packed_bytes add_byte_vectors(const packed_bytes inputs[2], const byte_adder *how,
                                     bool is_signed) {
    vec addends[2][4];
    int16x8_t rounded[4];
    EACH (i, 2) widen_biased(addends[i], (uint8x16_t)inputs[i], is_signed);
    EACH (v, 4) {
        // Loaded each time, as copying a register would take the vector pipes.
        vec total = vec_load(opaque(&how->offset));
        EACH (i, 2) total = vec_fma(total, addends[i][v], how->factors[i]);
        rounded[v] = (int16x8_t)(total + AG_ROUNDER);
    }
    const int16x8_t first = vqsubq_s16(vuzp1q_s16(rounded[0], rounded[1]), how->centre);
    const int16x8_t last = vqsubq_s16(vuzp1q_s16(rounded[2], rounded[3]), how->centre);
    const int8x16_t bytes = vqmovn_high_s16(vqmovn_s16(first), last);
    return (packed_bytes)vaddq_s8(vminq_s8(bytes, how->high), how->result_offset);
}
#else
// A vector of bytes is taken as 32-bit lanes of four bytes each. Round i computes byte i of every
// lane, with shifts to take it out and to put the result back. That goes through the elements out
// of order, which does not matter to an elementwise sum.
typedef struct byte_adder {
    ag_byte_sum sum;
    ivec bias;  // the bits of the float AG_BYTE_BIAS
} byte_adder;

INLINE byte_adder byte_adder_of(const ag_byte_sum *sum) {
    // If compilers know the bias, they simplify biased_byte to an AND and an OR. If they do not,
    // they use one bitwise select.
    static const float known = AG_BYTE_BIAS;
    return (byte_adder){*sum, vec_bits(vec_splat(*(const float *)opaque(&known)))};
}

// AG_BYTE_BIAS plus byte `index` of each lane. `bias` has the bits of that float.
INLINE vec biased_byte(packed_bytes bytes, int index, ivec bias) {
    packed_bytes moved =
        index < 2 ? bytes << (FRACTION_SHIFT - 8 * index) : bytes >> (8 * index - FRACTION_SHIFT);
    // Takes those eight bits from `moved`, and the others from `bias`.
    return vec_of_bits(bias ^ ((bias ^ (ivec)moved) & 255 << FRACTION_SHIFT));
}

INLINE packed_bytes add_byte_vectors(const packed_bytes inputs[2], const byte_adder *how,
                                     bool is_signed) {
    const ag_byte_sum *sum = &how->sum;
    // Flipping the top bit of an int8 makes it a uint8 that is 128 larger, and back.
    const uint32_t signs = is_signed ? 0x80808080 : 0;
    packed_bytes results = {0};
    EACH (index, 4) {
        vec total = vec_splat(sum->offset);
        EACH (i, 2) {
            total = vec_fma(total, biased_byte(inputs[i] ^ signs, index, how->bias),
                            vec_splat(sum->factors[i]));
        }
        results += (packed_bytes)round_within(total, sum->low, sum->high) << 8 * index;
    }
    // Each of the four terms was AG_ROUNDER_BITS plus an integer that may be negative, so they have
    // spilled into each other's bytes. But the sum is linear: one add takes AG_ROUNDER_BITS from
    // all four and gives each its zero point. Every term is then 0 to 255, and has its own byte.
    packed_bytes rounder_bits = (packed_bytes)vec_bits(vec_splat(AG_ROUNDER));
    return (results + ((uint32_t)sum->zero_point - rounder_bits) * 0x01010101) ^ signs;
}
#endif

// Adds `count` bytes, at most a vector of them.
INLINE void add_some_bytes(char *out, const char *const in[2], int64_t offset, int count,
                           const byte_adder *how, bool is_signed) {
    packed_bytes inputs[2] = {0};
    EACH (i, 2) __builtin_memcpy(&inputs[i], in[i] + offset, (size_t)count);
    const packed_bytes results = add_byte_vectors(inputs, how, is_signed);
    __builtin_memcpy(out + offset, &results, (size_t)count);
}

INLINE void add_byte_rows(const ag_byte_sum *sum, const ag_rows *rows, bool is_signed) {
    const byte_adder how = byte_adder_of(sum);
    const int64_t width = rows->width;
    const int64_t whole = width & -(int64_t)VECTOR_BYTES;
    for (int64_t row = 0; row < rows->count; row++) {
        char *out = rows->data[0] + row * rows->strides[0];
        const char *const in[] = {rows->data[1] + row * rows->strides[1],
                                  rows->data[2] + row * rows->strides[2]};
        for (int64_t offset = 0; offset < whole; offset += VECTOR_BYTES) {
            add_some_bytes(out, in, offset, VECTOR_BYTES, &how, is_signed);
        }
        if (whole < width) add_some_bytes(out, in, whole, (int)(width - whole), &how, is_signed);
    }
}

static void add_bytes(const ag_byte_sum *sum, const ag_rows *rows) {
    AG_ASSERT(rows->data[1] && rows->data[2]);
    AG_ASSERT(sum->low + (float)sum->zero_point >= 0 && sum->high + (float)sum->zero_point <= 255);
    AG_ASSERT(sum->factors[0] <= AG_MAX_BYTE_FACTOR && sum->factors[1] <= AG_MAX_BYTE_FACTOR);
    if (sum->is_signed) {
        add_byte_rows(sum, rows, true);
    } else {
        add_byte_rows(sum, rows, false);
    }
}
