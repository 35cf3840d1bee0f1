#include "steps/operators.h"

#include "ops/correlation.h"
#include "ops/matmul.h"
#include "ops/pool2d.h"
#include "steps/layer.h"

// ---- Matrix products

static ag_gemm_tensors gemm_tensors(const ag_step *step, ag_tensor described[4]) {
    return (ag_gemm_tensors){.out = ag_tensor_of(&step->views[0], &described[0]),
                             .a = ag_tensor_of(&step->views[1], &described[1]),
                             .b = ag_tensor_of(&step->views[2], &described[2]),
                             .c = ag_tensor_of(&step->views[3], &described[3])};
}

static ag_status prepare_gemm(ag_step *step, ag_region *region) {
    const ag_gemm_options *options = step->options;
    ag_gemm_schedule *schedule;
    AG_TAKE(schedule, region, 1);
    step->schedule = schedule;
    ag_tensor described[4];
    const ag_gemm_tensors tensors = gemm_tensors(step, described);
    ag_prepare_gemm(schedule, &tensors, options->alpha, options->beta);
    return AG_OK;
}

static ag_status execute_gemm(const ag_step *step) {
    ag_tensor described[4];
    const ag_gemm_tensors tensors = gemm_tensors(step, described);
    return ag_execute_gemm(step->schedule, &tensors);
}

static double gemm_work(const ag_step *step) {
    const ag_view *a = &step->views[1];
    return (double)ag_view_elements(step->views) * (double)(a->shape[a->rank - 1] + 1);
}

const ag_operation ag_gemm_operation = {.name = "gemm",
                                        .results = 1,
                                        .options_bytes = sizeof(ag_gemm_options),
                                        .prepare = prepare_gemm,
                                        .work = gemm_work,
                                        .execute = execute_gemm};

// ---- Pooling

const char *ag_pooling_name(int64_t index) {
    switch ((ag_pooling_type)index) {
    case AG_POOL_MAX: return "max";
    case AG_POOL_AVG: return "avg";
    case AG_POOL_L2: return "l2";
    }
    return NULL;
}

static ag_status prepare_pool(ag_step *step, ag_region *region) {
    const ag_pool_options *options = step->options;
    ag_pool_schedule *schedule;
    AG_TAKE(schedule, region, 1);
    step->schedule = schedule;
    ag_tensor x;
    ag_tensor out;
    ag_tensor_of(&step->views[1], &x);
    AG_TRY(ag_infer_pool(schedule, &x, &options->attributes, AG_NCHW, &out));
    schedule->sums = options->sums;
    ag_prepare_pool(schedule, &x, ag_tensor_of(&step->views[0], &out));
    return AG_OK;
}

static ag_status execute_pool(const ag_step *step) {
    ag_tensor x;
    ag_tensor out;
    return ag_execute_pool(step->schedule, ag_tensor_of(&step->views[1], &x),
                           ag_tensor_of(&step->views[0], &out));
}

// A window is pooled down all the input's columns, and then across. Padding is skipped.
static double pool_work(const ag_step *step) {
    const ag_size2d window = ((const ag_pool_options *)step->options)->attributes.pool_size;
    const ag_view *out = &step->views[0];
    const ag_view *x = &step->views[1];
    const double rows = (double)(ag_view_elements(out) / out->shape[AG_COLUMN]);
    const double down = (double)ag_min(window.height, x->shape[AG_ROW]);
    const double across = (double)ag_min(window.width, x->shape[AG_COLUMN]);
    return (double)ag_view_elements(x) +
           rows * (down * (double)x->shape[AG_COLUMN] + across * (double)out->shape[AG_COLUMN]);
}

static void describe_pool(const ag_step *step, char text[AG_KERNEL_BYTES]) {
    const ag_pool2d_attributes *attributes = &((const ag_pool_options *)step->options)->attributes;
    ag_append(text, "", attributes->global ? "global_pool" : "pool");
    ag_append(text, " ", ag_pooling_name(attributes->pool_type));
    ag_append_type(text, step->views[1].type);
}

// A mean's divisor depends on the padding, which a strip cannot tell from its own edges.
static bool pool_strip_traits(const ag_step *step, ag_strip_traits *traits) {
    const ag_pool_schedule *pool = step->schedule;
    *traits =
        (ag_strip_traits){.rows = pool->y, .cycles = pool_work(step) / (double)ag_vector->lanes};
    traits->rows.count = 1;
    return pool->type == AG_POOL_MAX && !pool->global;
}

static ag_status execute_pool_strip(const ag_step *step, ag_strip *strip) {
    ag_pool_schedule pool = *(const ag_pool_schedule *)step->schedule;
    pool.y.first = strip->origin;
    pool.y.count = strip->views[0].shape[AG_ROW];
    pool.is_strip = true;
    ag_tensor x;
    ag_tensor out;
    ag_prepare_pool(&pool, ag_tensor_of(&strip->views[1], &x),
                    ag_tensor_of(&strip->views[0], &out));
    pool.job.context = &pool;
    return strip->runner(&pool.job);
}

const ag_operation ag_pool_operation = {.results = 1,
                                        .options_bytes = sizeof(ag_pool_options),
                                        .prepare = prepare_pool,
                                        .execute = execute_pool,
                                        .work = pool_work,
                                        .describe = describe_pool,
                                        .strip_traits = pool_strip_traits,
                                        .execute_strip = execute_pool_strip};

// ---- Correlation

static ag_correlation_tensors correlation_tensors(const ag_step *step, ag_tensor described[3]) {
    return (ag_correlation_tensors){.out = ag_tensor_of(&step->views[0], &described[0]),
                                    .a = ag_tensor_of(&step->views[1], &described[1]),
                                    .b = ag_tensor_of(&step->views[2], &described[2])};
}

static ag_status prepare_correlation(ag_step *step, ag_region *region) {
    const ag_correlation_options *options = step->options;
    ag_correlation_schedule *schedule;
    AG_TAKE(schedule, region, 1);
    step->schedule = schedule;
    ag_tensor described[3];
    const ag_correlation_tensors tensors = correlation_tensors(step, described);
    ag_tensor expected;
    AG_TRY(ag_infer_correlation(schedule, tensors.a, tensors.b, &options->attrs,
                                &options->activation, AG_NCHW, &expected));
    ag_prepare_correlation(schedule, &tensors);
    return AG_OK;
}

static ag_status execute_correlation(const ag_step *step) {
    ag_tensor described[3];
    const ag_correlation_tensors tensors = correlation_tensors(step, described);
    return ag_execute_correlation(step->schedule, &tensors);
}

static double correlation_work(const ag_step *step) {
    const double side = (double)((const ag_correlation_options *)step->options)->attrs.kernel_size;
    const ag_view *a = &step->views[1];
    return (double)ag_view_elements(step->views) * side * side *
           (double)(a->shape[a->rank - 3] + 1);
}

static void describe_correlation(const ag_step *step, char text[AG_KERNEL_BYTES]) {
    const ag_activation_kind kind =
        ((const ag_correlation_options *)step->options)->activation.kind;
    ag_append(text, "", "correlation");
    if (kind != AG_IDENTITY) ag_append(text, " + ", ag_activation_name(kind));
}

const ag_operation ag_correlation_operation = {.results = 1,
                                               .options_bytes = sizeof(ag_correlation_options),
                                               .prepare = prepare_correlation,
                                               .execute = execute_correlation,
                                               .work = correlation_work,
                                               .describe = describe_correlation};
