// Part of a NEON vector, whatever its lanes are.
#pragma once

#include <arm_neon.h>

#include "simd/compiler.h"

INLINE void store_first_bytes(char *to, int8x16_t bytes, int count) {
    if (count == 16) {
        vst1q_s8((int8_t *)to, bytes);
        return;
    }
    uint64_t part = ((uint64x2_t)bytes)[0];
    if (count & 8) __builtin_memcpy(to, &part, 8), to += 8, part = ((uint64x2_t)bytes)[1];
    if (count & 4) __builtin_memcpy(to, &part, 4), to += 4, part >>= 32;
    if (count & 2) __builtin_memcpy(to, &part, 2), to += 2, part >>= 16;
    if (count & 1) *to = (char)part;
}
