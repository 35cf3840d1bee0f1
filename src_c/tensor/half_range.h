// Notices when float16 arithmetic left its range. The CPU keeps flags for that at no cost, so the
// kernels test nothing, and the rare layer at fault is done again with float32 sums.
#pragma once

#include "tensor/image.h"

enum { AG_OVERFLOWED = 1 << 2, AG_UNDERFLOWED = 1 << 3 };  // as in FPSR

// Sets this thread's flags, and returns what they were. Only Arm has float16 kernels.
static inline unsigned ag_swap_range_flags(unsigned flags) {
    uint64_t status = flags;
#ifdef __aarch64__
    const uint64_t both = AG_OVERFLOWED | AG_UNDERFLOWED;
    __asm__ volatile("mrs %0, fpsr" : "=r"(status) : : "memory");
    if ((status & both) != flags) {
        __asm__ volatile("msr fpsr, %0" : : "r"((status & ~both) | flags) : "memory");
    }
    status &= both;
#endif
    return (unsigned)status;
}

// Whether any finite element of a float16 image is at least 2^exponent in size, from -14 to 15.
bool ag_reaches(const ag_image *halves, int exponent);
