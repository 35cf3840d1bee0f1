// What kernels ask of GCC and Clang, so that no file needs flags of its own.
#pragma once

#include <stdint.h>

// The kernels round by adding and subtracting a constant, and they test for NaN and infinity. These
// options let the compiler delete both, and the results would be wrong with no other sign.
#if defined(__FAST_MATH__) || defined(__ASSOCIATIVE_MATH__) || defined(__RECIPROCAL_MATH__)
#error "-ffast-math, -Ofast and -funsafe-math-optimizations give wrong results: add -fno-fast-math"
#elif defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__
#error "-ffinite-math-only gives wrong results: add -fno-fast-math"
#elif defined(__clang__)
// Clang has no macro for the parts of -ffast-math, but it refuses float_control under them.
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wignored-pragmas"
#pragma float_control(except, on, push)  // -ffast-math's parts give wrong results: -fno-fast-math
#pragma float_control(pop)
#pragma clang diagnostic pop
#endif

#define PRAGMA(...) _Pragma(#__VA_ARGS__)

// Kernels take their tile sizes as constant arguments: inlined and unrolled, arrays are registers.
#define INLINE static inline __attribute__((always_inline))
#define OUTLINE static __attribute__((noinline))

#ifdef __clang__
#define UNROLL PRAGMA(clang loop unroll(full))
#define BEGIN_TARGET(gcc, llvm) \
    PRAGMA(clang attribute push(__attribute__((target(llvm))), apply_to = function))
#define END_TARGET PRAGMA(clang attribute pop)
#else
#define UNROLL PRAGMA(GCC unroll 32)
#define BEGIN_TARGET(gcc, llvm) PRAGMA(GCC push_options) PRAGMA(GCC target(gcc))
#define END_TARGET PRAGMA(GCC pop_options)
#endif

// An unrolled loop over a constant count.
#define EACH(index, count) \
    UNROLL                 \
    for (int index = 0; index < (count); index++)

// Hides a pointer's origin. The compiler then loads through it afresh, where it would otherwise
// spend vector moves or spilled offsets on reusing what it knows.
INLINE const char *opaque(const void *pointer) {
    __asm__ volatile("" : "+r"(pointer));
    return pointer;
}

INLINE int64_t opaque_offset(int64_t offset) { return (intptr_t)opaque((void *)(intptr_t)offset); }

// Four floats on any instruction set, at any address that a float may have.
typedef float floats4 __attribute__((vector_size(16), aligned(4)));

// Runs a statement with `value`, from 1 to `most` (at most 8), as the constant `name`.
#define WITH_CONSTANT(name, value, most, ...) \
    switch (value) {                          \
        CASE_OF(1, name, most, __VA_ARGS__)   \
        CASE_OF(2, name, most, __VA_ARGS__)   \
        CASE_OF(3, name, most, __VA_ARGS__)   \
        CASE_OF(4, name, most, __VA_ARGS__)   \
        CASE_OF(5, name, most, __VA_ARGS__)   \
        CASE_OF(6, name, most, __VA_ARGS__)   \
        CASE_OF(7, name, most, __VA_ARGS__)   \
        CASE_OF(8, name, most, __VA_ARGS__)   \
    default: __builtin_unreachable();         \
    }
#define CASE_OF(number, name, most, ...)            \
    case number: {                                  \
        const int name = number;                    \
        if (number > most) __builtin_unreachable(); \
        __VA_ARGS__;                                \
    } break;
