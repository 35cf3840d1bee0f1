// Graphs of primitives, as the Python package compiles and runs them. docs/format.md
// describes their encoding. This header is not installed, and may change in any release.
#ifndef ARMGEMM_GRAPH_H
#define ARMGEMM_GRAPH_H

#include "armgemm_model.h"

#define AG_VIEW_RANK 8        // the most axes that a tensor of a model has
#define AG_MAX_RESULTS 2      // of a primitive other than `if` and `loop`
#define AG_MAX_TERMS 16       // in the expression of a map
#define AG_MAX_MAPPED 15      // the inputs of a map
#define AG_UNKNOWN INT64_MIN  // an element of a partly known list that is not known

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

// Whether what the tables allow to be float16 is so. The last is for a file, which says that
// itself.
typedef enum ag_precision { AG_IN_FULL, AG_IN_HALF, AG_HALF_IF_FASTER, AG_AS_SAVED } ag_precision;

// As `load` takes them. NULL for AG_AS_SAVED and beyond.
AG_API const char *ag_precision_name(int64_t index);

typedef struct ag_model_parts {
    const void *tables;
    int64_t table_bytes;
    const ag_array *constants;
    int64_t constant_count;
    ag_precision precision;

    // One of these two is NULL. With `fetch`, the constants have no data yet, and are row-major
    // but for strides of 0: it fills memory of the model's own with one. With `release`, they are
    // aligned and must outlive the model, unless that says that one has been packed and will not be
    // read again.
    ag_status (*fetch)(void *context, int64_t constant, void *memory, int64_t bytes);
    void (*release)(void *context, int64_t constant);
    void *context;
} ag_model_parts;

// Its ports have no names.
AG_API ag_status ag_model_from_parts(const ag_model_parts *parts, ag_model **model);
// The public calls with a precision. One of `path` and `data` is NULL.
AG_API ag_status ag_model_open(const char *path, const void *data, int64_t bytes,
                               ag_precision precision, ag_model **model);

// The choices of ag_frame_options, as Python and a file name them. NULL for any other number.
AG_API const char *ag_frame_format_name(int64_t index);
AG_API const char *ag_fit_name(int64_t index);
AG_API const char *ag_yuv_name(int64_t index);

// Has an input take frames. The model must have no sessions yet.
AG_API ag_status ag_model_set_frames(ag_model *model, int64_t input,
                                     const ag_frame_options *options);

// What it was made of, less the constants, which the next two give.
AG_API ag_model_parts ag_model_get_parts(const ag_model *model);
// Its `data` is NULL if it is only there packed.
AG_API ag_array ag_model_constant(const ag_model *model, int64_t constant);
// Copies or unpacks it into an array of its type and shape.
AG_API ag_status ag_model_read_constant(const ag_model *model, int64_t constant,
                                        const ag_array *out);

// The two sums with which a file checks a block of its bytes.
AG_API void ag_checksum(const void *data, int64_t bytes, uint64_t sums[2]);

// ---- Sessions

// Says that the caller takes every output, so that none needs room to be fed back.
AG_API void ag_session_forgo_feedback(ag_session *session);
// Hands the memory of an output of the latest run over to the caller, who must free() it.
AG_API void *ag_session_take_output(ag_session *session, int output);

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
