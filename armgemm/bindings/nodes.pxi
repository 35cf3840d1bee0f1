# One node of a graph, for the compiler, and the arrays that a model takes and gives.

from cpython.buffer cimport PyBuffer_FillInfo
from cpython.mem cimport PyMem_Calloc, PyMem_Free
from libc.stdlib cimport free

# The types of a model's tensors.
cdef dict ELEMENT_DTYPES = DTYPES | {
    AG_BOOL: np.dtype("bool"), AG_FLOAT64: np.dtype("float64"), AG_INT16: np.dtype("int16"),
    AG_INT64: np.dtype("int64"), AG_UINT16: np.dtype("uint16"), AG_UINT32: np.dtype("uint32"),
    AG_UINT64: np.dtype("uint64"),
}
cdef dict ELEMENT_TYPES = {dtype: code for code, dtype in ELEMENT_DTYPES.items()}

ELEMENTS = tuple(ELEMENT_TYPES)
MAX_MODEL_RANK = AG_VIEW_RANK
MAX_TERMS = AG_MAX_TERMS
MAX_MAPPED = AG_MAX_MAPPED
UNKNOWN = AG_UNKNOWN


cdef ag_array *new_arrays(Py_ssize_t count) except NULL:
    cdef void *memory = PyMem_Calloc(count + 1, sizeof(ag_array))
    if not memory:
        raise MemoryError()
    return <ag_array *>memory


cdef ag_type type_code(dtype) except *:
    code = ELEMENT_TYPES.get(dtype)
    if code is None:
        raise TypeError(f"an input of type {dtype}")
    return code


cdef int set_kind(ag_array *to, dtype, Py_ssize_t rank) except -1:
    code = type_code(dtype)
    if rank > AG_VIEW_RANK:
        raise ValueError(f"a tensor has {rank} axes, but may have at most {AG_VIEW_RANK}")
    to.type, to.rank, to.is_partial = code, rank, False
    return 0


cdef int set_array(ag_array *to, array) except -1:
    """The array must be aligned. Its address is valid for as long as it lives."""
    cdef Py_buffer buffer
    set_kind(to, array.dtype, array.ndim)
    PyObject_GetBuffer(array, &buffer, PyBUF_STRIDES)
    to.data = buffer.buf
    for axis in range(to.rank):
        to.shape[axis], to.strides[axis] = buffer.shape[axis], buffer.strides[axis]
    PyBuffer_Release(&buffer)
    return 0


cdef tuple sizes_of(const ag_array *array):
    return tuple([
        None if array.shape[axis] == AG_OPEN else array.shape[axis] for axis in range(array.rank)
    ])


cdef tuple strides_of(const ag_array *array):
    return tuple([array.strides[axis] for axis in range(array.rank)])


@cython.final
@cython.no_gc
cdef class Memory:
    """The bytes under an array that C made. It frees `owned`, and keeps `lender` alive."""

    cdef char *start
    cdef Py_ssize_t size
    cdef void *owned
    cdef object lender

    def __getbuffer__(self, Py_buffer *buffer, int flags):
        PyBuffer_FillInfo(buffer, self, self.start, self.size, self.lender is not None, flags)

    def __dealloc__(self):
        free(self.owned)


cdef object array_over(Memory memory, const ag_array *array):
    dtype = ELEMENT_DTYPES[array.type]
    shape = sizes_of(array)
    if 0 in shape:
        return new_array(shape, dtype)
    cdef int64_t reach, before = 0, after = dtype.itemsize
    for axis in range(array.rank):
        reach = (array.shape[axis] - 1) * array.strides[axis]
        before, after = before - min(reach, 0), after + max(reach, 0)
    memory.start, memory.size = <char *>array.data - before, before + after
    return ndarray(shape, dtype, memory, before, strides_of(array))


cdef int set_operand(ag_array *to, operand) except -1:
    if operand is None:
        to.rank = -1
    elif type(operand) is not tuple:
        set_array(to, operand)
    elif len(operand) == 1:
        set_array(to, operand[0])
        to.is_partial = True
    else:
        dtype, shape = operand
        set_kind(to, dtype, len(shape))
        for axis, size in enumerate(shape):
            to.shape[axis] = AG_OPEN if size is None else size
    return 0


cdef int call_node(ag_node_call *call, bytes primitive, list operands, bint evaluates) except -1:
    cdef ag_array *inputs = new_arrays(len(operands))
    try:
        for i in range(len(operands)):
            set_operand(&inputs[i], operands[i])
        call.primitive, call.primitive_bytes = <const char *>primitive, len(primitive)
        call.inputs, call.input_count = inputs, len(operands)
        if not evaluates:
            return check(ag_infer_call(call))
        with nogil:
            status = ag_evaluate_call(call)
        return check(status)
    finally:
        PyMem_Free(inputs)


def infer_node(bytes primitive not None, list operands not None):
    """The dtype and the shape of each result. A TypeError means that no kernel takes an input.

    An operand is None if it is absent, an array if it is known, a tuple of one array if some
    elements of that are UNKNOWN, and else its dtype and shape. An open size is None.
    """
    cdef ag_node_call call
    call_node(&call, primitive, operands, False)
    return [
        (ELEMENT_DTYPES[call.results[i].type], sizes_of(&call.results[i]))
        for i in range(call.result_count)
    ]


def evaluate_node(bytes primitive not None, list operands not None):
    """The results, of operands that are arrays or None. One may be a view of the first operand."""
    cdef ag_node_call call
    cdef Memory memory
    memories = [Memory.__new__(Memory) for _ in range(AG_MAX_RESULTS)]
    call_node(&call, primitive, operands, True)
    for i in range(call.result_count):
        memory = memories[i]
        memory.owned = call.memory[i]
        memory.lender = None if memory.owned else operands[0]
    return [array_over(memories[i], &call.results[i]) for i in range(call.result_count)]
