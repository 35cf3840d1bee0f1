// armgemm's models: load an .agm file, and run it. `armgemm convert` makes such a file of an ONNX
// one.
//
// As in armgemm.h, no call prints or aborts, and ag_error_message says why one failed. A file is
// not trusted: one that is damaged or hostile gets an error.
#ifndef ARMGEMM_MODEL_H
#define ARMGEMM_MODEL_H

#include "armgemm.h"

#ifdef __cplusplus
extern "C" {
#endif

// ---- Models

// It does not change once it is loaded, so any number of threads may share it.
typedef struct ag_model ag_model;

// Both take all that they need, so the file or the memory may go afterwards.
AG_API ag_status ag_model_load(const char *path, ag_model **model);
AG_API ag_status ag_model_from_memory(const void *data, int64_t bytes, ag_model **model);
// Its sessions must have been destroyed. NULL is allowed.
AG_API void ag_model_destroy(ag_model *model);

#define AG_OPEN (-1)  // a size that may differ from one run to the next

// An input or an output. All that it points to lives as long as the model, and text is UTF-8.
typedef struct ag_port {
    const char *name;
    ag_type type;
    int64_t rank;
    const int64_t *shape;
    const char *const *size_names;  // for each axis: what the source calls its size if that is open
    // Unless this is NULL, the input takes frames of any size, or a batch of them, as ag_preprocess
    // does. `type` and `shape` are then those of what they become.
    const ag_frame_options *frames;
} ag_port;

typedef struct ag_metadata {
    const char *key;
    const char *value;  // it ends with a NUL, and may have more of those within
    int64_t value_bytes;
} ag_metadata;

typedef struct ag_model_info {
    const ag_port *inputs;
    int64_t input_count;
    const ag_port *outputs;
    int64_t output_count;
    const ag_metadata *metadata;
    int64_t metadata_count;
} ag_model_info;

AG_API const ag_model_info *ag_model_get_info(const ag_model *model);

// ---- Sessions

// One caller's plans and memory. Give each thread that runs a model its own.
typedef struct ag_session ag_session;

AG_API ag_status ag_session_create(const ag_model *model, ag_session **session);
// Takes a tensor of any strides for each input, and describes each output. Those are row-major, and
// lie in the session's memory until its next run, to which they may be inputs. After its first run
// at a size it allocates nothing, unless a shape depends on data. docs/deploying.md has the two
// things that allocate the first time that they happen.
AG_API ag_status ag_session_run(ag_session *session, const ag_tensor *inputs, ag_tensor *outputs);
// NULL is allowed.
AG_API void ag_session_destroy(ag_session *session);

// ---- Limits

// What any one model may ask of the process. Past one, loading or running fails. They are kept to
// about seven digits, and may be infinite.
typedef struct ag_model_limits {
    double max_bytes;  // of its weights, and of a session's tensors; at first 3/4 of the memory
    double max_operations;  // multiply-adds and elements, in one run; at first 2^44
    double max_trips;       // of all its loops, in one run; at first 2^22
} ag_model_limits;

AG_API ag_model_limits ag_get_model_limits(void);
AG_API ag_status ag_set_model_limits(const ag_model_limits *limits);

#ifdef __cplusplus
}
#endif
#endif
