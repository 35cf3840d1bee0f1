// The rest of the vocabulary of bytes, for instruction sets that broadcast from memory.
#pragma once

// As ivec_dot, with one lane of `x` for all lanes.
INLINE ivec ivec_dot_lane(ivec sum, ivec weights, quad x, int lane) {
    int32_t bytes;
    __builtin_memcpy(&bytes, (const char *)x + 4 * lane, sizeof bytes);
    return ivec_dot(sum, (ivec){0} + bytes, weights);
}

// Stores four vectors for ivec_dot: lane i of them all has byte i of each of the four rows.
INLINE void store_interleaved(char *to, const char *const rows[4]) {
    EACH (v, 4) {
        ivec bytes[4];
        EACH (row, 4) bytes[row] = ivec_load_bytes(rows[row] + v * LANES, LANES);
        ivec word =
            bytes[0] | bytes[1] << 8 | bytes[2] << 16 | ((bytes[3] ^ 128) - 128) * (1 << 24);
        vec_store(to + v * sizeof word, vec_of_bits(word));
    }
}
