// Graphs of primitives, as the Python package compiles and runs them. docs/architecture.md
// describes their encoding. This header is not installed, and may change in any release.
#ifndef ARMGEMM_GRAPH_H
#define ARMGEMM_GRAPH_H

#include "armgemm.h"

#define AG_VIEW_RANK 8        // the most axes that a tensor of a model has
#define AG_MAX_RESULTS 2      // of a primitive other than `if` and `loop`
#define AG_MAX_TERMS 16       // in the expression of a map
#define AG_MAX_MAPPED 15      // the inputs of a map
#define AG_OPEN (-1)          // a size that is not known until the model runs
#define AG_UNKNOWN INT64_MIN  // likewise, an element of a partly known list

// A tensor of a model.
typedef struct ag_array {
    void *data;  // NULL unless its values are known
    ag_type type;
    int rank;         // negative for an optional input that is absent
    bool is_partial;  // it is int64, and some of its elements are AG_UNKNOWN
    int64_t shape[AG_VIEW_RANK];
    int64_t strides[AG_VIEW_RANK];
} ag_array;

// ---- One node, for the compiler

typedef struct ag_node_call {
    const void *primitive;  // encoded, with its attributes
    int64_t primitive_bytes;
    const ag_array *inputs;
    int input_count;

    // The call sets these.
    ag_array results[AG_MAX_RESULTS];
    int result_count;
    // What holds each evaluated result, for the caller to free(). NULL for a view of the first
    // input.
    void *memory[AG_MAX_RESULTS];
} ag_node_call;

// Finds the results' types and shapes. AG_INVALID_TYPE means that no kernel takes an input's type.
AG_API ag_status ag_infer_call(ag_node_call *call);
// Computes the results, from inputs that all have values.
AG_API ag_status ag_evaluate_call(ag_node_call *call);

// ---- Models

// It does not change once it is made, so threads may share it.
typedef struct ag_model ag_model;

typedef struct ag_model_parts {
    const void *tables;
    int64_t table_bytes;
    const ag_array *constants;  // aligned; they must outlive the model, unless it releases them
    int64_t constant_count;
    // Says that a constant has been packed, and will not be read again.
    void (*release)(void *context, int64_t constant);
    void *context;
    bool rounds;  // what the tables allow to be float16 is to be so
} ag_model_parts;

AG_API ag_status ag_model_from_parts(const ag_model_parts *parts, ag_model **model);
// Unpacks a constant that was released, into an array of its type and shape.
AG_API ag_status ag_model_unpack(const ag_model *model, int64_t constant, const ag_array *out);
AG_API void ag_model_destroy(ag_model *model);

// ---- Sessions

// One caller's plans and memory. It must be destroyed before its model.
typedef struct ag_session ag_session;

AG_API ag_status ag_session_create(const ag_model *model, ag_session **session);
// Takes an aligned array for each of the model's inputs, and describes each of its outputs. Those
// are row-major, and live until the next run.
AG_API ag_status ag_session_run(ag_session *session, const ag_array *inputs, ag_array *outputs);
// Hands the memory of an output of the latest run over to the caller, who must free() it.
AG_API void *ag_session_take_output(ag_session *session, int output);
AG_API void ag_session_destroy(ag_session *session);

#define AG_KERNEL_BYTES 128

typedef struct ag_step_time {
    const char *node;
    char kernel[AG_KERNEL_BYTES];
    ag_array result;  // its type and shape
    double seconds;
} ag_step_time;

// Whether runs time their steps.
AG_API void ag_session_set_profiling(ag_session *session, bool on);
// The steps of the latest run. They live until the next.
AG_API const ag_step_time *ag_session_profile(const ag_session *session, int64_t *count);

#endif
