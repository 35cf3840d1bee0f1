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

// Products that share B, and whose rows follow one another, become one taller product.
void ag_join_batch(ag_product *product);
int64_t ag_batch_size(const ag_product *product);
// Where the operands of product `n` start.
void ag_batch_offsets(const ag_product *product, int64_t n, int64_t offsets[AG_OPERANDS]);

// For floats. May restate `product` in a faster form.
ag_status ag_compute_product(ag_product *product);
