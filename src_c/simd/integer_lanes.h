// What the vector extensions of GCC and Clang give every instruction set, once it has a `vec`.
#pragma once

#ifndef PROVIDES_F32_VECTORS
#error "include a float32 vocabulary first, such as simd/avx2.h"
#endif

typedef int32_t ivec __attribute__((vector_size(sizeof(vec))));
typedef uint32_t unsigned_ivec __attribute__((vector_size(sizeof(vec))));

INLINE ivec vec_bits(vec x) { return (ivec)x; }
INLINE vec vec_of_bits(ivec x) { return (vec)x; }
INLINE vec vec_bits_to_exponent(vec x) { return (vec)((unsigned_ivec)x << 23); }
INLINE vec vec_of_integers(ivec x) { return __builtin_convertvector(x, vec); }
INLINE ivec ivec_of_reals(vec x) { return __builtin_convertvector(x, ivec); }

// Copies the first `bytes` of a value of `size` bytes. The whole value, which is the usual case, is
// one load or store. The opaque pointer keeps the loop from being turned into a call of memcpy,
// around which the caller's vectors would have to be saved.
INLINE void move_first(void *to, const void *from, int bytes, int size) {
    if (__builtin_expect(bytes == size, 1)) {
        __builtin_memcpy(to, from, (size_t)size);
        return;
    }
    for (int i = 0; i < bytes; i++) ((char *)to)[i] = *opaque((const char *)from + i);
}
