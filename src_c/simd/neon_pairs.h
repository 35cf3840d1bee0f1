// Loads and stores two adjacent NEON vectors with one instruction, whatever their lanes are.
//
// Needs: `vec`.
#pragma once

#define PROVIDES_VECTOR_PAIRS

typedef struct vector_pair {
    char bytes[2 * sizeof(vec)];
} vector_pair;

// Compilers pair two moves only if nothing comes between them, and the intrinsics for LD1 and ST1
// need consecutive registers, which costs copies.
INLINE void vec_load_pair(const void *from, vec *first, vec *second) {
    __asm__("ldp %q0, %q1, %2" : "=w"(*first), "=w"(*second) : "Q"(*(const vector_pair *)from));
}

INLINE void vec_store_pair(void *to, vec first, vec second) {
    __asm__("stp %q1, %q2, %0" : "=Q"(*(vector_pair *)to) : "w"(first), "w"(second));
}
