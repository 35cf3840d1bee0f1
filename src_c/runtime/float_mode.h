// Kernels run with IEEE defaults (round to nearest, subnormals kept, no traps), whatever mode the
// calling thread is in, so that every thread computes the same bits.
#pragma once

#include <stdint.h>

#if defined(__aarch64__)
enum { AG_IEEE_MODE = 0, AG_FLAG_BITS = 0 };

static inline uint64_t ag_float_mode(void) {
    uint64_t mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
}

static inline void ag_write_float_mode(uint64_t mode) {
    __asm__ volatile("msr fpcr, %0" : : "r"(mode) : "memory");
}
#elif defined(__x86_64__)
#include <xmmintrin.h>
enum { AG_IEEE_MODE = 0x1F80, AG_FLAG_BITS = 0x3F };

static inline uint64_t ag_float_mode(void) { return _mm_getcsr(); }
static inline void ag_write_float_mode(uint64_t mode) { _mm_setcsr((unsigned)mode); }
#else
#include <fenv.h>
enum { AG_IEEE_MODE = FE_TONEAREST, AG_FLAG_BITS = 0 };

static inline uint64_t ag_float_mode(void) { return (uint64_t)fegetround(); }
static inline void ag_write_float_mode(uint64_t mode) { fesetround((int)mode); }
#endif

// Returns the mode that was in force. Writing one stalls the core, so an equal one is left alone.
// Flags that share its register stay as they are.
static inline uint64_t ag_swap_float_mode(uint64_t mode) {
    uint64_t before = ag_float_mode();
    mode = (mode & ~(uint64_t)AG_FLAG_BITS) | (before & AG_FLAG_BITS);
    if (mode != before) ag_write_float_mode(mode);
    return before;
}
