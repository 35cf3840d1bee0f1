// cumsum(x): along the last axis, each result is the sum of the elements up to its own, or their
// product, or the logarithm of the sum of their exponentials. Reals are accumulated in float64, and
// integers wrap.
#include <math.h>
#include <string.h>

#include "primitives/shapes.h"
#include "runtime/integers.h"
#include "steps/copy.h"
#include "steps/map.h"
#include "steps/wide_types.h"

typedef enum accumulation { SUM, PRODUCT, LOG_SUM_EXP } accumulation;
AG_DEFINE_CHOICES(
    accumulation_name, [SUM] = "sum", [PRODUCT] = "product", [LOG_SUM_EXP] = "log_sum_exp")

typedef struct cumsum_attributes {
    int64_t function;
} cumsum_attributes;

static const ag_field fields[] = {
    AG_CHOICE_FIELD("function", cumsum_attributes, function, accumulation_name), {0}};

static double log_add_exp(double a, double b) {
    if (a == b) return a + log(2);  // they may be infinite, and their difference NaN
    return (a > b ? a : b) + log1p(exp(-fabs(a - b)));
}

// ---- Loops

enum { OUT, X, VIEWS };
enum {
    RUN = 8,  // the lanes of a loop of fixed length, which compilers turn into vectors
    LANES_PER_TASK = 256,
    CYCLES_PER_ELEMENT = 2,
};

// Rows that are accumulated side by side. If those lie next to one another, that makes vectors.
typedef struct row_group {
    char *at[VIEWS];
    int64_t strides[VIEWS];       // along a row
    int64_t lane_strides[VIEWS];  // from one row to the next
    int64_t width;
    int64_t lanes;
} row_group;

typedef void group_loop(const row_group *group);

// `next` is the expression for the new total, from `total` and `x`. Rows that lie next to one
// another go a step at a time, so that memory is read in order, and others go one by one.
#define DEFINE_LOOP(name, type, accumulator, next)                                                \
    INLINE void name##_step(accumulator *restrict totals, type *restrict out,                     \
                            const type *restrict in, int lanes) {                                 \
        for (int lane = 0; lane < lanes; lane++) {                                                \
            const accumulator total = totals[lane];                                               \
            const accumulator x = in[lane];                                                       \
            totals[lane] = next;                                                                  \
            out[lane] = (type)totals[lane];                                                       \
        }                                                                                         \
    }                                                                                             \
    INLINE void name##_rows(row_group group, int64_t first, int64_t lanes, accumulator *totals) { \
        char *outs = group.at[OUT] + first * group.lane_strides[OUT];                             \
        const char *ins = group.at[X] + first * group.lane_strides[X];                            \
        for (int64_t lane = 0; lane < lanes; lane++) totals[lane] = ((const type *)ins)[lane];    \
        memcpy(outs, ins, (size_t)lanes * sizeof(type));                                          \
        for (int64_t i = 1; i < group.width; i++) {                                               \
            type *out = (type *)(outs + i * group.strides[OUT]);                                  \
            const type *in = (const type *)(ins + i * group.strides[X]);                          \
            int64_t lane = 0;                                                                     \
            for (; lane + RUN <= lanes; lane += RUN) {                                            \
                name##_step(totals + lane, out + lane, in + lane, RUN);                           \
            }                                                                                     \
            name##_step(totals + lane, out + lane, in + lane, (int)(lanes - lane));               \
        }                                                                                         \
    }                                                                                             \
    static void name(const row_group *group) {                                                    \
        const bool are_adjacent =                                                                 \
            group->lane_strides[OUT] == sizeof(type) && group->lane_strides[X] == sizeof(type);   \
        if (are_adjacent && group->lanes >= RUN) {                                                \
            accumulator totals[LANES_PER_TASK];                                                   \
            name##_rows(*group, 0, group->lanes, totals);                                         \
            return;                                                                               \
        }                                                                                         \
        for (int64_t lane = 0; lane < group->lanes; lane++) {                                     \
            accumulator total;                                                                    \
            name##_rows(*group, lane, 1, &total);                                                 \
        }                                                                                         \
    }
DEFINE_LOOP(sum_float32, float, double, total + x)
DEFINE_LOOP(sum_float64, double, double, total + x)
DEFINE_LOOP(sum_integers, uint64_t, uint64_t, total + x)
DEFINE_LOOP(product_float32, float, double, (total * x))
DEFINE_LOOP(product_float64, double, double, (total * x))
DEFINE_LOOP(product_integers, uint64_t, uint64_t, (total * x))
DEFINE_LOOP(log_sum_exp_float32, float, double, log_add_exp(total, x))
DEFINE_LOOP(log_sum_exp_float64, double, double, log_add_exp(total, x))

