#include "ops/pool2d.h"

#include "ops/plane.h"
#include "ops/pool_exact.h"
#include "ops/pool_global.h"
#include "ops/pool_windows.h"
#include "runtime/range_flags.h"
#include "tensor/output.h"

ag_pool2d_attributes ag_pool2d_defaults(void) {
    return (ag_pool2d_attributes){
        .pool_size = {1, 1}, .sliding = ag_sliding_defaults(), .exclude_padding = true};
}

static ag_status check_pooling_type(ag_pooling_type type) {
    switch (type) {
    case AG_POOL_MAX:
    case AG_POOL_AVG:
    case AG_POOL_L2: return AG_OK;
    }
    return ag_fail(AG_INVALID_VALUE, "pool_type is %d, which is no ag_pooling_type", (int)type);
}

ag_status ag_pool2d_attributes_check(const ag_pool2d_attributes *attributes) {
    AG_REQUIRE_GIVEN(attributes);
    AG_TRY(check_pooling_type(attributes->pool_type));
    if (attributes->global) return AG_OK;
    AG_TRY(ag_check_window("pool_size", attributes->pool_size));
    return ag_check_sliding(&attributes->sliding, AG_FORWARD);
}

// Each window must have a tap on the image. If the first and the last do, so do those between,
// unless the taps are farther apart than the image is long and can straddle it.
static ag_status check_windows(const char *axis, const ag_span *span, int64_t size) {
    const int64_t step = span->dilation > size ? 1 : ag_max(span->count - 1, 1);
    for (int64_t window = 0; window < span->count; window += step) {
        const ag_range taps = ag_taps_within(span, window, size);
        AG_REQUIRE(taps.first < taps.end,
                   "the window of output %s %" PRId64 " covers only padding: use less padding",
                   axis, window);
    }
    return AG_OK;
}

ag_status ag_infer_pool(ag_pool_schedule *pool, const ag_tensor *x,
                        const ag_pool2d_attributes *attributes, ag_layout layout, ag_tensor *out) {
    AG_TRY(ag_pool2d_attributes_check(attributes));
    AG_TRY(ag_check_image("x", x, layout));
    const bool takes_bytes = attributes->pool_type != AG_POOL_L2;
    AG_TRY(ag_check_numbers(takes_bytes ? "x" : "for L2 pooling, x", x, takes_bytes));
    const ag_image in = ag_image_of(x, layout);
    const ag_size2d plane = ag_plane_of(&in);
    const ag_size2d window = attributes->global ? plane : attributes->pool_size;
    const ag_sliding sliding = attributes->global ? ag_sliding_defaults() : attributes->sliding;
    ag_size2d result;
    AG_TRY(ag_fit_window(plane, window, &sliding, AG_FORWARD,
                         attributes->ceil_mode ? AG_CEIL : AG_FLOOR, &result, &pool->padding));
    pool->type = attributes->pool_type;
    pool->layout = layout;
    pool->global = attributes->global;
    pool->sums = false;
    pool->is_strip = false;
    pool->needs_float32 = false;
    pool->exclude_padding = attributes->exclude_padding;
    pool->y = (ag_span){.first = -pool->padding.top,
                        .count = result.height,
                        .stride = sliding.stride.height,
                        .taps = window.height,
                        .dilation = sliding.dilation.height};
    pool->x = (ag_span){.first = -pool->padding.left,
                        .count = result.width,
                        .stride = sliding.stride.width,
                        .taps = window.width,
                        .dilation = sliding.dilation.width};
    AG_TRY(check_windows("row", &pool->y, plane.height));
    AG_TRY(check_windows("column", &pool->x, plane.width));
    return ag_describe_image(out, x, layout, x->type, result, in.size[AG_C]);
}

void ag_prepare_pool(ag_pool_schedule *pool, const ag_tensor *x, const ag_tensor *out) {
    pool->in = ag_image_of(x, pool->layout);
    pool->out = ag_image_of(out, pool->layout);
    if (ag_is_byte(x->type) && pool->type == AG_POOL_AVG &&
        pool->y.taps * pool->x.taps > AG_MAX_FLOAT_AVERAGED_BYTES) {
        pool->working_type = x->type;
        ag_prepare_exact_average(pool);
    } else if (pool->global) {
        ag_prepare_global_pool(pool);
    } else {
        ag_prepare_window_pool(pool);
    }
}

ag_status ag_execute_pool(const ag_pool_schedule *pool, const ag_tensor *x, const ag_tensor *out) {
    ag_pool_schedule placed = *pool;
    placed.in = ag_moved(&pool->in, x->data);
    placed.out = ag_moved(&pool->out, out->data);
    const bool may_overflow = pool->type == AG_POOL_AVG && pool->working_type == AG_FLOAT16;
    if (!may_overflow) return ag_run_on(&pool->job, &placed);

    const unsigned callers_flags = ag_swap_range_flags(0);
    const ag_status status = ag_run_on(&pool->job, &placed);
    const unsigned flags = ag_swap_range_flags(callers_flags);
    AG_TRY(status);
    if (!(flags & AG_OVERFLOWED)) {
        ag_raise_range_flags(flags);
        return AG_OK;
    }
    placed.needs_float32 = true;
    ag_prepare_pool(&placed, x, out);
    return ag_run_on(&placed.job, &placed);
}

// ---- The public calls

ag_status ag_pool2d_infer(const ag_tensor *x, const ag_pool2d_attributes *attributes,
                          ag_layout layout, ag_tensor *out) {
    ag_pool_schedule unused;
    return ag_infer_pool(&unused, x, attributes, layout, out);
}

typedef struct pool_call {
    ag_pool_schedule *pool;
    const ag_tensor *x;
} pool_call;

static ag_status compute(const void *context, const ag_tensor *out) {
    const pool_call *call = context;
    ag_prepare_pool(call->pool, call->x, out);
    return ag_execute_pool(call->pool, call->x, out);
}

ag_status ag_pool2d(const ag_tensor *x, const ag_pool2d_attributes *attributes, ag_layout layout,
                    const ag_tensor *out) {
    ag_pool_schedule pool;
    ag_tensor expected;
    AG_TRY(ag_infer_pool(&pool, x, attributes, layout, &expected));
    const ag_call call = {
        .compute = compute, .context = &(pool_call){&pool, x}, .inputs = {{"x", x}}};
    return ag_produce(&call, &expected, out);
}
