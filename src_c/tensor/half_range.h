// Whether float16 values fill, and stay within, the range of their type.
#pragma once

#include "runtime/integers.h"
#include "tensor/image.h"

// Whether any finite element of a float16 image is at least 2^exponent in size, from -14 to 15.
bool ag_any_at_least_pow2(const ag_image *halves, int exponent);

// Whether float16 sums of so many terms are large enough that underflow in them does not matter.
// Each term may lose up to 2^-25 to it, and the largest result must be 2^8 times all of that.
static inline bool ag_outweighs_underflow(const ag_image *sums, int64_t terms) {
    const int term_bits = 64 - __builtin_clzll((uint64_t)terms);
    return ag_any_at_least_pow2(sums, (int)ag_max(term_bits - 25 + 8, -14));
}

// Whether a float16 tensor became infinite or NaN somewhere, or so small everywhere that it lost
// its precision. `flags` are those of runtime/range_flags.h that making it raised.
bool ag_f16_out_of_range(const ag_tensor *halves, unsigned flags);
