// Matrix products whose operands are used once: shapes and broadcasting. conv/product.c computes.
#include "conv/product.h"
#include "ops/quantization.h"
#include "runtime/cpu.h"
#include "tensor/output.h"

static ag_status check_operand(const char *name, const ag_tensor *operand) {
    AG_TRY(ag_check_shape(name, operand, 0));
    AG_REQUIRE(operand->rank >= 1, "%s is a scalar, but must have at least one axis", name);
    return ag_check_numbers(name, operand, true);
}

// The size of an axis counted from the end, where a missing one is 1.
static int64_t size_from_end(const ag_tensor *tensor, int64_t back) {
    return back <= tensor->rank ? tensor->shape[tensor->rank - back] : 1;
}

static int64_t stride_from_end(const ag_tensor *tensor, int64_t back) {
    return size_from_end(tensor, back) == 1 ? 0 : tensor->strides[tensor->rank - back];
}

ag_status ag_matmul_infer(const ag_tensor *a, const ag_tensor *b, ag_tensor *out) {
    AG_REQUIRE_GIVEN(out);
    AG_TRY(check_operand("a", a));
    AG_TRY(check_operand("b", b));
    AG_TRY(ag_check_factor("b", b, a->type));
    int64_t depth = size_from_end(a, 1), b_rows = size_from_end(b, ag_min(b->rank, 2));
    AG_REQUIRE(depth == b_rows,
               "a of shape %s has %" PRId64 " columns, but b of shape %s has %" PRId64 " rows",
               AG_SHAPE(a), depth, AG_SHAPE(b), b_rows);
    int64_t rank = 0;
    for (int64_t back = ag_max(a->rank, b->rank); back > 2; back--) {
        int64_t left = size_from_end(a, back), right = size_from_end(b, back);
        AG_REQUIRE(left == right || left == 1 || right == 1,
                   "the leading axes of a of shape %s and b of shape %s do not broadcast",
                   AG_SHAPE(a), AG_SHAPE(b));
        out->shape[rank++] = left == 1 ? right : left;
    }
    if (a->rank > 1) out->shape[rank++] = size_from_end(a, 2);
    if (b->rank > 1) out->shape[rank++] = size_from_end(b, 1);
    out->type = ag_result_type(a->type, NULL), out->rank = rank;
    return ag_describe_result(out, 0);
}

static ag_image matrix(const ag_tensor *tensor, int64_t rows, int64_t row_stride, int64_t columns,
                       int64_t column_stride) {
    return (ag_image){
        tensor->data, tensor->type, {1, 1, rows, columns}, {0, 0, row_stride, column_stride}};
}

static ag_tensor matrix_at(const ag_image *matrix, int64_t offset) {
    return (ag_tensor){matrix->data ? matrix->data + offset : NULL,
                       matrix->type,
                       2,
                       {matrix->size[AG_W], matrix->size[AG_C]},
                       {matrix->stride[AG_W], matrix->stride[AG_C]}};
}

// Integer and float16 kernels need packed weights, so each B becomes a dense layer.
static ag_status multiply_by_layers(ag_product *product) {
    ag_join_batch(product);
    ag_layer *layer = NULL;
    ag_status status = AG_OK;
    for (int64_t n = 0, packed = 0; status == AG_OK && n < ag_batch_size(product); n++) {
        int64_t offsets[AG_OPERANDS];
        ag_batch_offsets(product, n, offsets);
        ag_tensor operands[AG_ADDEND];
        for (int i = 0; i < AG_ADDEND; i++) {
            operands[i] = matrix_at(&product->matrices[i], offsets[i]);
        }
        if (!layer || offsets[AG_B] != packed) {
            ag_layer_destroy(layer);
            layer = NULL, packed = offsets[AG_B];
            status = ag_dense_create(&operands[AG_B], NULL, NULL, NULL, &layer);
        }
        if (status == AG_OK) status = ag_layer_run(layer, &operands[AG_A], NULL, &operands[AG_OUT]);
    }
    ag_layer_destroy(layer);
    return status;
}

