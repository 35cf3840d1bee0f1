# The sessions that run models.


@cython.final
@cython.no_gc
cdef class Session:
    """Plans and memory for a model, for one thread at a time."""

    cdef ag_session *session
    cdef PackedModel model
    cdef ag_tensor *tensors  # the inputs, and then the outputs
    cdef Py_ssize_t input_count, output_count

    def __cinit__(self, PackedModel model not None):
        check(ag_session_create(model.model, &self.session))
        ag_session_forgo_feedback(self.session)
        cdef const ag_model_info *info = ag_model_get_info(model.model)
        self.model, self.input_count, self.output_count = model, info.input_count, info.output_count
        count = self.input_count + self.output_count
        self.tensors = <ag_tensor *>PyMem_Calloc(count + 1, sizeof(ag_tensor))
        if not self.tensors:
            raise MemoryError()

    def __dealloc__(self):
        ag_session_destroy(self.session)
        PyMem_Free(self.tensors)

    def run(self, list inputs not None, bint profiles=False):
        """Takes arrays in this machine's byte order, and returns a list of new ones."""
        if len(inputs) != self.input_count:
            raise TypeError(f"there are {len(inputs)} inputs, and not {self.input_count}")
        cdef ag_tensor *outputs = self.tensors + self.input_count
        cdef Py_buffer buffer
        cdef Memory memory
        cdef Py_ssize_t i
        for i in range(self.input_count):
            kind = type_code(inputs[i].dtype)
            PyObject_GetBuffer(inputs[i], &buffer, PyBUF_STRIDES)
            describe_buffer(&self.tensors[i], &buffer, kind)
            PyBuffer_Release(&buffer)
        ag_session_set_profiling(self.session, profiles)
        with nogil:
            status = ag_session_run(self.session, self.tensors, outputs)
        check(status)
        results = []
        for i in range(self.output_count):
            memory = Memory.__new__(Memory)
            memory.owned = ag_session_take_output(self.session, i)
            memory.start, memory.size = <char *>outputs[i].data, ag_tensor_bytes(&outputs[i])
            shape, dtype = shape_of(&outputs[i]), ELEMENT_DTYPES[outputs[i].type]
            results.append(ndarray(shape, dtype, memory if memory.size else None))
        return results

    def profile(self):
        """The node, kernel, result shape and seconds of each step of the latest run."""
        cdef int64_t count
        cdef const ag_step_time *steps = ag_session_profile(self.session, &count)
        return [
            (
                (<bytes>steps[i].node).decode(errors="replace"), <const char *>steps[i].kernel,
                sizes_of(&steps[i].result), steps[i].seconds,
            )
            for i in range(count)
        ]
