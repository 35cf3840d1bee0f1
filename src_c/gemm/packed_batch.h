// A batch of small products in bytes or float16, as in attention. Those kernels need B packed, and
// here each task does that for itself, so the threads share out the batch.
#pragma once

#include "gemm/product.h"
#include "runtime/pool.h"
#include "tensor/grid.h"

typedef struct ag_batch_schedule {
    ag_product product;  // which neither scales nor adds
    ag_grid grid;        // over the batch and the rows
    struct {
        int64_t offsets, a, b, sink;
        int64_t staged_b, bias;  // for bytes
    } scratch;                   // where each buffer starts
    ag_job job;
} ag_batch_schedule;

// Whether it takes products of bytes or of float16 whose B has this size.
bool ag_fits_packed_batch(ag_type type, int64_t terms, int64_t columns);
// Completes a schedule whose `product` is set.
void ag_prepare_batch(ag_batch_schedule *schedule);
// Float16 sums raise the flags of runtime/range_flags.h if they leave its range.
ag_status ag_execute_batch(const ag_batch_schedule *schedule, char *const data[AG_OPERANDS]);
