#include "ops/matmul.h"

#include <stddef.h>

#include "ops/quantization.h"
#include "runtime/cpu.h"
#include "runtime/range_flags.h"
#include "runtime/tuning.h"
#include "tensor/half_range.h"
#include "tensor/output.h"

// ---- Inference

static ag_status check_operand(const char *name, const ag_tensor *operand) {
    AG_TRY(ag_check_shape(name, operand));
    AG_REQUIRE(operand->rank >= 1, "%s is a scalar, but must have at least one axis", name);
    return ag_check_numbers(name, operand, true);
}

// The size of an axis counted from the end, where a missing one is 1.
static int64_t size_from_end(const ag_tensor *tensor, int64_t back) {
    return back <= tensor->rank ? tensor->shape[tensor->rank - back] : 1;
}

// An axis of size 1 broadcasts, so its stride is 0.
static int64_t stride_from_end(const ag_tensor *tensor, int64_t back) {
    return size_from_end(tensor, back) == 1 ? 0 : tensor->strides[tensor->rank - back];
}

ag_status ag_matmul_infer(const ag_tensor *a, const ag_tensor *b, ag_tensor *out) {
    AG_REQUIRE_GIVEN(out);
    AG_TRY(check_operand("a", a));
    AG_TRY(check_operand("b", b));
    AG_TRY(ag_check_factor("b", b, a->type));
    const int64_t depth = size_from_end(a, 1);
    const int64_t b_rows = size_from_end(b, ag_min(b->rank, 2));
    AG_REQUIRE(depth == b_rows,
               "a of shape %s has %" PRId64 " columns, but b of shape %s has %" PRId64 " rows",
               AG_SHAPE(a), depth, AG_SHAPE(b), b_rows);
    int64_t rank = 0;
    for (int64_t back = ag_max(a->rank, b->rank); back > 2; back--) {
        const int64_t left = size_from_end(a, back);
        const int64_t right = size_from_end(b, back);
        AG_REQUIRE(left == right || left == 1 || right == 1,
                   "the leading axes of a of shape %s and b of shape %s do not broadcast",
                   AG_SHAPE(a), AG_SHAPE(b));
        out->shape[rank++] = left == 1 ? right : left;
    }
    if (a->rank > 1) out->shape[rank++] = size_from_end(a, 2);
    if (b->rank > 1) out->shape[rank++] = size_from_end(b, 1);
    out->type = ag_result_type(a->type, NULL);
    out->rank = rank;
    return ag_describe_result(out);
}

ag_status ag_infer_gemm(const ag_tensor *a, const ag_tensor *b, const ag_tensor *c, float alpha,
                        ag_tensor *out) {
    AG_TRY(ag_matmul_infer(a, b, out));
    if (c || alpha != 1) AG_TRY(ag_check_numbers("with alpha or c, a", a, false));
    if (!c) return AG_OK;
    AG_TRY(ag_check_shape("c", c));
    AG_TRY(ag_check_type("c", c, out->type));
    for (int64_t back = 1; back <= c->rank; back++) {
        const int64_t size = size_from_end(c, back);
        AG_REQUIRE(c->rank <= out->rank && (size == 1 || size == size_from_end(out, back)),
                   "c has shape %s, which does not broadcast to the result's %s", AG_SHAPE(c),
                   AG_SHAPE(out));
    }
    return AG_OK;
}

// ---- Preparing

