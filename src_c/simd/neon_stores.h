// Stores the start of a NEON vector, whatever its lanes are. NEON has no masked store.
#pragma once

#include <arm_neon.h>

#include "simd/compiler.h"

// `count` is at most 16. Each of its bits asks for one store.
INLINE void store_first_bytes(char *to, int8x16_t bytes, int count) {
    if (count == 16) {
        vst1q_s8((int8_t *)to, bytes);
        return;
    }
    uint64_t next = ((uint64x2_t)bytes)[0];
    if (count & 8) {
        __builtin_memcpy(to, &next, 8);
        to += 8;
        next = ((uint64x2_t)bytes)[1];
    }
    if (count & 4) {
        __builtin_memcpy(to, &next, 4);
        to += 4;
        next >>= 32;
    }
    if (count & 2) {
        __builtin_memcpy(to, &next, 2);
        to += 2;
        next >>= 16;
    }
    if (count & 1) *to = (char)next;
}
