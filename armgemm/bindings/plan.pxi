# Plans, which armgemm.graph makes: Python's steps become C's, which one call runs.

from cpython.mem cimport PyMem_Calloc, PyMem_Free

cdef extern from "armgemm_plan.h" nogil:
    ctypedef bint c_bool "bool"
    enum: AG_VIEW_RANK, AG_STEP_VIEWS, AG_CHAIN_STEPS
    ctypedef enum ag_operation: AG_OPERATIONS
    ctypedef enum ag_border: AG_BORDER_ZEROS, AG_BORDER_NEAREST, AG_BORDER_REFLECT

    ctypedef struct ag_view:
        int base, rank
        ag_type type
        int64_t offset
        int64_t shape[AG_VIEW_RANK]
        int64_t strides[AG_VIEW_RANK]
        float scale
        int32_t zero_point

    ctypedef struct ag_sampling:
        ag_border border
        bint normalized, align_corners

    ctypedef struct ag_step:
        ag_operation operation
        ag_view views[AG_STEP_VIEWS]
        ag_activation activation
        ag_layer *layer
        ag_conv2d_options convolution
        ag_pool2d_attributes pooling
        ag_correlation_attrs correlation
        ag_sampling sampling
        float alpha, beta, epsilon
        bint feeds_next

    const char *ag_operation_name(ag_operation)
    ag_status ag_run_steps(const ag_step *, int64_t, char **, double *, c_bool *)

CHAIN_STEPS = AG_CHAIN_STEPS

cdef dict OPERATIONS = {
    ag_operation_name(<ag_operation><int>code): code for code in range(<int>AG_OPERATIONS)
}
cdef dict VIEW_TYPES = {dtype: code for code, dtype in DTYPES.items()} | {
    np.dtype("bool"): AG_BOOL, np.dtype("float64"): AG_FLOAT64, np.dtype("int16"): AG_INT16,
    np.dtype("int64"): AG_INT64, np.dtype("uint16"): AG_UINT16, np.dtype("uint32"): AG_UINT32,
    np.dtype("uint64"): AG_UINT64,
}
cdef dict BORDERS = {
    "zeros": AG_BORDER_ZEROS, "border": AG_BORDER_NEAREST, "reflection": AG_BORDER_REFLECT
}


cdef int set_view(ag_view *to, view) except -1:
    if view is None:
        to.base = -1
        return 0
    cdef tuple shape, strides
    buffer, offset, shape, strides, dtype = <tuple>view
    if len(shape) > AG_VIEW_RANK:
        raise ValueError(f"a tensor has shape {shape}, but may have at most {AG_VIEW_RANK} axes")
    to.base, to.offset, to.rank = buffer.base, buffer.offset + offset, len(shape)
    if dtype not in VIEW_TYPES:
        raise TypeError(f"a tensor is {dtype}, which no step can read")
    to.type = VIEW_TYPES[dtype]
    to.scale = 1
    for axis in range(to.rank):
        to.shape[axis], to.strides[axis] = shape[axis], strides[axis]
    return 0


cdef int set_options(ag_step *step, dict options) except -1:
    if layer := options.get("layer"):  # which has its own activation
        step.layer = (<Layer?>layer).layer
        return 0
    step.activation = to_activation(options.get("activation"))
    step.alpha, step.beta = options.get("alpha", 1), options.get("beta", 1)
    step.epsilon = options.get("epsilon", 0)
    if "scalings" in options:
        for i, scaling in enumerate(options["scalings"][:AG_STEP_VIEWS]):
            if scaling:
                step.views[i].scale, step.views[i].zero_point = scaling[:2]
    elif "pooling" in options:
        step.pooling = (<Pool2dAttributes?>options["pooling"]).value
    elif "correlation" in options:
        step.correlation = (<CorrelationAttrs?>options["correlation"]).value
    elif "border" in options:
        step.sampling.border = BORDERS[options["border"]]
        step.sampling.normalized = options.get("normalized", False)
        step.sampling.align_corners = options.get("align_corners", False)
    elif "groups" in options:
        step.convolution = to_options(
            options["stride"], options["padding"], options["dilation"],
            options.get("output_padding", 0), options["groups"], None, None, "auto", "NCHW",
        )
        step.convolution.single_use = True
    return 0


cdef void *allocate(size_t count, size_t size) except NULL:
    cdef void *memory = PyMem_Calloc(count + 1, size)
    if not memory:
        raise MemoryError()
    return memory


cdef char *address_of(array) except? NULL:
    """Valid for as long as the array lives."""
    cdef Py_buffer buffer
    PyObject_GetBuffer(array, &buffer, PyBUF_RECORDS_RO)
    cdef char *address = <char *>buffer.buf
    PyBuffer_Release(&buffer)
    return address


@cython.final
cdef class Steps:
    """The C form of a plan's steps, whose buffers have been placed.

    `feeding` has the indices of the steps that feed the next in strips.
    """

    cdef ag_step *steps
    cdef int64_t count
    cdef list options  # they own the layers

    def __cinit__(self, steps, feeding):
        self.count, self.options = len(steps), [step.options for step in steps]
        self.steps = <ag_step *>allocate(self.count, sizeof(ag_step))
        cdef ag_step *to = self.steps
        for step in steps:
            to.operation = OPERATIONS[step.operation]
            views = <list?>step.views
            for i in range(AG_STEP_VIEWS):
                set_view(&to.views[i], views[i] if i < len(views) else None)
            set_options(to, step.options)
            to.feeds_next = to - self.steps in feeding
            to += 1

    def __dealloc__(self):
        PyMem_Free(self.steps)

    def run(self, tuple arrays, seconds=None):
        """`arrays` are the bases. `seconds`, a float64 for each step, takes their times.

        Returns False, with the outputs unfinished, if a float16 tensor left its range.
        """
        cdef c_bool in_range
        cdef double *times = NULL if seconds is None else <double *>address_of(seconds)
        cdef char **bases = <char **>allocate(len(arrays), sizeof(char *))
        try:
            for i in range(len(arrays)):
                bases[i] = address_of(arrays[i])
            with nogil:
                status = ag_run_steps(self.steps, self.count, bases, times, &in_range)
        finally:
            PyMem_Free(bases)
        check(status)
        return in_range


def product_shape(a_shape, b_shape):
    """The shape of a matrix product."""
    cdef ag_tensor a, b, expected
    describe_shape(&a, a_shape, AG_FLOAT32, "a")
    describe_shape(&b, b_shape, AG_FLOAT32, "b")
    check(ag_matmul_infer(&a, &b, &expected))
    return shape_of(&expected)


def correlation_shape(a_shape, b_shape, CorrelationAttrs attrs not None):
    """The shape of a correlation in NCHW."""
    cdef ag_tensor a, b, expected
    describe_shape(&a, a_shape, AG_FLOAT32, "a")
    describe_shape(&b, b_shape, AG_FLOAT32, "b")
    check(ag_correlation_infer(&a, &b, &attrs.value, AG_NCHW, &expected))
    return shape_of(&expected)
