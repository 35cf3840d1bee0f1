# armgemm_model.h and armgemm_graph.h, for Cython.
from libc.stdint cimport int64_t, uint64_t

from .c_api cimport ag_frame_options, ag_status, ag_tensor, ag_type

cdef extern from "armgemm_model.h" nogil:
    enum: AG_OPEN

    ctypedef struct ag_model
    ctypedef struct ag_session

    ctypedef struct ag_port:
        const char *name
        ag_type type
        int64_t rank
        const int64_t *shape
        const char *const *size_names
        const ag_frame_options *frames

    ctypedef struct ag_metadata:
        const char *key
        const char *value
        int64_t value_bytes

    ctypedef struct ag_model_info:
        const ag_port *inputs
        int64_t input_count
        const ag_port *outputs
        int64_t output_count
        const ag_metadata *metadata
        int64_t metadata_count

    ctypedef struct ag_model_limits:
        double max_bytes, max_operations, max_trips

    const ag_model_info *ag_model_get_info(const ag_model *)
    void ag_model_destroy(ag_model *)
    ag_status ag_session_create(const ag_model *, ag_session **)
    ag_status ag_session_run(ag_session *, const ag_tensor *, ag_tensor *)
    void ag_session_destroy(ag_session *)
    ag_model_limits ag_get_model_limits()
    ag_status ag_set_model_limits(const ag_model_limits *)

cdef extern from "armgemm_graph.h" nogil:
    enum: AG_VIEW_RANK, AG_MAX_RESULTS, AG_MAX_TERMS, AG_MAX_MAPPED, AG_KERNEL_BYTES
    const int64_t AG_UNKNOWN

    ctypedef struct ag_array:
        void *data
        ag_type type
        int rank
        bint is_partial
        int64_t shape[AG_VIEW_RANK]
        int64_t strides[AG_VIEW_RANK]

    ctypedef struct ag_node_call:
        const void *primitive
        int64_t primitive_bytes
        const ag_array *inputs
        int input_count
        ag_array results[AG_MAX_RESULTS]
        int result_count
        void *memory[AG_MAX_RESULTS]

    ag_status ag_infer_call(ag_node_call *)
    ag_status ag_evaluate_call(ag_node_call *)

    ctypedef enum ag_precision: AG_AS_SAVED

    ctypedef struct ag_model_parts:
        const void *tables
        int64_t table_bytes
        const ag_array *constants
        int64_t constant_count
        ag_precision precision
        ag_status (*fetch)(void *, int64_t, void *, int64_t) noexcept
        void (*release)(void *, int64_t) noexcept
        void *context

    const char *ag_precision_name(int64_t)
    ag_status ag_model_from_parts(const ag_model_parts *, ag_model **)
    ag_status ag_model_open(const char *, const void *, int64_t, ag_precision, ag_model **)
    const char *ag_frame_format_name(int64_t)
    const char *ag_fit_name(int64_t)
    const char *ag_yuv_name(int64_t)
    ag_status ag_model_set_frames(ag_model *, int64_t, const ag_frame_options *)
    ag_model_parts ag_model_get_parts(const ag_model *)
    ag_array ag_model_constant(const ag_model *, int64_t)
    ag_status ag_model_read_constant(const ag_model *, int64_t, const ag_array *)
    void ag_checksum(const void *, int64_t, uint64_t *)

    ctypedef struct ag_step_time:
        const char *node
        char kernel[AG_KERNEL_BYTES]
        ag_array result
        double seconds

    void ag_session_forgo_feedback(ag_session *)
    void *ag_session_take_output(ag_session *, int)
    void ag_session_set_profiling(ag_session *, bint)
    const ag_step_time *ag_session_profile(const ag_session *, int64_t *)
