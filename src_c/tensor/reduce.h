// Float32 reductions of any length.
#pragma once

#include "kernels/table.h"

// The most terms of one partial sum, which bounds its rounding error.
enum { AG_REDUCED_TERMS = 256 };

// The `reduce` kernel, in such partial sums.
void ag_reduce(const ag_reduce_args *args);
