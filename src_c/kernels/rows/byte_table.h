// Looks bytes up in a table: see ag_vector_kernels.look_up.
//
// Needs: a float32 vocabulary.
#pragma once

#include "kernels/f32_vectors.h"
#include "kernels/math/masks.h"

#ifdef PROVIDES_NEON
// The table is four separate variables, as GCC keeps any struct or array of them in memory.
#define HOLD_TABLE(entries)                                  \
    const uint8x16x4_t first = vld1q_u8_x4(entries);         \
    const uint8x16x4_t second = vld1q_u8_x4((entries) + 64); \
    const uint8x16x4_t third = vld1q_u8_x4((entries) + 128); \
    const uint8x16x4_t fourth = vld1q_u8_x4((entries) + 192)
#define LOOK_UP(indices) look_up_quarters(first, second, third, fourth, (uint8x16_t)(indices))

// TBL reaches 64 entries, and gives 0 for an index beyond them. TBX would merge the four lookups by
// itself, but takes longer than TBL and an OR.
INLINE ivec look_up_quarters(uint8x16x4_t first, uint8x16x4_t second, uint8x16x4_t third,
                             uint8x16x4_t fourth, uint8x16_t at) {
    return (ivec)(vqtbl4q_u8(first, at) | vqtbl4q_u8(second, at ^ 64) |
                  vqtbl4q_u8(third, at ^ 128) | vqtbl4q_u8(fourth, at ^ 192));
}
#else
// A copy, which the stores cannot alias, and so can stay in registers.
#define HOLD_TABLE(entries)        \
    uint8_t table[AG_BYTE_VALUES]; \
    __builtin_memcpy(table, entries, sizeof table)
#define LOOK_UP(indices) ivec_look_up(table, indices)
#endif

static void look_up(const uint8_t entries[AG_BYTE_VALUES], const ag_rows *rows) {
    HOLD_TABLE(entries);
    const int64_t width = rows->width;
    const int64_t last = width - VECTOR_BYTES;
    for (int64_t row = 0; row < rows->count; row++) {
        char *out = rows->data[0] + row * rows->strides[0];
        const char *x = rows->data[1] + row * rows->strides[1];
        if (last < 0) {
            for (int64_t i = 0; i < width; i++) out[i] = (char)entries[(uint8_t)x[i]];
            continue;
        }
        // The last vector may overlap the one before, and `out` may be `x`, so it is read first.
        const ivec last_indices = ivec_load(x + last);
        for (int64_t at = 0; at < last; at += VECTOR_BYTES) {
            ivec_store(out + at, LOOK_UP(ivec_load(x + at)));
        }
        ivec_store(out + last, LOOK_UP(last_indices));
    }
}
