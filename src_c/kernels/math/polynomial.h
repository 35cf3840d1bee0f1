// Polynomials of a few vectors at a time.
#pragma once

#include "kernels/vectors.h"

// Each step of a polynomial has to wait for the one before. So the functions in math/ take up to
// this many independent vectors through each step together, which keeps the pipes full.
enum { BATCH = 4 };

// A constant, repeated to the width of the widest vector. NEON's FMA overwrites its addend, so each
// step of a polynomial needs a fresh copy of its coefficient. Loading that copy is cheaper than
// making it from a register, which would take a slot in the vector pipes.
typedef struct splat_constant {
    _Alignas(64) element lanes[16];
} splat_constant;

#define SIXTEEN_TIMES(x) x, x, x, x, x, x, x, x, x, x, x, x, x, x, x, x
#define SPLAT(x)                      \
    {                                 \
        .lanes = { SIXTEEN_TIMES(x) } \
    }

_Static_assert(sizeof(splat_constant) >= sizeof(vec), "a constant fills a vector");

// y = constant + a * b, for `count` vectors. The load is volatile so that each gets its own.
INLINE void add_products(vec *y, const splat_constant *constant, const vec *a, const vec *b,
                         int count) {
    EACH (v, count) y[v] = vec_fma(*(const volatile vec *)constant, a[v], b[v]);
}

// Evaluates a polynomial at `count` vectors by Horner's rule. The highest power comes first.
INLINE void polynomials(vec *y, const vec *x, int count, const splat_constant *coefficients,
                        int terms) {
    coefficients = (const splat_constant *)opaque(coefficients);
    EACH (v, count) y[v] = vec_load(coefficients);
    EACH (i, terms - 1) add_products(y, coefficients + i + 1, y, x, count);
}
