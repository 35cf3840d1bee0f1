// Preparing a layer for tensors of one shape, and executing it. See "Operators" in
// docs/architecture.md for what the two steps ask and promise.
#pragma once

#include "conv/schedule.h"
#include "ops/layer.h"

typedef struct ag_layer_tensors {
    const ag_tensor *x;
    const ag_tensor *residual;  // may be NULL
    const ag_tensor *out;       // either type of float, if the layer is float32 or dense
} ag_layer_tensors;

typedef struct ag_layer_schedule {
    const ag_layer *layer;
    // The bytes of an image that is transposed whole, or 0.
    int64_t transposed_in_bytes;
    int64_t transposed_out_bytes;
    ag_conv_job bias_only;  // writes every output, and so comes first; often empty
    ag_conv_job phases;
    ag_schedule schedules[];
} ag_layer_schedule;

// The size of an ag_layer_schedule for this layer.
int64_t ag_layer_schedule_bytes(const ag_layer *layer);
// After a success the schedule holds transformed weights, and must be released before the layer is
// destroyed.
ag_status ag_prepare_layer(ag_layer_schedule *schedule, const ag_layer *layer,
                           const ag_layer_tensors *tensors);
ag_status ag_execute_layer(const ag_layer_schedule *schedule, const ag_layer_tensors *tensors);
void ag_release_layer(ag_layer_schedule *schedule);

// All three steps, for one call.
ag_status ag_compute_layer(const ag_layer *layer, const ag_layer_tensors *tensors);
// As ag_layer_run, for a result that has been inferred as `expected`.
ag_status ag_run_layer_as(const ag_layer *layer, const ag_layer_tensors *tensors,
                          const ag_tensor *expected);

// Chooses the method that stands for any layer on an input of this type and shape, only to name it.
ag_status ag_preview_layer(ag_schedule *schedule, const ag_layer *layer, const ag_tensor *x);
// Whether this input's type could take an integer sum beyond int32, which executing then refuses.
bool ag_may_overflow(const ag_layer *layer, const ag_tensor *x);
