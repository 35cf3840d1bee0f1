// Copying between any two strided arrays that do not overlap.
#pragma once

#include "kernels/table.h"

// Both work on this thread, over `count` nested loops given in any order, which they reorder.
void ag_copy(char *to, const char *from, ag_loop *loops, int64_t count, int64_t item_bytes);
void ag_fill(char *to, int byte, ag_loop *loops, int64_t count, int64_t item_bytes);

// Sorts loops innermost first, by the destination, and joins those that continue one another.
// Returns how many are left, or -1 if one of them is empty.
int64_t ag_simplify_loops(ag_loop *loops, int64_t count);

// Copies between tensors of one shape, on as many threads as that is worth. NULL is zeros.
ag_status ag_copy_tensor(const ag_tensor *to, const ag_tensor *from, int64_t item_bytes);
