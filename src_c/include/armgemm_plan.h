// A plan: a whole network at one input size, as plain data. The Python package makes plans from
// ONNX files. This header is not installed, and may change in any release.
#ifndef ARMGEMM_PLAN_H
#define ARMGEMM_PLAN_H

#include "armgemm.h"

#define AG_VIEW_RANK 8
#define AG_STEP_VIEWS 5
#define AG_CHAIN_STEPS 6

// A tensor at an offset from one of the base addresses that a run is given.
typedef struct ag_view {
    int32_t base;  // negative for an operand that is absent
    ag_type type;
    int8_t rank;
    int64_t offset, shape[AG_VIEW_RANK], strides[AG_VIEW_RANK];
    float scale;  // an integer q stands for (q - zero_point) * scale, where a step converts it
    int32_t zero_point;
} ag_view;

// Comments list a step's inputs. Images are indexed as NCHW, whatever their strides.
typedef enum ag_operation {
    // Element by element, then the step's activation. All views have one shape. The arithmetic is
    // in float32, to and from which float16 and bytes are converted on the way.
    AG_OP_ACTIVATE,
    AG_OP_ABS,
    AG_OP_SQRT,
    AG_OP_EXP,
    AG_OP_ERF,
    AG_OP_TANH,
    AG_OP_ADD,
    AG_OP_SUBTRACT,
    AG_OP_MULTIPLY,
    AG_OP_DIVIDE,
    AG_OP_MINIMUM,
    AG_OP_MAXIMUM,
    AG_OP_POWER,
    AG_OP_PRELU,
    AG_OP_MULTIPLY_ADD,
    AG_OP_CAST,
    // Along the last axis. All views have one shape, so a reduction's result is broadcast.
    AG_OP_SOFTMAX,
    AG_OP_LAYER_NORM,  // x, scale, bias
    AG_OP_SUM,
    AG_OP_ARGMAX,
    AG_OP_LAST_ARGMAX,
    // Whole tensors.
    AG_OP_COPY,
    AG_OP_QUANTIZE,
    AG_OP_DEQUANTIZE,
    AG_OP_LAYER,           // x, residual
    AG_OP_CONV,            // x, weight, bias: packed anew on each run
    AG_OP_CONV_TRANSPOSE,  // likewise
    AG_OP_GEMM,            // a, b, c
    AG_OP_POOL,
    AG_OP_GLOBAL_POOL,
    AG_OP_CORRELATION,
    // x, then the row and the column to read for each (image, y, x) of the result. Those are
    // float32 if they are normalized, and else float64.
    AG_OP_SAMPLE,
    AG_OPERATIONS,
} ag_operation;

typedef enum ag_border { AG_BORDER_ZEROS, AG_BORDER_NEAREST, AG_BORDER_REFLECT } ag_border;

typedef struct ag_sampling {
    ag_border border;
    bool normalized;     // coordinates run from -1 to 1, rather than count pixels
    bool align_corners;  // -1 and 1 are the centres of the outer pixels, rather than their edges
} ag_sampling;

typedef struct ag_step {
    ag_operation operation;
    ag_view views[AG_STEP_VIEWS];  // the result, then the inputs, with which it shares no byte
    ag_activation activation;
    ag_layer *layer;
    ag_conv2d_options convolution;
    ag_pool2d_attributes pooling;
    ag_correlation_attrs correlation;
    ag_sampling sampling;
    float alpha, beta, epsilon;
    // Only the next step reads the result, and may take it a few rows at a time. Such a chain has
    // up to AG_CHAIN_STEPS steps on images: element by element, or convolutions. Its last result
    // shares no byte with what any of them reads from outside it.
    bool feeds_next;
} ag_step;

AG_API const char *ag_operation_name(ag_operation operation);

// Runs steps in order, trusting that their views lie within the memory at `bases`. Threads may
// share the steps. `seconds` is NULL, or takes the time of each. It stops early, with `*in_range`
// false, after a step whose float16 result overflows, or underflows in every element.
AG_API ag_status ag_run_steps(const ag_step *steps, int64_t count, char *const *bases,
                              double *seconds, bool *in_range);

#endif
