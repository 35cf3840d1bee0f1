// A batch of matrix products, out = alpha * a @ b + beta * addend, as their operands lie in memory.
#pragma once

#include "tensor/image.h"

// Indexes the operands.
enum { AG_A, AG_B, AG_OUT, AG_ADDEND, AG_OPERANDS };

typedef struct ag_batch_axis {
    int64_t size;
    int64_t strides[AG_OPERANDS];
} ag_batch_axis;

typedef struct ag_product {
    ag_image matrices[AG_OPERANDS];  // of the first product: a row is a pixel, a column a channel
    float alpha;
    float beta;  // the addend is not read when this is 0
    int64_t batch_axes;
    ag_batch_axis batch[AG_MAX_RANK];  // innermost first
} ag_product;

int64_t ag_batch_size(const ag_product *product);
// How far the operands of product `n` are from those of the first.
void ag_batch_offsets(const ag_product *product, int64_t n, int64_t offsets[AG_OPERANDS]);
// The matrices of product `n`, if those of the first are at `data`.
void ag_batch_matrices(const ag_product *product, char *const data[AG_OPERANDS], int64_t n,
                       ag_image matrices[AG_OPERANDS]);

// Products that share B, and whose rows follow one another, become one taller product. Axes of the
// batch that continue one another become one axis.
void ag_join_batch(ag_product *product);
// Restates a @ b as (b.T @ a.T).T.
void ag_transpose_product(ag_product *product);
ag_image ag_transposed_matrix(ag_image matrix);
