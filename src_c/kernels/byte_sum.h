// The residual sum of a quantized network, from bytes to bytes in registers.
#pragma once

#include "kernels/vectors.h"

// Any order of elements will do, so each lane's four bytes are masked out, and not widened.
INLINE void add_byte_vectors(char *out, const char *const in[2], int64_t offset, int bytes,
                             const ag_byte_sum *sum) {
    int32_t signs = sum->is_signed ? (int32_t)0x80808080 : 0;
    ivec words[2] = {0}, packed = {0};
    EACH (i, 2) __builtin_memcpy(&words[i], in[i] + offset, (size_t)bytes), words[i] ^= signs;
    EACH (turn, 4) {
        vec total = vec_splat(sum->offset);
        EACH (i, 2) {
            vec term = vec_of_integers(words[i] >> (24 - 8 * turn) & 255);
            total = vec_fma(total, term, vec_splat(sum->factors[i]));
        }
        // The highest byte goes in as a signed one, so that no product overflows.
        ivec zero = vec_bits(vec_splat(0x1.8p23f)) - sum->zero_point + (turn ? 0 : 128);
        packed = packed * 256 + (round_within(total, sum->low, sum->high) - zero);
    }
    packed ^= signs ^ INT32_MIN;
    __builtin_memcpy(out + offset, &packed, (size_t)bytes);
}

static void add_bytes(const ag_rows *rows) {
    const ag_byte_sum sum = *rows->bytes;  // which no store can alias
    const int64_t width = rows->width, whole = width & -(int64_t)VECTOR_BYTES;
    for (int64_t row = 0; row < rows->count; row++) {
        char *out = rows->data[0] + row * rows->strides[0];
        const char *const in[] = {rows->data[1] + row * rows->strides[1],
                                  rows->data[2] + row * rows->strides[2]};
        for (int64_t offset = 0; offset < whole; offset += VECTOR_BYTES) {
            add_byte_vectors(out, in, offset, VECTOR_BYTES, &sum);
        }
        if (whole < width) add_byte_vectors(out, in, whole, (int)(width - whole), &sum);
    }
}
