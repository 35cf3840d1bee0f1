// The packed form of a float matrix B, as the GEMM kernel reads it. docs/architecture.md draws it.
#pragma once

#include "kernels/table.h"
#include "tensor/image.h"

// The bytes of one row of a packed matrix with this many columns, which is padded to whole vectors.
static inline int64_t ag_packed_row_bytes(const ag_gemm_kernel *gemm, int64_t columns) {
    return ((columns + gemm->lanes - 1) & -gemm->lanes) * gemm->element_bytes;
}

// Move a matrix between plain and packed form, for float kernels. The pixels of `plain` are its
// rows, and it may have any strides and either type of float.
void ag_pack(const ag_kernels *kernels, char *packed, const ag_image *plain);
void ag_unpack(const ag_kernels *kernels, const ag_image *plain, const char *packed);
