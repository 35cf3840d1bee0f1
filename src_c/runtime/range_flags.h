// The CPU's sticky flags for floating-point overflow and underflow, which each thread has. They
// cost nothing to keep, so kernels need not test whether a result left the range of float16.
#pragma once

#include <stdint.h>

#include "runtime/float_mode.h"

#if defined(__aarch64__)
enum { AG_OVERFLOWED = 1 << 2, AG_UNDERFLOWED = 1 << 3 };  // as in FPSR

static inline uint64_t ag_float_status(void) {
    uint64_t status;
    __asm__ volatile("mrs %0, fpsr" : "=r"(status) : : "memory");
    return status;
}

static inline void ag_write_float_status(uint64_t status) {
    __asm__ volatile("msr fpsr, %0" : : "r"(status) : "memory");
}
#elif defined(__x86_64__)
enum { AG_OVERFLOWED = 1 << 3, AG_UNDERFLOWED = 1 << 4 };  // as in MXCSR, which holds the mode too

static inline uint64_t ag_float_status(void) { return ag_float_mode(); }
static inline void ag_write_float_status(uint64_t status) { ag_write_float_mode(status); }
#else
// Elsewhere the flags count as always raised, and so the results themselves are always looked at.
enum { AG_OVERFLOWED = 1, AG_UNDERFLOWED = 2 };

static inline uint64_t ag_float_status(void) { return AG_OVERFLOWED | AG_UNDERFLOWED; }
static inline void ag_write_float_status(uint64_t status) { (void)status; }
#endif

// Sets this thread's flags, and returns what they were.
static inline unsigned ag_swap_range_flags(unsigned flags) {
    const uint64_t both = AG_OVERFLOWED | AG_UNDERFLOWED;
    const uint64_t status = ag_float_status();
    if ((status & both) != flags) ag_write_float_status((status & ~both) | flags);
    return (unsigned)(status & both);
}

static inline void ag_raise_range_flags(unsigned flags) {
    const uint64_t status = ag_float_status();
    if (flags & ~status) ag_write_float_status(status | flags);
}
