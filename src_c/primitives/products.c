// The products of two tensors.
#include "ops/activation.h"
#include "primitives/activation.h"
#include "primitives/shapes.h"
#include "runtime/integers.h"
#include "steps/copy.h"
#include "steps/operators.h"

// ---- matmul(a, b, c): alpha * a @ b + beta * c, as NumPy multiplies. `c` may be absent.

static const ag_field matmul_fields[] = {AG_REAL_FIELD("alpha", ag_gemm_options, alpha, 1),
                                         AG_REAL_FIELD("beta", ag_gemm_options, beta, 1),
                                         {0}};

static ag_view batch_of(const ag_view *matrices) {
    ag_view batch = ag_like(matrices);
    batch.rank = (int)ag_max(batch.rank - 2, 0);
    return batch;
}

static ag_status infer_matmul(const ag_node *node, const ag_view *const *inputs, ag_view *result) {
    (void)node;
    const ag_view *a = inputs[0];
    const ag_view *b = inputs[1];
    const ag_view *c = inputs[2];
    for (int i = 0; i < 3; i++) AG_TRY(ag_require_type(inputs[i], AG_FLOAT32));
    AG_REQUIRE(
        a->rank && b->rank && ag_may_equal(a->shape[a->rank - 1], b->shape[ag_max(b->rank - 2, 0)]),
        "shape %s cannot multiply shape %s", AG_VIEW_SHAPE(a), AG_VIEW_SHAPE(b));
    *result = batch_of(a);
    const ag_view other = batch_of(b);
    AG_TRY(ag_broadcast_with(result, &other));
    if (a->rank > 1) result->shape[result->rank++] = a->shape[a->rank - 2];
    if (b->rank > 1) result->shape[result->rank++] = b->shape[b->rank - 1];
    AG_REQUIRE(!c || ag_may_stretch(c, result), "shape %s does not broadcast to %s",
               AG_VIEW_SHAPE(c), AG_VIEW_SHAPE(result));
    return AG_OK;
}

static void plan_matmul(ag_builder *builder, const ag_node *node, const ag_view *const *inputs,
                        ag_view *result) {
    const ag_gemm_options *options = node->attributes;
    const ag_view a = ag_as_type(builder, inputs[0], AG_FLOAT32);
    const ag_view b = ag_as_type(builder, inputs[1], AG_FLOAT32);
    const bool adds = inputs[2] && options->beta != 0;
    const ag_view c = adds ? ag_as_type(builder, inputs[2], AG_FLOAT32) : (ag_view){0};
    *result = ag_new_tensor(builder, result, AG_FLOAT32, ag_row_major(result->rank));
    AG_EMIT(builder, &ag_gemm_operation, options, *result, a, b, c);
}

const ag_primitive ag_matmul_primitive = {.name = "matmul",
                                          AG_ATTRIBUTES(ag_gemm_options, matmul_fields),
                                          .min_inputs = 2,
                                          .max_inputs = 3,
                                          .results = 1,
                                          .infer = infer_matmul,
                                          .plan = plan_matmul};

// ---- correlation(a, b): the public operator, on NCHW

typedef struct correlation_attributes {
    ag_correlation_attrs attrs;
    int64_t is_multiply;
    ag_activation_attributes activation;
} correlation_attributes;

#define SIZE_FIELD(member, low, fallback) \
    AG_INTEGER_FIELD(#member, correlation_attributes, attrs.member, low, AG_MAX_WINDOW, fallback)

static const ag_field correlation_fields[] = {
    SIZE_FIELD(kernel_size, 1, 1),
    SIZE_FIELD(max_displacement, 0, 1),
    SIZE_FIELD(stride1, 1, 1),
    SIZE_FIELD(stride2, 1, 1),
    SIZE_FIELD(padding, 0, 0),
    AG_INTEGER_FIELD("is_multiply", correlation_attributes, is_multiply, 0, 1, 1),
    AG_ACTIVATION_FIELDS(correlation_attributes),
    {0}};

static ag_correlation_options options_of(const ag_node *node) {
    const correlation_attributes *given = node->attributes;
    ag_correlation_options options = {given->attrs, ag_activation_of(&given->activation)};
    options.attrs.is_multiply = given->is_multiply;
    return options;
}

static ag_status infer_correlation(const ag_node *node, const ag_view *const *inputs,
                                   ag_view *result) {
    const ag_correlation_options options = options_of(node);
    const ag_correlation_attrs *attrs = &options.attrs;
    AG_TRY(ag_resolve_activation(&options.activation, &(ag_activation){0}));
    // An open size is stood in for by one that is sure to do, and the result's is then open too.
    ag_tensor tensors[2];
    for (int i = 0; i < 2; i++) {
        const ag_view *x = inputs[i];
        AG_TRY(ag_require_type(x, AG_FLOAT32));
        tensors[i] = (ag_tensor){.type = AG_FLOAT32, .rank = x->rank};
        for (int axis = 0; axis < x->rank; axis++) {
            const int back = x->rank - axis;
            const int64_t reach =
                back == 1 ? attrs->max_displacement.width : attrs->max_displacement.height;
            int64_t size = x->shape[axis];
            if (size == AG_OPEN && inputs[1 - i]->rank == x->rank)
                size = inputs[1 - i]->shape[axis];
            if (size == AG_OPEN) size = back > 2 ? 1 : 2 * reach + attrs->kernel_size;
            tensors[i].shape[axis] = size;
        }
    }
    ag_tensor made;
    AG_TRY(ag_correlation_infer(&tensors[0], &tensors[1], attrs, AG_NCHW, &made));
    *result = ag_like(inputs[0]);
    for (int axis = 0; axis < result->rank; axis++) {
        const bool is_channel = axis == result->rank - 3;
        if (is_channel || result->shape[axis] != AG_OPEN) result->shape[axis] = made.shape[axis];
    }
    return AG_OK;
}

static void plan_correlation(ag_builder *builder, const ag_node *node, const ag_view *const *inputs,
                             ag_view *result) {
    const ag_correlation_options options = options_of(node);
    const ag_view a = ag_as_type(builder, inputs[0], AG_FLOAT32);
    const ag_view b = ag_as_type(builder, inputs[1], AG_FLOAT32);
    const ag_axes channel = {.count = 1, .at = {result->rank - 3}};
    *result = ag_new_tensor(builder, result, AG_FLOAT32, ag_moved_last(&channel, result->rank));
    AG_EMIT(builder, &ag_correlation_operation, &options, *result, a, b);
}

const ag_primitive ag_correlation_primitive = {
    .name = "correlation",
    AG_ATTRIBUTES(correlation_attributes, correlation_fields),
    .min_inputs = 2,
    .max_inputs = 2,
    .results = 1,
    .infer = infer_correlation,
    .plan = plan_correlation};
