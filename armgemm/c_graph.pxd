# armgemm_graph.h, for Cython.
from libc.stdint cimport int64_t

from .c_api cimport ag_status, ag_type

cdef extern from "armgemm_graph.h" nogil:
    enum: AG_VIEW_RANK, AG_MAX_RESULTS, AG_MAX_TERMS, AG_MAX_MAPPED, AG_OPEN, AG_KERNEL_BYTES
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

    ctypedef struct ag_model

    ctypedef struct ag_model_parts:
        const void *tables
        int64_t table_bytes
        const ag_array *constants
        int64_t constant_count
        void (*release)(void *, int64_t) noexcept
        void *context
        bint rounds

    ag_status ag_model_from_parts(const ag_model_parts *, ag_model **)
    ag_status ag_model_unpack(const ag_model *, int64_t, const ag_array *)
    void ag_model_destroy(ag_model *)

    ctypedef struct ag_session

    ctypedef struct ag_step_time:
        const char *node
        char kernel[AG_KERNEL_BYTES]
        ag_array result
        double seconds

    ag_status ag_session_create(const ag_model *, ag_session **)
    ag_status ag_session_run(ag_session *, const ag_array *, ag_array *)
    void *ag_session_take_output(ag_session *, int)
    void ag_session_destroy(ag_session *)
    void ag_session_set_profiling(ag_session *, bint)
    const ag_step_time *ag_session_profile(const ag_session *, int64_t *)
