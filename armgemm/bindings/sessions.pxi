# Compiled models, and the sessions that run them.


cdef void release_constant(void *constants, int64_t index) noexcept with gil:
    array = (<list>constants)[index]
    (<list>constants)[index] = (array.shape, array.dtype)


@cython.final
@cython.no_gc
cdef class PackedModel:
    """The C form of a model. It takes over the list of constants, and lets go of those it packs.

    With `rounds`, what the tables allow to be float16 is so.
    """

    cdef ag_model *model
    cdef readonly bytes tables
    cdef list held  # each constant, or its shape and dtype once it is packed

    def __cinit__(self, bytes tables not None, list constants not None, bint rounds):
        self.tables, self.held = tables, constants
        cdef ag_model_parts parts
        cdef ag_array *arrays = new_arrays(len(constants))
        try:
            for i in range(len(constants)):
                set_array(&arrays[i], constants[i])
            parts.tables, parts.table_bytes = <const char *>tables, len(tables)
            parts.constants, parts.constant_count = arrays, len(constants)
            parts.release, parts.context = release_constant, <void *>constants
            parts.rounds = rounds
            with nogil:
                status = ag_model_from_parts(&parts, &self.model)
        finally:
            PyMem_Free(arrays)
        check(status)

    def __dealloc__(self):
        ag_model_destroy(self.model)

    def constants(self):
        """All the constants, with the packed ones unpacked."""
        cdef ag_array out
        arrays = list(self.held)
        for i in range(len(arrays)):
            if type(arrays[i]) is tuple:
                arrays[i] = new_array(*arrays[i])
                set_array(&out, arrays[i])
                check(ag_model_unpack(self.model, i, &out))
        return arrays


@cython.final
@cython.no_gc
cdef class Session:
    """Plans and memory for a model with so many inputs and outputs, for one thread at a time."""

    cdef ag_session *session
    cdef PackedModel model
    cdef ag_array *arrays  # the inputs, and then the outputs
    cdef Py_ssize_t input_count, output_count

    def __cinit__(self, PackedModel model not None, Py_ssize_t inputs, Py_ssize_t outputs):
        self.model, self.input_count, self.output_count = model, inputs, outputs
        self.arrays = new_arrays(inputs + outputs)
        check(ag_session_create(model.model, &self.session))

    def __dealloc__(self):
        ag_session_destroy(self.session)
        PyMem_Free(self.arrays)

    def run(self, list inputs not None, bint profiles=False):
        """Takes aligned arrays in this machine's byte order, and returns a list of new ones."""
        if len(inputs) != self.input_count:
            raise TypeError(f"there are {len(inputs)} inputs, and not {self.input_count}")
        cdef ag_array *outputs = self.arrays + self.input_count
        cdef Memory memory
        cdef Py_ssize_t i
        for i in range(self.input_count):
            set_array(&self.arrays[i], inputs[i])
        ag_session_set_profiling(self.session, profiles)
        with nogil:
            status = ag_session_run(self.session, self.arrays, outputs)
        check(status)
        results = []
        for i in range(self.output_count):
            memory = Memory.__new__(Memory)
            memory.owned = ag_session_take_output(self.session, i)
            results.append(array_over(memory, &outputs[i]))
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
