// cumsum(x): along the last axis, each result is the sum of the elements up to its own, or their
// product, or the logarithm of the sum of their exponentials. Reals are accumulated in float64, and
// integers wrap.
#include <math.h>

#include "primitives/shapes.h"
#include "steps/copy.h"
#include "steps/rowwise.h"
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

#define DEFINE_LOOP(name, type, accumulator, next)                                   \
    static void name(const ag_rows *rows) {                                          \
        for (int64_t row = 0; row < rows->count; row++) {                            \
            type *out = (type *)(rows->data[0] + row * rows->strides[0]);            \
            const type *in = (const type *)(rows->data[1] + row * rows->strides[1]); \
            accumulator total = in[0];                                               \
            out[0] = in[0];                                                          \
            for (int64_t i = 1; i < rows->width; i++) {                              \
                const accumulator x = in[i];                                         \
                total = next;                                                        \
                out[i] = (type)total;                                                \
            }                                                                        \
        }                                                                            \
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
static ag_row_loop *loop_of(const ag_node *node, ag_type type) {
    static ag_row_loop *const loops[][3] = {
        [SUM] = {sum_float32, sum_float64, sum_integers},
        [PRODUCT] = {product_float32, product_float64, product_integers},
        [LOG_SUM_EXP] = {log_sum_exp_float32, log_sum_exp_float64, NULL}};
    ag_row_loop *const *by_type = loops[((const cumsum_attributes *)node->attributes)->function];
    if (type == AG_FLOAT32) return by_type[0];
    if (type == AG_FLOAT64) return by_type[1];
    return ag_is_wide(type) ? by_type[2] : NULL;
}

static ag_status infer(const ag_node *node, const ag_view *const *inputs, ag_view *result) {
    if (!loop_of(node, inputs[0]->type)) return ag_refuse_type(inputs[0]->type);
    AG_REQUIRE(inputs[0]->rank, "its input must have an axis");
    *result = ag_like(inputs[0]);
    return AG_OK;
}

static void plan(ag_builder *builder, const ag_node *node, const ag_view *const *inputs,
                 ag_view *result) {
    const ag_rowwise_options options = {.name = "cumsum", .loop = loop_of(node, result->type)};
    const ag_view x = ag_as_type(builder, inputs[0], result->type);
    *result = ag_new_tensor(builder, result, result->type, ag_order_for_rows(&x));
    ag_emit_rowwise(builder, &options, (ag_view[]){*result, x}, 2);
}

const ag_primitive ag_cumsum_primitive = {.name = "cumsum",
                                          AG_ATTRIBUTES(cumsum_attributes, fields),
                                          .min_inputs = 1,
                                          .max_inputs = 1,
                                          .results = 1,
                                          .infer = infer,
                                          .plan = plan};
