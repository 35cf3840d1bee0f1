// Computes float products whose operands are used once, in float32.
#pragma once

#include "gemm/product.h"
#include "runtime/pool.h"
#include "tensor/grid.h"

// Packing B pays only if enough rows of A use it, so there are three routes.
typedef enum ag_product_route {
    AG_PACKED,    // B is packed block by block
    AG_IN_PLACE,  // the GEMM kernel reads B where it lies
    AG_DOTS,      // one side has very few vectors, and each result is a dot product
} ag_product_route;

typedef struct ag_product_schedule {
    ag_product product;  // which ag_prepare_product may restate
    bool swapped;        // it was transposed, so A and B have changed places
    ag_product_route route;
    bool streams;  // B is large, and is read in place a few rows at a time
    ag_grid grid;  // over the batch, rows and columns
    int64_t depth_block;
    struct {
        int64_t offsets, a, b, sink, addend;
    } scratch;  // where each buffer starts
    ag_job job;
} ag_product_schedule;

// Completes a schedule whose `product` is set, with its batch joined.
void ag_prepare_product(ag_product_schedule *schedule);
// `data` has the operands' addresses, in the order that the product had before it was prepared.
ag_status ag_execute_product(const ag_product_schedule *schedule, char *const data[AG_OPERANDS]);