// A vector on the left is a matrix of one row, and on the right of one column. The result lacks
// that axis.
static void describe_product(ag_product *product, const ag_gemm_tensors *tensors) {
    const ag_tensor *a = tensors->a;
    const ag_tensor *b = tensors->b;
    const ag_tensor *out = tensors->out;
    const ag_tensor *addend = tensors->c ? tensors->c : out;  // which then is not read
    const bool has_rows = a->rank > 1;
    const bool has_columns = b->rank > 1;
    const int64_t rows = size_from_end(a, 2);
    const int64_t depth = size_from_end(a, 1);
    const int64_t columns = has_columns ? size_from_end(b, 1) : 1;
    product->matrices[AG_A] =
        ag_matrix(a->data, a->type, rows, stride_from_end(a, 2), depth, stride_from_end(a, 1));
    product->matrices[AG_B] =
        ag_matrix(b->data, b->type, depth, stride_from_end(b, 1 + has_columns), columns,
                  has_columns ? stride_from_end(b, 1) : 0);
    const int results[] = {AG_OUT, AG_ADDEND};
    for (int i = 0; i < 2; i++) {
        const ag_tensor *tensor = results[i] == AG_OUT ? out : addend;
        product->matrices[results[i]] =
            ag_matrix(tensor->data, tensor->type, rows,
                      has_rows ? stride_from_end(tensor, 1 + has_columns) : 0, columns,
                      has_columns ? stride_from_end(tensor, 1) : 0);
    }
    const int64_t matrix_axes = has_rows + has_columns;
    product->batch_axes = 0;
    for (int64_t back = 1; back + matrix_axes <= out->rank; back++) {
        const int64_t size = size_from_end(out, back + matrix_axes);
        if (size == 1) continue;
        product->batch[product->batch_axes++] =
            (ag_batch_axis){.size = size,
                            .strides = {[AG_A] = stride_from_end(a, back + 2),
                                        [AG_B] = stride_from_end(b, back + 2),
                                        [AG_OUT] = stride_from_end(out, back + matrix_axes),
                                        [AG_ADDEND] = stride_from_end(addend, back + matrix_axes)}};
    }
    ag_join_batch(product);
}

// A small float16 product takes less time to convert to float32 than to pack. And the packed routes
// neither scale nor add.
static bool takes_packed_kernels(const ag_gemm_tensors *tensors, float alpha) {
    const ag_tensor *a = tensors->a;
    const ag_tensor *b = tensors->b;
    if (a->type != AG_FLOAT16) return ag_is_byte(a->type);
    if (!ag_f16 || tensors->c || alpha != 1 || b->rank == 1) return false;
    const int64_t columns = size_from_end(b, 1);
    const double products =
        (double)size_from_end(a, 2) * (double)size_from_end(b, 2) * (double)columns;
    return columns >= ag_f16->gemm.lanes && products >= (double)ag_tuned->gemm.min_float16_products;
}

static bool has_many_small_bs(const ag_tensor *b) {
    return b->rank > 2 && ag_fits_packed_batch(b->type, size_from_end(b, 2), size_from_end(b, 1));
}

void ag_prepare_gemm(ag_gemm_schedule *schedule, const ag_gemm_tensors *tensors, float alpha,
                     float beta) {
    _Static_assert(!offsetof(ag_product_schedule, product) && !offsetof(ag_batch_schedule, product),
                   "the schedules of all routes start with the product");
    ag_product *product = &schedule->by_layers;
    describe_product(product, tensors);
    product->alpha = alpha;
    product->beta = tensors->c ? beta : 0;
    if (!takes_packed_kernels(tensors, alpha)) {
        schedule->route = AG_IN_FLOAT32;
        ag_prepare_product(&schedule->floats);
    } else if (ag_batch_size(product) > 1 && has_many_small_bs(tensors->b)) {
        schedule->route = AG_AS_PACKED_BATCH;
        ag_prepare_batch(&schedule->batch);
    } else {
        schedule->route = AG_BY_LAYERS;
    }
}

// ---- Executing

static ag_tensor tensor_of(const ag_image *matrix) {
    return (ag_tensor){.data = matrix->data,
                       .type = matrix->type,
                       .rank = 2,
                       .shape = {matrix->size[AG_W], matrix->size[AG_C]},
                       .strides = {matrix->stride[AG_W], matrix->stride[AG_C]}};
}

static ag_status multiply_by_layers(const ag_product *product, char *const data[AG_OPERANDS]) {
    ag_layer *layer = NULL;
    const char *packed_from = NULL;  // the B that the layer has
    ag_status status = AG_OK;
    for (int64_t n = 0; status == AG_OK && n < ag_batch_size(product); n++) {
        ag_image matrices[AG_OPERANDS];
        ag_batch_matrices(product, data, n, matrices);
        if (!layer || matrices[AG_B].data != packed_from) {
            const ag_tensor b = tensor_of(&matrices[AG_B]);
            ag_layer_destroy(layer);
            layer = NULL;
            packed_from = b.data;
            status = ag_dense_create(&b, NULL, NULL, NULL, &layer);
        }
        const ag_tensor a = tensor_of(&matrices[AG_A]);
        const ag_tensor out = tensor_of(&matrices[AG_OUT]);
        if (status == AG_OK) status = ag_layer_run(layer, &a, NULL, &out);
    }
    ag_layer_destroy(layer);
    return status;
}

