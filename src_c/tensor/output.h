// An operator's `out`, which may overlap its inputs.
#pragma once

#include "armgemm.h"

// Computes into `out`, which has elements and overlaps no input.
typedef ag_status ag_compute(const void *context, const ag_tensor *out);

typedef struct ag_input {
    const char *name;
    const ag_tensor *tensor;  // NULL for an optional one that is absent
} ag_input;

typedef struct ag_call {
    ag_compute *compute;
    const void *context;
    ag_input inputs[3];
    int64_t item_bytes;
    bool fails_late;  // `compute` may fail after it has written some of the output
} ag_call;

// Checks the inputs' memory, and `out` against `expected`. Then computes: straight into `out`, or
// through a temporary array if it overlaps an input.
ag_status ag_produce(const ag_call *call, const ag_tensor *expected, const ag_tensor *out);

// While set, this thread's calls take `out` to overlap no input. A plan knows that of its steps,
// even where two tensors interleave, as the channel ranges of one image do.
void ag_assume_disjoint(bool disjoint);
