// A prepared pooling, and what its three ways of computing share.
#pragma once

#include "kernels/table.h"
#include "runtime/cpu.h"
#include "runtime/pool.h"
#include "tensor/grid.h"
#include "tensor/staging.h"

typedef struct ag_pool_schedule {
    // Inference sets these.
    ag_pooling_type type;
    ag_layout layout;
    bool global;
    bool exclude_padding;
    ag_span y;
    ag_span x;
    ag_padding2d padding;
    bool sums;           // it does not divide by the count of taps; only models set this
    bool is_strip;       // of a larger image, and so for one thread
    bool needs_float32;  // set only for a second try

    // Preparing sets these.
    ag_image in;
    ag_image out;
    ag_type working_type;  // of the kernels
    ag_grid grid;
    struct {
        int64_t row, sink, patch;
    } scratch;   // where each buffer starts
    ag_job job;  // whose context is a schedule
} ag_pool_schedule;

// Whether an average may be summed in float16. If that overflows, it is done again in float32.
static inline bool ag_may_average_in_float16(const ag_pool_schedule *pool) {
    return ag_f16 && pool->type == AG_POOL_AVG && !pool->needs_float32 &&
           ag_is_kernel_ready(&pool->in, AG_FLOAT16);
}

// Pooling takes two steps. The first reduces the input, and the last reduces those results.
static inline ag_reduce_args ag_first_pooling_step(ag_pooling_type type) {
    switch (type) {
    case AG_POOL_MAX: return (ag_reduce_args){.reduction = AG_MAXIMUM, .scale = 1};
    case AG_POOL_AVG: return (ag_reduce_args){.reduction = AG_SUM, .scale = 1};
    case AG_POOL_L2: return (ag_reduce_args){.reduction = AG_SUM_OF_SQUARES, .scale = 1};
    }
    AG_UNREACHABLE();
}

static inline ag_reduce_args ag_last_pooling_step(ag_pooling_type type) {
    return (ag_reduce_args){.reduction = type == AG_POOL_MAX ? AG_MAXIMUM : AG_SUM,
                            .scale = 1,
                            .root = type == AG_POOL_L2};
}

// Makes a sum a mean. That of bytes is a true division, so that it rounds to the right byte.
static inline void ag_set_divisor(ag_reduce_args *args, int64_t count, ag_type type) {
    args->divides = ag_is_byte(type);
    args->scale = args->divides ? (float)count : 1 / (float)count;
}

// What a window counts for in the divisor, along AG_H or AG_W: its taps on the image, or those and
// the ones on the declared padding. Any that `ceil_mode` adds beyond that never count.
static inline int64_t ag_counted_taps(const ag_pool_schedule *pool, int axis, int64_t window) {
    if (pool->sums) return 1;
    const ag_span *span = axis == AG_H ? &pool->y : &pool->x;
    const int64_t size = pool->in.size[axis];
    if (pool->exclude_padding) {
        const ag_range real = ag_taps_within(span, window, size);
        return real.end - real.first;
    }
    const int64_t end = size + (axis == AG_H ? pool->padding.bottom : pool->padding.right);
    return ag_steps_within(window * span->stride, span->dilation, span->taps, end - span->first)
        .end;
}
