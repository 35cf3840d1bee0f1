// Runs a plan: each step's views become tensors, which go to the operator that it names. A step's
// result shares no byte with its inputs, so there is no need for ag_produce.
#include <string.h>

#include "graph/steps.h"
#include "ops/conversion.h"
#include "ops/correlation.h"
#include "ops/layer_run.h"
#include "ops/matmul.h"
#include "ops/pool2d.h"
#include "runtime/clock.h"
#include "runtime/cpu.h"
#include "runtime/error.h"
#include "runtime/range_flags.h"
#include "tensor/copy.h"
#include "tensor/half_range.h"

typedef const ag_tensor *const *operands;

static ag_status run_copy(const ag_step *step, operands tensors) {
    (void)step;
    return ag_copy_tensor(tensors[0], tensors[1]);
}

static ag_status run_conversion(const ag_step *step, operands tensors) {
    const ag_view *integers = &step->views[step->operation == AG_OP_QUANTIZE ? 0 : 1];
    const ag_scaling scaling = {integers->scale, integers->zero_point};
    AG_TRY(ag_check_scaling(scaling, integers->type));
    ag_conversion_schedule schedule;
    ag_prepare_conversion(&schedule, scaling, tensors[0]);
    return ag_execute_conversion(&schedule, tensors[1], tensors[0]);
}

static ag_status check_and_compute(const ag_layer *layer, const ag_layer_tensors *tensors) {
    ag_tensor expected;
    AG_TRY(ag_layer_infer(layer, tensors->x, &expected));
    AG_TRY(ag_check_layer_call(layer, tensors->x, tensors->residual, &expected));
    if (tensors->out->type == AG_FLOAT16) expected.type = AG_FLOAT16;  // even from a float32 layer
    AG_TRY(ag_check_like("out", tensors->out, &expected));
    return ag_compute_layer(layer, tensors);
}

static ag_status run_layer(const ag_step *step, operands tensors) {
    return check_and_compute(step->layer, &(ag_layer_tensors){tensors[1], tensors[2], tensors[0]});
}

static ag_status run_unpacked(const ag_step *step, operands tensors) {
    ag_layer *layer;
    AG_TRY((step->operation == AG_OP_CONV ? ag_conv2d_create : ag_conv_transpose2d_create)(
        tensors[2], tensors[3], &step->convolution, &layer));
    ag_status status = check_and_compute(layer, &(ag_layer_tensors){tensors[1], NULL, tensors[0]});
    ag_layer_destroy(layer);
    return status;
}

static ag_status run_gemm(const ag_step *step, operands tensors) {
    ag_tensor expected;
    AG_TRY(ag_infer_gemm(tensors[1], tensors[2], tensors[3], step->alpha, &expected));
    AG_TRY(ag_check_like("out", tensors[0], &expected));
    const ag_gemm_tensors given = {tensors[1], tensors[2], step->beta == 0 ? NULL : tensors[3],
                                   tensors[0]};
    ag_gemm_schedule schedule;
    ag_prepare_gemm(&schedule, &given, step->alpha, step->beta);
    return ag_execute_gemm(&schedule, &given);
}

static ag_status run_pool(const ag_step *step, operands tensors) {
    ag_pool2d_attributes attributes = step->pooling;
    attributes.global = step->operation == AG_OP_GLOBAL_POOL;
    ag_pool_schedule schedule;
    ag_tensor expected;
    AG_TRY(ag_infer_pool(&schedule, tensors[1], &attributes, AG_NCHW, &expected));
    AG_TRY(ag_check_like("out", tensors[0], &expected));
    ag_prepare_pool(&schedule, tensors[1], tensors[0]);
    return ag_execute_pool(&schedule, tensors[1], tensors[0]);
}

static ag_status run_correlation(const ag_step *step, operands tensors) {
    ag_correlation_schedule schedule;
    ag_tensor expected;
    AG_TRY(ag_infer_correlation(&schedule, tensors[1], tensors[2], &step->correlation,
                                &step->activation, AG_NCHW, &expected));
    AG_TRY(ag_check_like("out", tensors[0], &expected));
    const ag_correlation_tensors given = {tensors[1], tensors[2], tensors[0]};
    ag_prepare_correlation(&schedule, &given);
    return ag_execute_correlation(&schedule, &given);
}

