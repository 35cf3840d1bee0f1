// ivec_dot_lane, for instruction sets whose quads stay in memory (see simd/quad_in_memory.h).
#pragma once

#ifndef PROVIDES_BYTE_DOT
#error "only a vocabulary of bytes includes this header, after it has defined ivec_dot"
#endif

#define PROVIDES_DOT_BY_LANE

// As ivec_dot, but every lane of `weights` meets the same four bytes: element `lane` of `x`.
INLINE ivec ivec_dot_lane(ivec sum, ivec weights, quad x, int lane) {
    int32_t bytes;
    __builtin_memcpy(&bytes, (const char *)x + 4 * lane, sizeof bytes);
    return ivec_dot(sum, (ivec){0} + bytes, weights);
}
