// The part of the vocabulary that the compilers' vector extensions give every instruction set.
#pragma once

typedef int32_t ivec __attribute__((vector_size(sizeof(vec))));
typedef uint32_t unsigned_ivec __attribute__((vector_size(sizeof(vec))));

INLINE ivec vec_bits(vec x) { return (ivec)x; }
INLINE vec vec_of_bits(ivec x) { return (vec)x; }
INLINE vec vec_bits_to_exponent(vec x) { return (vec)((unsigned_ivec)x << 23); }
INLINE vec vec_of_integers(ivec x) { return __builtin_convertvector(x, vec); }

// Moves all `size` bytes of a register, or if `bytes` is less, those few.
INLINE void move_first(void *to, const void *from, int bytes, int size) {
    if (__builtin_expect(bytes == size, 1)) {
        __builtin_memcpy(to, from, (size_t)size);
        return;
    }
    for (int i = 0; i < bytes; i++) ((char *)to)[i] = *opaque((const char *)from + i);
}
