#include "gemm/product.h"

int64_t ag_batch_size(const ag_product *product) {
    int64_t size = 1;
    for (int64_t axis = 0; axis < product->batch_axes; axis++) size *= product->batch[axis].size;
    return size;
}

void ag_batch_offsets(const ag_product *product, int64_t n, int64_t offsets[AG_OPERANDS]) {
    for (int i = 0; i < AG_OPERANDS; i++) offsets[i] = 0;
    for (const ag_batch_axis *axis = product->batch; n; axis++) {
        // Most batches have one axis, and a division would show in the time of a tiny product.
        const int64_t index = n < axis->size ? n : n % axis->size;
        for (int i = 0; i < AG_OPERANDS; i++) offsets[i] += index * axis->strides[i];
        n = n < axis->size ? 0 : n / axis->size;
    }
}

void ag_batch_matrices(const ag_product *product, char *const data[AG_OPERANDS], int64_t n,
                       ag_image matrices[AG_OPERANDS]) {
    int64_t offsets[AG_OPERANDS];
    ag_batch_offsets(product, n, offsets);
    for (int i = 0; i < AG_OPERANDS; i++) {
        matrices[i] = product->matrices[i];
        matrices[i].data = data[i] ? data[i] + offsets[i] : NULL;
    }
}

static bool continues_axis(const ag_batch_axis *inner, const ag_batch_axis *outer) {
    for (int i = 0; i < AG_OPERANDS; i++) {
        if (outer->strides[i] != inner->size * inner->strides[i]) return false;
    }
    return true;
}

static bool continues_rows(const ag_product *product, const ag_batch_axis *axis) {
    const int64_t rows = product->matrices[AG_A].size[AG_W];
    for (int i = 0; i < AG_OPERANDS; i++) {
        const bool follows =
            rows == 1 || axis->strides[i] == rows * product->matrices[i].stride[AG_W];
        if (i == AG_B ? axis->strides[i] != 0 : !follows) return false;
    }
    return true;
}

void ag_join_batch(ag_product *product) {
    int64_t joined = 0;
    while (joined < product->batch_axes && continues_rows(product, &product->batch[joined])) {
        const ag_batch_axis *axis = &product->batch[joined];
        for (int i = 0; i < AG_OPERANDS; i++) {
            ag_image *matrix = &product->matrices[i];
            if (i == AG_B) continue;
            if (matrix->size[AG_W] == 1) matrix->stride[AG_W] = axis->strides[i];
            matrix->size[AG_W] *= axis->size;
        }
        joined++;
    }
    int64_t kept = 0;
    for (int64_t i = joined; i < product->batch_axes; i++) {
        if (kept && continues_axis(&product->batch[kept - 1], &product->batch[i])) {
            product->batch[kept - 1].size *= product->batch[i].size;
        } else {
            product->batch[kept++] = product->batch[i];
        }
    }
    product->batch_axes = kept;
}

ag_image ag_transposed_matrix(ag_image matrix) {
    return ag_matrix(matrix.data, matrix.type, matrix.size[AG_C], matrix.stride[AG_C],
                     matrix.size[AG_W], matrix.stride[AG_W]);
}

void ag_transpose_product(ag_product *product) {
    ag_image *matrices = product->matrices;
    const ag_image a = matrices[AG_A];
    matrices[AG_A] = matrices[AG_B];
    matrices[AG_B] = a;
    for (int i = 0; i < AG_OPERANDS; i++) matrices[i] = ag_transposed_matrix(matrices[i]);
    for (int64_t axis = 0; axis < product->batch_axes; axis++) {
        int64_t *strides = product->batch[axis].strides;
        const int64_t a_stride = strides[AG_A];
        strides[AG_A] = strides[AG_B];
        strides[AG_B] = a_stride;
    }
}
