// What kernels ask of GCC and Clang, so that no file needs flags of its own.
#pragma once

#include <stdbool.h>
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

// A switch that lacks a case for some member of an enum must not build, whatever the build's flags,
// and whether or not it has a default.
#pragma GCC diagnostic error "-Wswitch"
#pragma GCC diagnostic error "-Wswitch-enum"

// States a contract that the compiler cannot check. Sanitizer builds trap if it is broken, and
// others do not evaluate it.
#ifdef AG_CHECK_CONTRACTS
#define AG_ASSERT(condition) ((condition) ? (void)0 : __builtin_trap())
#define AG_UNREACHABLE() __builtin_trap()
#else
#define AG_ASSERT(condition) ((void)sizeof(!(condition)))
#define AG_UNREACHABLE() __builtin_unreachable()
#endif

#define PRAGMA(...) _Pragma(#__VA_ARGS__)

// A kernel is written once, as INLINE functions that take the sizes of a tile as arguments and keep
// the tile in local arrays. Callers pass constants. Once the compiler has inlined the functions and
// unrolled their loops, every index is a constant, and the arrays become registers.
#define INLINE static inline __attribute__((always_inline))
// For a function that needs all the registers to itself, or that is too rare to be worth copying.
#define OUTLINE static __attribute__((noinline))

// Unrolls the next loop fully. Sanitizer builds may turn inlining off to compile sooner. The count
// is then not a constant, and Clang would warn that it cannot unroll the loop.
#if !defined(__clang__)
#define UNROLL PRAGMA(GCC unroll 32)
#elif !defined(AG_CHECK_CONTRACTS)
#define UNROLL PRAGMA(clang loop unroll(full))
#else
#define UNROLL
#endif

// Clang before 22 leaves a few such loops rolled, which costs only speed, and warns of each.
#if defined(__clang__) && __clang_major__ < 22
#pragma clang diagnostic ignored "-Wpass-failed"
#endif

// Functions between BEGIN_TARGET and END_TARGET may use the CPU features that it names, first in
// GCC's spelling and then in Clang's.
#ifdef __clang__
#define BEGIN_TARGET(gcc, llvm) \
    PRAGMA(clang attribute push(__attribute__((target(llvm))), apply_to = function))
#define END_TARGET PRAGMA(clang attribute pop)
#else
#define BEGIN_TARGET(gcc, llvm) PRAGMA(GCC push_options) PRAGMA(GCC target(gcc))
#define END_TARGET PRAGMA(GCC pop_options)
#endif

// An unrolled loop over a count that is constant after inlining. Use `continue` in it rather than
// `break`, with which Clang does not unroll it.
#define EACH(index, count) \
    UNROLL                 \
    for (int index = 0; index < (count); index++)

// Returns `pointer` unchanged, at the cost of no instruction, but the compiler cannot see that.
//
// A tile of sums fills nearly all the registers, and optimizations that usually help then hurt. The
// compiler would hoist loads out of a loop, precompute an address for every row, or load a vector
// once and copy it. Each of those takes a register or a slot in the vector pipes, and sums get
// spilled to the stack. Through an opaque pointer it has to load afresh, just where the source
// does. So this never affects results, only speed: look at the machine code before removing a call.
INLINE const char *opaque(const void *pointer) {
    __asm__ volatile("" : "+r"(pointer));
    return pointer;
}

// The same for an integer.
INLINE int64_t opaque_offset(int64_t offset) { return (intptr_t)opaque((void *)(intptr_t)offset); }

// Four floats on any instruction set, at any address that a float may have.
typedef float floats4 __attribute__((vector_size(16), aligned(4)));

// Turns a count that is known only at run time into a constant. It compiles the statement once for
// each count from 1 to `max`, with `name` declared as that count, and runs the copy for `value`:
//
//     WITH_CONSTANT(rows, args->rows, 4, compute_tile(args, rows));
//
// It is for counts only. Dispatch on an enum with a switch, so that a missing case is diagnosed.
#define WITH_CONSTANT(name, value, max, ...)                                                 \
    do {                                                                                     \
        _Static_assert((max) >= 1 && (max) <= 8, "WITH_CONSTANT has cases for 1 to 8 only"); \
        switch (value) {                                                                     \
            CASE_OF(1, name, max, __VA_ARGS__)                                               \
            CASE_OF(2, name, max, __VA_ARGS__)                                               \
            CASE_OF(3, name, max, __VA_ARGS__)                                               \
            CASE_OF(4, name, max, __VA_ARGS__)                                               \
            CASE_OF(5, name, max, __VA_ARGS__)                                               \
            CASE_OF(6, name, max, __VA_ARGS__)                                               \
            CASE_OF(7, name, max, __VA_ARGS__)                                               \
            CASE_OF(8, name, max, __VA_ARGS__)                                               \
        default: AG_UNREACHABLE();                                                           \
        }                                                                                    \
    } while (0)
#define CASE_OF(number, name, max, ...)       \
    case number: {                            \
        const int name = number;              \
        if (number > (max)) AG_UNREACHABLE(); \
        __VA_ARGS__;                          \
    } break;
