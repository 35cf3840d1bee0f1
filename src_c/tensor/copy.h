// Copying between any two strided arrays that do not overlap.
#pragma once

#include "kernels/table.h"

// Copies on this thread, over `count` nested loops given in any order, which it reorders.
// If `from` is NULL and its strides are 0, it writes zeros.
void ag_copy(char *to, const char *from, ag_loop *loops, int64_t count, int64_t item_bytes);

// Copies between tensors of one shape, on as many threads as that is worth. NULL is zeros.
ag_status ag_copy_tensor(const ag_tensor *to, const ag_tensor *from, int64_t item_bytes);
