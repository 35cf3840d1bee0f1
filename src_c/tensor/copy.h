// Copying between any two strided arrays that do not overlap. An "item" is what moves as one: an
// element, or several adjacent ones.
#pragma once

#include "kernels/table.h"

// Sorts loops innermost first, by the destination, and joins those that continue one another.
// Returns how many are left, or -1 if one of them is empty.
int64_t ag_simplify_loops(ag_loop *loops, int64_t count);

// Both work on this thread, over `count` nested loops given in any order, which they reorder.
void ag_copy(char *to, const char *from, ag_loop *loops, int64_t count, int64_t item_bytes);
void ag_fill(char *to, int byte, ag_loop *loops, int64_t count, int64_t item_bytes);

// As ag_copy, on as many threads as that is worth. `loops` has room for at least one. A `from` of
// NULL stands for zeros.
ag_status ag_copy_on_threads(char *to, const char *from, ag_loop *loops, int64_t count,
                             int64_t item_bytes);
// The same between tensors of one shape and type.
ag_status ag_copy_tensor(const ag_tensor *to, const ag_tensor *from);
