# Arrays in and out, through the buffer protocol.

cdef enum:
    CACHE_LINE = 64
    ALIGNED_FROM = 1 << 16

cdef object ndarray = np.ndarray, new_array = np.empty
# The types that operators compute in.
cdef dict DTYPES = {
    AG_FLOAT32: np.dtype("float32"), AG_FLOAT16: np.dtype("float16"), AG_INT8: np.dtype("int8"),
    AG_UINT8: np.dtype("uint8"), AG_INT32: np.dtype("int32"),
}
cdef object FLOAT32 = DTYPES[AG_FLOAT32]


cdef int check(ag_status status) except -1:
    if status == AG_OK:
        return 0
    message = (<bytes>ag_error_message()).decode(errors="replace")
    if status == AG_OUT_OF_MEMORY:
        raise MemoryError(message)
    if status == AG_IO_ERROR:
        raise OSError(message)
    raise (TypeError if status == AG_INVALID_TYPE else ValueError)(message)


cdef int type_of(const Py_buffer *buffer) noexcept:
    """The ag_type of a buffer in this machine's byte order, or -1."""
    cdef const char *code = buffer.format + (buffer.format[0] == b"=")  # "=" marks it unaligned
    if code[0] == 0 or code[1] != 0:
        return -1
    if code[0] == b"f":
        return AG_FLOAT32
    if code[0] == b"e":
        return AG_FLOAT16
    if code[0] == b"b":
        return AG_INT8
    if code[0] == b"B":
        return AG_UINT8
    return AG_INT32 if code[0] in b"il" and buffer.itemsize == 4 else -1


cdef inline bint is_plain(array):
    return type(array) is ndarray and array.dtype is FLOAT32


cdef object as_array(value, str name):
    try:
        return value if type(value) is ndarray else np.asarray(value)
    except (TypeError, ValueError, RuntimeError) as error:
        raise TypeError(f"{name} cannot be viewed as an array: {error}") from error


cdef object native_dtype(array, str name):
    dtype = array.dtype.newbyteorder("=")
    if dtype not in DTYPES.values():
        raise TypeError(
            f"{name} is {array.dtype}, which armgemm does not compute in: "
            "cast it with astype(numpy.float32)"
        )
    return np.dtype(dtype.name)


cdef void describe_buffer(ag_tensor *tensor, const Py_buffer *buffer, ag_type type) noexcept:
    tensor.data, tensor.type, tensor.rank = buffer.buf, type, buffer.ndim
    for axis in range(buffer.ndim):
        tensor.shape[axis], tensor.strides[axis] = buffer.shape[axis], buffer.strides[axis]


cdef object new_result(const ag_tensor *expected):
    """A new array. A large one starts on a cache line, so that no vector store straddles two."""
    cdef Py_buffer buffer
    dtype = DTYPES[expected.type]
    cdef int64_t size = ag_tensor_bytes(expected)
    if size < ALIGNED_FROM:
        return new_array(shape_of(expected), dtype)
    memory = new_array(size + CACHE_LINE, DTYPES[AG_UINT8])
    PyObject_GetBuffer(memory, &buffer, PyBUF_STRIDES)
    PyBuffer_Release(&buffer)
    offset = -<size_t>buffer.buf % CACHE_LINE
    return ndarray(shape_of(expected), dtype, memory, offset)


cdef tuple shape_of(const ag_tensor *tensor):
    if tensor.rank == 2:
        return tensor.shape[0], tensor.shape[1]
    return tuple([tensor.shape[axis] for axis in range(tensor.rank)])


@cython.final
@cython.no_gc
cdef class Operand:
    """Keeps an array's memory in place while C uses it."""

    cdef Py_buffer buffer
    cdef ag_tensor view
    cdef ag_tensor *tensor  # NULL for an optional array that is absent
    cdef object array  # for an output: what to return
    cdef object stand_in  # for a byte-swapped output: where C writes

    def __dealloc__(self):
        if self.tensor:
            PyBuffer_Release(&self.buffer)

    cdef int borrow(self, array, bint as_bytes=False) except -1:
        """Returns whether C knows the type of `array`; if not, nothing is held."""
        # NumPy spells out a buffer's format anew each time, so it is not asked for if it is known.
        cdef int kind = AG_UINT8 if as_bytes else AG_FLOAT32 if is_plain(array) else -1
        try:
            PyObject_GetBuffer(array, &self.buffer, PyBUF_RECORDS_RO if kind < 0 else PyBUF_STRIDES)
        except ValueError:  # as for datetime64
            return False
        if kind < 0:
            kind = type_of(&self.buffer)
        if kind < 0:
            PyBuffer_Release(&self.buffer)
            return False
        self.tensor = &self.view
        describe_buffer(self.tensor, &self.buffer, <ag_type>kind)
        return True

    cdef tuple outline(self):
        return (shape_of(self.tensor), DTYPES[self.view.type]) if self.tensor else None

    cdef object finish(self, ag_status status):
        check(status)
        if self.stand_in is not None:
            np.asarray(self.array)[...] = self.stand_in
        return self.array


cdef Operand ABSENT = Operand.__new__(Operand)


cdef Operand read(value, str name):
    cdef Operand operand = Operand.__new__(Operand)
    if type(value) is not ndarray:
        value = as_array(value, name)
    if not operand.borrow(value):
        operand.borrow(value.astype(native_dtype(value, name)))
    return operand


cdef Operand read_optional(value, str name):
    return ABSENT if value is None else read(value, name)


cdef object writable_view(out):
    array = out if type(out) is ndarray else as_array(out, "out")
    if array is not out and array.base is None:
        raise TypeError(f"out must be an array to write into, not {type(out).__name__}")
    if not array.flags.writeable:
        raise ValueError("out is read-only, but must be writable")
    return array


cdef Operand write(out, const ag_tensor *expected):
    """The caller's `out`, or a new array as C described it."""
    cdef Operand operand = Operand.__new__(Operand)
    operand.array = new_result(expected) if out is None else out
    if type(operand.array) is ndarray and operand.borrow(operand.array):
        if operand.buffer.readonly:
            writable_view(out)
        return operand
    array = writable_view(out)
    if not operand.borrow(array):
        operand.stand_in = new_array(array.shape, native_dtype(array, "out"))
        operand.borrow(operand.stand_in)
    return operand
