// The last step of every public operator: delivering its result to an `out` that the caller gave,
// and that may overlap its inputs.
#pragma once

#include "armgemm.h"

enum { AG_MAX_INPUTS = 3 };

// Prepares and executes an operator. `out` has elements, and overlaps no input.
typedef ag_status ag_compute(const void *context, const ag_tensor *out);

typedef struct ag_input {
    const char *name;
    const ag_tensor *tensor;  // NULL for an optional one that is absent
} ag_input;

typedef struct ag_call {
    ag_compute *compute;
    const void *context;
    ag_input inputs[AG_MAX_INPUTS];
    bool fails_late;  // `compute` may fail after it has written some of the output
} ag_call;

// Checks the inputs' memory, and the type and shape of `out` against `expected`. Then computes:
// straight into `out`, or through a temporary array if that could spoil an input or leave half a
// result.
ag_status ag_produce(const ag_call *call, const ag_tensor *expected, const ag_tensor *out);
