// Whether float16 values fill, and stay within, the range of their type.
#pragma once

#include "tensor/image.h"

// Whether any finite element of a float16 image is at least 2^exponent in size, from -14 to 15.
bool ag_any_at_least_pow2(const ag_image *halves, int exponent);

// Whether a float16 tensor became infinite or NaN somewhere, or so small everywhere that it lost
// its precision. `flags` are those of runtime/range_flags.h that making it raised.
bool ag_f16_out_of_range(const ag_tensor *halves, unsigned flags);
