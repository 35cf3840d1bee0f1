// The residual sum of a quantized network, from bytes to bytes in registers.
#pragma once

#include "kernels/rounding.h"

typedef uint32_t byte_quads __attribute__((vector_size(VECTOR_BYTES)));

// 256 plus one byte of each lane, which only has to be moved to the top of that float's fraction.
// Any order of elements will do, so this spares widening and converting them.
INLINE vec biased_byte(byte_quads quads, int index, ivec bias) {
    byte_quads moved = index < 2 ? quads << (15 - 8 * index) : quads >> (8 * index - 15);
    return vec_of_bits(bias ^ ((bias ^ (ivec)moved) & 255 << 15));
}

INLINE void add_byte_vectors(char *out, const char *const in[2], int64_t offset, int bytes,
                             const ag_byte_sum *sum, ivec bias) {
    uint32_t signs = sum->is_signed ? 0x80808080 : 0;
    byte_quads quads[2] = {0}, packed = {0};
    EACH (i, 2) __builtin_memcpy(&quads[i], in[i] + offset, (size_t)bytes), quads[i] ^= signs;
    EACH (index, 4) {
        vec total = vec_splat(sum->offset);
        EACH (i, 2) {
            total = vec_fma(total, biased_byte(quads[i], index, bias), vec_splat(sum->factors[i]));
        }
        packed += (byte_quads)round_within(total, sum->low, sum->high) << 8 * index;
    }
    // With the zero point every byte is in range, so what they borrowed from each other cancels.
    byte_quads nought = (byte_quads)vec_bits(vec_splat(AG_ROUNDER));
    packed = (packed + ((uint32_t)sum->zero_point - nought) * 0x01010101) ^ signs;
    __builtin_memcpy(out + offset, &packed, (size_t)bytes);
}

static void add_bytes(const ag_rows *rows) {
    const ag_byte_sum sum = *rows->bytes;  // which no store can alias
    // Not knowing the bias, compilers merge it with a byte in one bitwise select.
    static const float known = AG_BYTE_BIAS;
    const ivec bias = vec_bits(vec_splat(*(const float *)opaque(&known)));
    const int64_t width = rows->width, whole = width & -(int64_t)VECTOR_BYTES;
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
