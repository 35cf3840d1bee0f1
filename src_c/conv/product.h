// A batch of matrix products, out = alpha * a @ b + beta * addend, with nothing packed beforehand.
#pragma once

#include "tensor/grid.h"

enum { AG_A, AG_B, AG_OUT, AG_ADDEND, AG_OPERANDS };

typedef struct ag_batch_axis {
    int64_t size, strides[AG_OPERANDS];
} ag_batch_axis;

typedef struct ag_product {
    ag_image matrices[AG_OPERANDS];  // a row is a pixel, and a column a channel
    float alpha, beta;               // the addend is not read when beta is 0
    int64_t batch_axes;
    ag_batch_axis batch[AG_MAX_RANK];  // innermost first
} ag_product;

// May restate `product` in a faster form.
ag_status ag_compute_product(ag_product *product);