static const struct {
    const char *name;
    ag_status (*run)(const ag_step *step, operands tensors);
} operations[AG_OPERATIONS] = {
    [AG_OP_ACTIVATE] = {"activate", ag_run_rows},
    [AG_OP_ABS] = {"abs", ag_run_rows},
    [AG_OP_SQRT] = {"sqrt", ag_run_rows},
    [AG_OP_EXP] = {"exp", ag_run_rows},
    [AG_OP_ERF] = {"erf", ag_run_rows},
    [AG_OP_TANH] = {"tanh", ag_run_rows},
    [AG_OP_ADD] = {"add", ag_run_rows},
    [AG_OP_SUBTRACT] = {"subtract", ag_run_rows},
    [AG_OP_MULTIPLY] = {"multiply", ag_run_rows},
    [AG_OP_DIVIDE] = {"divide", ag_run_rows},
    [AG_OP_MINIMUM] = {"minimum", ag_run_rows},
    [AG_OP_MAXIMUM] = {"maximum", ag_run_rows},
    [AG_OP_POWER] = {"power", ag_run_rows},
    [AG_OP_PRELU] = {"prelu", ag_run_rows},
    [AG_OP_MULTIPLY_ADD] = {"multiply_add", ag_run_rows},
    [AG_OP_CAST] = {"cast", ag_run_rows},
    [AG_OP_SOFTMAX] = {"softmax", ag_run_rows},
    [AG_OP_LAYER_NORM] = {"layer_norm", ag_run_rows},
    [AG_OP_SUM] = {"sum", ag_run_rows},
    [AG_OP_ARGMAX] = {"argmax", ag_run_rows},
    [AG_OP_LAST_ARGMAX] = {"last_argmax", ag_run_rows},
    [AG_OP_COPY] = {"copy", run_copy},
    [AG_OP_QUANTIZE] = {"quantize", run_conversion},
    [AG_OP_DEQUANTIZE] = {"dequantize", run_conversion},
    [AG_OP_LAYER] = {"layer", run_layer},
    [AG_OP_CONV] = {"conv", run_unpacked},
    [AG_OP_CONV_TRANSPOSE] = {"conv_transpose", run_unpacked},
    [AG_OP_GEMM] = {"gemm", run_gemm},
    [AG_OP_POOL] = {"pool", run_pool},
    [AG_OP_GLOBAL_POOL] = {"global_pool", run_pool},
    [AG_OP_CORRELATION] = {"correlation", run_correlation},
    [AG_OP_SAMPLE] = {"sample", ag_run_sample},
};

const char *ag_operation_name(ag_operation operation) { return operations[operation].name; }

static const ag_tensor *place(const ag_view *view, char *const *bases, ag_tensor *tensor) {
    if (view->base < 0) return NULL;
    tensor->data = bases[view->base] + view->offset;
    tensor->type = view->type, tensor->rank = view->rank;
    memcpy(tensor->shape, view->shape, sizeof view->shape);
    memcpy(tensor->strides, view->strides, sizeof view->strides);
    return tensor;
}

static ag_status run_each(const ag_placed_step *steps, int count, double *seconds, bool *in_range) {
    for (int i = 0; i < count && *in_range; i++) {
        const ag_tensor *result = steps[i].tensors[0];
        const bool halves = result->type == AG_FLOAT16;
        double start = seconds ? ag_seconds() : 0;
        if (halves) ag_swap_range_flags(0);
        AG_TRY(operations[steps[i].step->operation].run(steps[i].step, steps[i].tensors));
        if (halves) *in_range = !ag_f16_out_of_range(result, ag_swap_range_flags(0));
        if (seconds) seconds[i] = ag_seconds() - start;
    }
    return AG_OK;
}

ag_status ag_run_steps(const ag_step *steps, int64_t count, char *const *bases, double *seconds,
                       bool *in_range) {
    const unsigned callers_flags = ag_swap_range_flags(0);
    *in_range = true;
    ag_status status = ag_cpu_init();
    for (const ag_step *step = steps; step < steps + count && status == AG_OK && *in_range;) {
        double *times = seconds ? seconds + (step - steps) : NULL;
        ag_placed_step chain[AG_CHAIN_STEPS];
        int length = 0;
        do {
            ag_placed_step *next = &chain[length++];
            next->step = step;
            for (int v = 0; v < AG_STEP_VIEWS; v++) {
                next->tensors[v] = place(&step->views[v], bases, &next->placed[v]);
            }
        } while (step++->feeds_next);
        bool done = false;
        if (length > 1) status = ag_run_chain(chain, length, &done, times);
        if (!done) status = run_each(chain, length, times, in_range);
    }
    ag_swap_range_flags(callers_flags);
    return status;
}
