// An input of a row kernel, which is either a row or one element that stands for a whole row.
#pragma once

#include "kernels/vectors.h"

// It is read at `at + (offset & mask)`. The mask is all ones for an ordinary row. For a repeated
// element it is 0, and `at` points to copies of the element. One loop then serves both.
typedef struct row_input {
    const char *at;
    int64_t mask;
} row_input;

// `copies` has room for as many vectors as the kernel reads at a time.
INLINE row_input row_input_at(const char *start, bool repeated, vec *copies, int vectors) {
    if (!repeated) return (row_input){.at = start, .mask = -1};
    EACH (v, vectors) copies[v] = vec_splat(*(const element *)start);
    return (row_input){.at = (const char *)copies, .mask = 0};
}
