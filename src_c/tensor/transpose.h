// Swapping the rows and columns of small items.
#pragma once

#include "kernels/table.h"

// Writes column j of `from` at to + j * to_stride.
typedef void ag_transpose(char *to, const char *from, ag_loop rows, int64_t width);

// NULL if none is faster than going item by item. `aligned` is to 4 bytes, on both sides.
ag_transpose *ag_choose_transpose(ag_loop rows, int64_t width, int64_t item_bytes, bool aligned);