// NULL if there is none for this type.
static group_loop *loop_of(const ag_node *node, ag_type type) {
    static group_loop *const loops[][3] = {
        [SUM] = {sum_float32, sum_float64, sum_integers},
        [PRODUCT] = {product_float32, product_float64, product_integers},
        [LOG_SUM_EXP] = {log_sum_exp_float32, log_sum_exp_float64, NULL}};
    group_loop *const *by_type = loops[((const cumsum_attributes *)node->attributes)->function];
    if (type == AG_FLOAT32) return by_type[0];
    if (type == AG_FLOAT64) return by_type[1];
    return ag_is_wide(type) ? by_type[2] : NULL;
}

// ---- The step. Its views have two axes or more, and the lanes lie along the last but one.

static void run_task(const void *context, int64_t task, char *scratch) {
    (void)scratch;
    const ag_step *step = context;
    const int last = step->views->rank - 1;
    const int64_t *shape = step->views->shape;
    const int64_t groups = ag_ceil_div(shape[last - 1], LANES_PER_TASK);
    const int64_t first = task % groups * LANES_PER_TASK;
    row_group group = {.width = shape[last],
                       .lanes = ag_min(shape[last - 1] - first, LANES_PER_TASK)};
    for (int v = 0; v < VIEWS; v++) {
        const int64_t *strides = step->views[v].strides;
        group.at[v] = ag_address(&step->views[v]) + first * strides[last - 1];
        for (int64_t axis = last - 2, rest = task / groups; rest; axis--) {
            group.at[v] += rest % shape[axis] * strides[axis];
            rest /= shape[axis];
        }
        group.strides[v] = strides[last];
        group.lane_strides[v] = strides[last - 1];
    }
    (*(group_loop *const *)step->options)(&group);
}

static ag_status execute(const ag_step *step) {
    const ag_view *out = step->views;
    const int64_t lanes = out->shape[out->rank - 2];
    const int64_t elements = ag_view_elements(out);
    const int64_t outer = elements / (lanes * out->shape[out->rank - 1]);
    const double cycles = CYCLES_PER_ELEMENT * (double)elements;
    return ag_run(&(ag_job){.run = run_task,
                            .context = step,
                            .tasks = outer * ag_ceil_div(lanes, LANES_PER_TASK),
                            .cycles = cycles,
                            .threads = ag_threads_for(cycles)});
}

static const ag_operation operation = {
    .name = "cumsum", .results = 1, .options_bytes = sizeof(group_loop *), .execute = execute};

// ---- The primitive

static ag_status infer(const ag_node *node, const ag_view *const *inputs, ag_view *result) {
    if (!loop_of(node, inputs[0]->type)) return ag_refuse_type(inputs[0]->type);
    AG_REQUIRE(inputs[0]->rank, "its input must have an axis");
    *result = ag_like(inputs[0]);
    return AG_OK;
}

// The last axis stays last, and before it comes the innermost in memory that has several rows.
static ag_axes order_for_lanes(const ag_view *view) {
    const ag_axes order = ag_memory_order(view);
    ag_axes last = {.count = 2, .at = {0, view->rank - 1}};
    for (int i = 0; i < order.count; i++) {
        const int axis = order.at[i];
        if (axis != view->rank - 1 && view->shape[axis] > 1) last.at[0] = axis;
    }
    return ag_moved_last(&last, view->rank);
}

static void plan(ag_builder *builder, const ag_node *node, const ag_view *const *inputs,
                 ag_view *result) {
    group_loop *const loop = loop_of(node, result->type);
    ag_view x = ag_as_type(builder, inputs[0], result->type);
    *result = ag_new_tensor(builder, result, result->type, ag_order_of_largest(result, inputs, 1));
    ag_view out = *result;
    if (x.rank == 1) {
        x = ag_with_axis(&x, 0);
        out = ag_with_axis(&out, 0);
    }
    const ag_axes order = order_for_lanes(&out);
    AG_EMIT(builder, &operation, &loop, ag_permuted(&out, &order), ag_permuted(&x, &order));
}

const ag_primitive ag_cumsum_primitive = {.name = "cumsum",
                                          AG_ATTRIBUTES(cumsum_attributes, fields),
                                          .min_inputs = 1,
                                          .max_inputs = 1,
                                          .results = 1,
                                          .infer = infer,
                                          .plan = plan};
