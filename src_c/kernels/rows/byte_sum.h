// The residual sum of a quantized network, from bytes to bytes in registers: see ag_byte_sum.
//
// The plain way would widen each byte to 32 bits, convert it to float, and narrow the result again.
// This needs none of those instructions. A vector of bytes is taken as 32-bit lanes of four bytes
// each. Round i computes byte i of every lane, with shifts to take it out and to put the result
// back. That goes through the elements out of order, which does not matter to an elementwise sum.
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

// AG_BYTE_BIAS plus byte `index` of each lane. `bias` has the bits of that float.
INLINE vec biased_byte(packed_bytes bytes, int index, ivec bias) {
    packed_bytes moved =
        index < 2 ? bytes << (FRACTION_SHIFT - 8 * index) : bytes >> (8 * index - FRACTION_SHIFT);
    // Takes those eight bits from `moved`, and the others from `bias`.
    return vec_of_bits(bias ^ ((bias ^ (ivec)moved) & 255 << FRACTION_SHIFT));
}

// Adds `count` bytes, at most a vector of them.
INLINE void add_byte_vectors(char *out, const char *const in[2], int64_t offset, int count,
                             const ag_byte_sum *sum, ivec bias) {
    // Flipping the top bit of an int8 makes it a uint8 that is 128 larger, and back.
    uint32_t signs = sum->is_signed ? 0x80808080 : 0;
    packed_bytes inputs[2] = {0};
    packed_bytes results = {0};
    EACH (i, 2) {
        __builtin_memcpy(&inputs[i], in[i] + offset, (size_t)count);
        inputs[i] ^= signs;
    }
    EACH (index, 4) {
        vec total = vec_splat(sum->offset);
        EACH (i, 2) {
            total = vec_fma(total, biased_byte(inputs[i], index, bias), vec_splat(sum->factors[i]));
        }
        results += (packed_bytes)round_within(total, sum->low, sum->high) << 8 * index;
    }
    // Each of the four terms was AG_ROUNDER_BITS plus an integer that may be negative, so they have
    // spilled into each other's bytes. But the sum is linear: one add takes AG_ROUNDER_BITS from
    // all four and gives each its zero point. Every term is then 0 to 255, and has its own byte.
    packed_bytes rounder_bits = (packed_bytes)vec_bits(vec_splat(AG_ROUNDER));
    results = (results + ((uint32_t)sum->zero_point - rounder_bits) * 0x01010101) ^ signs;
    __builtin_memcpy(out + offset, &results, (size_t)count);
}

static void add_bytes(const ag_byte_sum *given, const ag_rows *rows) {
    const ag_byte_sum sum = *given;  // a copy, so that the stores cannot alias it
    AG_ASSERT(rows->data[1] && rows->data[2]);
    AG_ASSERT(sum.low + (float)sum.zero_point >= 0 && sum.high + (float)sum.zero_point <= 255);
    // If compilers know the bias, they simplify biased_byte to an AND and an OR. If they do not,
    // they use one bitwise select.
    static const float known = AG_BYTE_BIAS;
    const ivec bias = vec_bits(vec_splat(*(const float *)opaque(&known)));
    const int64_t width = rows->width;
    const int64_t whole = width & -(int64_t)VECTOR_BYTES;
    for (int64_t row = 0; row < rows->count; row++) {
        char *out = rows->data[0] + row * rows->strides[0];
        const char *const in[] = {rows->data[1] + row * rows->strides[1],
                                  rows->data[2] + row * rows->strides[2]};
        for (int64_t offset = 0; offset < whole; offset += VECTOR_BYTES) {
            add_byte_vectors(out, in, offset, VECTOR_BYTES, &sum, bias);
        }
        if (whole < width) add_byte_vectors(out, in, whole, (int)(width - whole), &sum, bias);
    }
}
