// Matrix products whose operands are used once.
#pragma once

#include "gemm/float_product.h"
#include "gemm/packed_batch.h"

typedef struct ag_gemm_tensors {
    const ag_tensor *a;
    const ag_tensor *b;
    const ag_tensor *c;  // NULL if there is none, or if beta is 0
    const ag_tensor *out;
} ag_gemm_tensors;

// The integer and float16 kernels need packed weights, which the last two routes make.
typedef enum ag_gemm_route {
    AG_IN_FLOAT32,
    AG_AS_PACKED_BATCH,
    AG_BY_LAYERS,  // each B becomes a dense layer
} ag_gemm_route;

typedef struct ag_gemm_schedule {
    ag_gemm_route route;
    union {
        ag_product_schedule floats;
        ag_batch_schedule batch;
        ag_product by_layers;
    };
} ag_gemm_schedule;

// As ag_matmul_infer, with the checks that `c`, which may be NULL, and `alpha` need.
ag_status ag_infer_gemm(const ag_tensor *a, const ag_tensor *b, const ag_tensor *c, float alpha,
                        ag_tensor *out);
void ag_prepare_gemm(ag_gemm_schedule *schedule, const ag_gemm_tensors *tensors, float alpha,
                     float beta);
ag_status ag_execute_gemm(const ag_gemm_schedule *schedule, const ag_gemm_tensors *tensors);