typedef struct gemm_call {
    const ag_tensor *a, *b, *c;
    float alpha, beta;
    bool by_layers;
} gemm_call;

static ag_status compute(const void *context, const ag_tensor *out) {
    const gemm_call *call = context;
    const ag_tensor *a = call->a, *b = call->b, *results[] = {out, call->c ? call->c : out};
    bool has_rows = a->rank > 1, has_columns = b->rank > 1;
    int64_t rows = size_from_end(a, 2), depth = size_from_end(a, 1);
    int64_t columns = has_columns ? size_from_end(b, 1) : 1;
    ag_product product;
    product.alpha = call->alpha, product.beta = call->c ? call->beta : 0;
    product.matrices[AG_A] = matrix(a, rows, stride_from_end(a, 2), depth, stride_from_end(a, 1));
    product.matrices[AG_B] = matrix(b, depth, stride_from_end(b, 1 + has_columns), columns,
                                    has_columns ? stride_from_end(b, 1) : 0);
    for (int i = 0; i < 2; i++) {
        product.matrices[AG_OUT + i] =
            matrix(results[i], rows, has_rows ? stride_from_end(results[i], 1 + has_columns) : 0,
                   columns, has_columns ? stride_from_end(results[i], 1) : 0);
    }
    int64_t own = has_rows + has_columns;
    product.batch_axes = 0;
    for (int64_t back = 1; back + own <= out->rank; back++) {
        if (size_from_end(out, back + own) == 1) continue;
        product.batch[product.batch_axes++] = (ag_batch_axis){
            size_from_end(out, back + own),
            {stride_from_end(a, back + 2), stride_from_end(b, back + 2),
             stride_from_end(out, back + own), stride_from_end(results[1], back + own)}};
    }
    return call->by_layers ? multiply_by_layers(&product) : ag_compute_product(&product);
}

// Smaller products take less time to convert to float32 than a layer takes to make.
static bool repays_halves(const ag_tensor *a, const ag_tensor *b) {
    return a->type == AG_FLOAT16 && ag_cpu_halves && b->rank > 1 &&
           size_from_end(b, 1) >= AG_HALF_LANES &&
           (double)size_from_end(a, 2) * (double)size_from_end(b, 2) *
                   (double)size_from_end(b, 1) >=
               1 << 15;
}

ag_status ag_gemm(const ag_tensor *a, const ag_tensor *b, const ag_tensor *c, float alpha,
                  float beta, const ag_tensor *out) {
    ag_tensor expected;
    AG_TRY(ag_matmul_infer(a, b, &expected));
    if (c || alpha != 1) AG_TRY(ag_check_numbers("with alpha or c, a", a, false));
    if (c) {
        AG_TRY(ag_check_shape("c", c, 0));
        AG_TRY(ag_check_type("c", c, expected.type));
        for (int64_t back = 1; back <= c->rank; back++) {
            int64_t size = size_from_end(c, back);
            AG_REQUIRE(
                c->rank <= expected.rank && (size == 1 || size == size_from_end(&expected, back)),
                "c has shape %s, which does not broadcast to the result's %s", AG_SHAPE(c),
                AG_SHAPE(&expected));
        }
    }
    if (beta == 0) c = NULL;
    AG_TRY(ag_cpu_init());
    bool by_layers = ag_is_byte(a->type) || (!c && alpha == 1 && repays_halves(a, b));
    bool may_overflow = ag_is_byte(a->type) && size_from_end(a, 1) > INT32_MAX / (255 * 255);
    ag_call call = {compute, &(gemm_call){a, b, c, alpha, beta, by_layers},
                    .inputs = {{"a", a}, {"b", b}, {"c", c}},
                    .fails_late = (by_layers && b->rank > 2) || may_overflow};
    return ag_produce(&call, &expected, out);
}

ag_status ag_matmul(const ag_tensor *a, const ag_tensor *b, const ag_tensor *out) {
    return ag_gemm(a, b, NULL, 1, 0, out);
}
