#include "gemm/packing.h"

#include <string.h>

#include "runtime/cpu.h"
#include "runtime/integers.h"

// The columns that make one panel, in plain and in packed form.
typedef struct panel {
    ag_image plain;
    ag_image packed;
} panel;

static panel panel_at(const ag_kernels *kernels, const ag_image *plain, char *packed,
                      int64_t first) {
    const ag_gemm_kernel *gemm = &kernels->gemm;
    const int64_t width = ag_min(gemm->panel, plain->size[AG_C] - first);
    const int64_t *size = plain->size;
    const int64_t padded_size[] = {size[AG_N], size[AG_H], size[AG_W],
                                   ag_round_up(width, gemm->lanes)};
    char *start = packed + first * ag_pixels(size) * gemm->element_bytes;
    panel both = {.plain = *plain, .packed = ag_dense_image(start, kernels->input, padded_size)};
    ag_narrow(&both.plain, AG_C, first, width, 1);
    both.packed.size[AG_C] = width;
    return both;
}

// Packs a row-major float32 matrix. It takes a few rows across all panels at a time, so that the
// source is read as a few long streams.
static void pack_rows(const ag_gemm_kernel *gemm, char *packed, const ag_image *plain) {
    enum { ROWS_AT_ONCE = 16 };
    const int64_t rows = plain->size[AG_W];
    const int64_t columns = plain->size[AG_C];
    const int64_t stride = plain->stride[AG_W];
    for (int64_t row = 0; row < rows; row += ROWS_AT_ONCE) {
        for (int64_t first = 0; first < columns; first += gemm->panel) {
            const int64_t width = ag_min(gemm->panel, columns - first);
            const int64_t row_bytes = ag_packed_row_bytes(gemm, width);
            ag_vector->copy_rows(
                packed + first * rows * 4 + row * row_bytes, plain->data + row * stride + first * 4,
                (ag_loop){ag_min(ROWS_AT_ONCE, rows - row), stride, row_bytes}, width);
        }
    }
}

void ag_pack(const ag_kernels *kernels, char *packed, const ag_image *plain) {
    AG_ASSERT(ag_is_float(kernels->input));
    const ag_gemm_kernel *gemm = &kernels->gemm;
    const int64_t columns = plain->size[AG_C];
    const int64_t rows = ag_pixels(plain->size);
    if (columns & (gemm->lanes - 1)) {  // the last panel's padding must be zeros
        const int64_t last = columns & -gemm->panel;
        memset(packed + last * rows * gemm->element_bytes, 0,
               (size_t)(rows * ag_packed_row_bytes(gemm, columns - last)));
    }
    if (kernels->input == AG_FLOAT32 && rows == plain->size[AG_W] &&
        ag_is_kernel_ready(plain, AG_FLOAT32)) {
        pack_rows(gemm, packed, plain);
        return;
    }
    for (int64_t first = 0; first < columns; first += gemm->panel) {
        const panel both = panel_at(kernels, plain, packed, first);
        ag_copy_image(&both.packed, &both.plain);
    }
}

void ag_unpack(const ag_kernels *kernels, const ag_image *plain, const char *packed) {
    for (int64_t first = 0; first < plain->size[AG_C]; first += kernels->gemm.panel) {
        const panel both = panel_at(kernels, plain, (char *)packed, first);
        ag_copy_image(&both.plain, &both.packed);
    }
}
