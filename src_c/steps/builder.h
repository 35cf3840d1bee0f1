// Collects the steps and the buffers of a plan.
//
// A builder remembers its first failure, and after that adds nothing. So the code that plans a node
// need not check each call. The views that it gets then have the right shapes, but no memory.
#pragma once

#include "steps/step.h"

typedef struct ag_builder {
    ag_status status;
    ag_region region;     // for what the plan keeps
    ag_region transient;  // for steps that have run already
    ag_store steps;       // an array of ag_step
    int64_t step_count;
    ag_buffer *buffers;

    // Counted against the limits. The bytes and the early operations start from the session's own.
    double held_bytes;  // with the early buffers
    double early_operations;
    double operations;  // of the steps

    // Of the node that is being planned.
    const ag_label *label;
    bool is_early;   // its inputs are all known, so its steps run at once
    bool rounds;     // float32 tensors and layers may be float16 in this plan
    bool may_round;  // and so may this node's results
} ag_builder;

static inline ag_step *ag_steps_of(const ag_builder *builder) {
    return (ag_step *)builder->steps.memory;
}

// Records the status of a call, and returns whether all has gone well so far.
bool ag_note(ag_builder *builder, ag_status status);

// A tensor with the shape of `like` and no gaps, whose axes lie in memory in `order`.
ag_view ag_new_tensor(ag_builder *builder, const ag_view *like, ag_type type, ag_axes order);
// The same with a given home. An early one can be filled at once, unless the builder has failed.
ag_view ag_new_tensor_in(ag_builder *builder, ag_home home, const ag_view *like, ag_type type,
                         ag_axes order);
// Known tensors: a list of `count` elements, to be filled, and one float32.
ag_view ag_new_table(ag_builder *builder, ag_type type, int64_t count);
ag_view ag_new_number(ag_builder *builder, float number);

// Adds a step, unless its results are empty. The options are copied.
void ag_emit(ag_builder *builder, const ag_operation *operation, const void *options,
             const ag_view *views, int view_count);
// The same, with the views as further arguments.
#define AG_EMIT(builder, operation, options, ...)                  \
    ag_emit(builder, operation, options, (ag_view[]){__VA_ARGS__}, \
            (int)(sizeof((ag_view[]){__VA_ARGS__}) / sizeof(ag_view)))

// Frees the buffers and the steps, which must hold nothing.
void ag_free_builder(ag_builder *builder);
