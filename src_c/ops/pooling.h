// What windowed and global pooling share.
#pragma once

#include "kernels/table.h"
#include "tensor/image.h"

// The reduction that reads the input, or with `last`, the one that makes the output from those.
static inline ag_reduce_args ag_pooling_step(ag_pooling_type type, bool last) {
    ag_reduction sum = type == AG_POOL_L2 && !last ? AG_SUM_OF_SQUARES : AG_SUM;
    return (ag_reduce_args){type == AG_POOL_MAX ? AG_MAXIMUM : sum, .scale = 1,
                            .root = last && type == AG_POOL_L2};
}

// Up to this many, a sum of bytes is exact in float32, and their mean is told apart from a tie.
enum { AG_MOST_AVERAGED_BYTES = 1 << 15 };

static inline void ag_divide_by(ag_reduce_args *args, int64_t count, ag_type type) {
    args->divides = ag_is_byte(type);
    args->scale = args->divides ? (float)count : 1 / (float)count;
}

// The reduce kernel, in partial sums short enough to bound their rounding error.
void ag_reduce(const ag_reduce_args *args);

ag_status ag_pool_globally(const ag_image *in, ag_pooling_type type, const ag_image *out);
