// The rest of the vocabulary of bytes, for instruction sets that broadcast from memory.
#pragma once

// As ivec_dot, with one lane of `x` for all lanes.
INLINE ivec ivec_dot_lane(ivec sum, ivec weights, quad x, int lane) {
    int32_t bytes;
    __builtin_memcpy(&bytes, (const char *)x + 4 * lane, sizeof bytes);
    return ivec_dot(sum, (ivec){0} + bytes, weights);
}