// Whether float16 sums that raised these flags must be done again, for any product of the batch.
static bool left_range(const ag_product *product, char *const data[AG_OPERANDS], unsigned flags) {
    if (flags & AG_OVERFLOWED) return true;
    for (int64_t n = 0; flags && n < ag_batch_size(product); n++) {
        ag_image matrices[AG_OPERANDS];
        ag_batch_matrices(product, data, n, matrices);
        if (!ag_outweighs_underflow(&matrices[AG_OUT], matrices[AG_A].size[AG_C])) return true;
    }
    return false;
}

// If the sums leave float16's range, layers do the batch again, as they can take float32 sums.
static ag_status multiply_batch(const ag_batch_schedule *batch, char *const data[AG_OPERANDS]) {
    if (batch->product.matrices[AG_A].type != AG_FLOAT16) return ag_execute_batch(batch, data);
    const unsigned callers_flags = ag_swap_range_flags(0);
    const ag_status status = ag_execute_batch(batch, data);
    const unsigned flags = ag_swap_range_flags(callers_flags);
    AG_TRY(status);
    if (left_range(&batch->product, data, flags)) return multiply_by_layers(&batch->product, data);
    ag_raise_range_flags(flags);
    return AG_OK;
}

ag_status ag_execute_gemm(const ag_gemm_schedule *schedule, const ag_gemm_tensors *tensors) {
    char *const data[] = {[AG_A] = tensors->a->data,
                          [AG_B] = tensors->b->data,
                          [AG_OUT] = tensors->out->data,
                          [AG_ADDEND] = (tensors->c ? tensors->c : tensors->out)->data};
    switch (schedule->route) {
    case AG_IN_FLOAT32: return ag_execute_product(&schedule->floats, data);
    case AG_AS_PACKED_BATCH: return multiply_batch(&schedule->batch, data);
    case AG_BY_LAYERS: return multiply_by_layers(&schedule->by_layers, data);
    }
    AG_UNREACHABLE();
}

// ---- The public calls

typedef struct gemm_call {
    ag_gemm_tensors tensors;
    float alpha;
    float beta;
} gemm_call;

static ag_status compute(const void *context, const ag_tensor *out) {
    const gemm_call *call = context;
    ag_gemm_tensors tensors = call->tensors;
    tensors.out = out;
    ag_gemm_schedule schedule;
    ag_prepare_gemm(&schedule, &tensors, call->alpha, call->beta);
    return ag_execute_gemm(&schedule, &tensors);
}

ag_status ag_gemm(const ag_tensor *a, const ag_tensor *b, const ag_tensor *c, float alpha,
                  float beta, const ag_tensor *out) {
    ag_tensor expected;
    AG_TRY(ag_infer_gemm(a, b, c, alpha, &expected));
    if (c) AG_TRY(ag_check_tensor("c", c));  // even if it will not be read
    AG_TRY(ag_cpu_init());
    const ag_gemm_tensors tensors = {.a = a, .b = b, .c = beta == 0 ? NULL : c};
    // A later product of a batch can fail: to allocate its layer, or if its sum overflows. Any
    // batch in float16 may have to be done again by layers.
    const bool packs_again = takes_packed_kernels(&tensors, alpha) && b->rank > 2 &&
                             (a->type == AG_FLOAT16 || !has_many_small_bs(b));
    const bool may_overflow = ag_is_byte(a->type) && size_from_end(a, 1) > INT32_MAX / (255 * 255);
    const ag_call call = {.compute = compute,
                          .context = &(gemm_call){tensors, alpha, beta},
                          .inputs = {{"a", a}, {"b", b}, {"c", tensors.c}},
                          .fails_late = packs_again || may_overflow};
    return ag_produce(&call, &expected, out);
}

ag_status ag_matmul(const ag_tensor *a, const ag_tensor *b, const ag_tensor *out) {
    return ag_gemm(a, b, NULL, 1, 0, out);
}
