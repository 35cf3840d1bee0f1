# Models as C holds them.

cdef dict PRECISION_CODES = {ag_precision_name(code): code for code in range(AG_AS_SAVED)}
PRECISIONS = tuple(PRECISION_CODES)


cdef void release_constant(void *constants, int64_t index) noexcept with gil:
    (<list>constants)[index] = None


cdef str text_of(bytes data):
    return data.decode(errors="backslashreplace")


cdef tuple describe_port(const ag_port *port):
    shape = [
        text_of(port.size_names[axis]) or "?" if port.shape[axis] == AG_OPEN else port.shape[axis]
        for axis in range(port.rank)
    ]
    return text_of(port.name), ELEMENT_DTYPES[port.type], tuple(shape)


@cython.final
@cython.no_gc
cdef class PackedModel:
    """What `pack_model` and `open_model` return."""

    cdef ag_model *model
    cdef list held  # the constants that C borrows

    def __init__(self):
        raise TypeError("use pack_model or open_model")

    def __dealloc__(self):
        ag_model_destroy(self.model)

    def interface(self):
        """The name, dtype and shape of each input, those of each output, and the metadata."""
        cdef const ag_model_info *info = ag_model_get_info(self.model)
        cdef const ag_metadata *entry
        inputs = [describe_port(&info.inputs[i]) for i in range(info.input_count)]
        outputs = [describe_port(&info.outputs[i]) for i in range(info.output_count)]
        metadata = {}
        for i in range(info.metadata_count):
            entry = &info.metadata[i]
            metadata[text_of(entry.key)] = text_of(entry.value[:entry.value_bytes])
        return inputs, outputs, metadata

    def frames(self):
        """For each input, its FrameOptions or None."""
        cdef const ag_model_info *info = ag_model_get_info(self.model)
        return [frame_options_of(info.inputs[i].frames) for i in range(info.input_count)]

    def set_frames(self, int64_t index, FrameOptions options not None):
        """Has an input take frames. The model must have no sessions yet."""
        check(ag_model_set_frames(self.model, index, &options.value))

    def parts(self):
        """Its tables, its precision, and the dtype, shape and strides of each constant."""
        cdef ag_model_parts parts = ag_model_get_parts(self.model)
        cdef ag_array array
        constants = []
        for i in range(parts.constant_count):
            array = ag_model_constant(self.model, i)
            constants.append((ELEMENT_DTYPES[array.type], sizes_of(&array), strides_of(&array)))
        tables = <bytes>(<const char *>parts.tables)[:parts.table_bytes]
        return tables, ag_precision_name(parts.precision), constants

    def constant(self, int64_t index):
        """A view of it, or a new array if it is only there packed."""
        if not 0 <= index < ag_model_get_parts(self.model).constant_count:
            raise IndexError(index)
        cdef ag_array array = ag_model_constant(self.model, index)
        cdef Memory memory
        if array.data:
            memory = Memory.__new__(Memory)
            memory.lender = self
            return array_over(memory, &array)
        unpacked = new_array(sizes_of(&array), ELEMENT_DTYPES[array.type])
        set_array(&array, unpacked)
        check(ag_model_read_constant(self.model, index, &array))
        return unpacked


def pack_model(bytes tables not None, list constants not None, str precision not None):
    """Takes over the list of constants, and lets go of those that it packs."""
    cdef PackedModel packed = PackedModel.__new__(PackedModel)
    packed.held = constants
    cdef ag_model_parts parts
    parts.tables, parts.table_bytes = <const char *>tables, len(tables)
    parts.precision = PRECISION_CODES[precision]
    parts.fetch, parts.release, parts.context = NULL, release_constant, <void *>constants
    cdef ag_array *arrays = new_arrays(len(constants))
    try:
        for i in range(len(constants)):
            set_array(&arrays[i], constants[i])
        parts.constants, parts.constant_count = arrays, len(constants)
        with nogil:
            status = ag_model_from_parts(&parts, &packed.model)
    finally:
        PyMem_Free(arrays)
    check(status)
    return packed


def open_model(bytes path, bytes contents, precision):
    """Reads an .agm file, by its path or else from its contents. None is the file's precision."""
    cdef PackedModel packed = PackedModel.__new__(PackedModel)
    cdef ag_precision code = AG_AS_SAVED if precision is None else PRECISION_CODES[precision]
    cdef const char *name = NULL
    cdef const char *data = NULL
    cdef int64_t size = 0
    if path is None:
        data, size = contents, len(contents)
    else:
        name = path
    with nogil:
        status = ag_model_open(name, data, size, code, &packed.model)
    check(status)
    return packed


def checksum(data):
    """The two sums with which an .agm file checks a block of contiguous bytes."""
    cdef Py_buffer buffer
    cdef uint64_t sums[2]
    PyObject_GetBuffer(data, &buffer, PyBUF_SIMPLE)
    ag_checksum(buffer.buf, buffer.len, sums)
    PyBuffer_Release(&buffer)
    return sums[0], sums[1]


def get_model_limits():
    """What any one model may ask of the process, by the names that `set_model_limits` takes."""
    return ag_get_model_limits()


def set_model_limits(*, max_bytes=None, max_operations=None, max_trips=None):
    """Changes the limits that are given, for all models. Each may be infinite.

    `max_bytes` is for a model's weights, and for one call's tensors. `max_operations` counts the
    multiply-adds and elements of one call, and `max_trips` the trips of all its loops.
    """
    given = dict(max_bytes=max_bytes, max_operations=max_operations, max_trips=max_trips)
    changes = {name: to_float(value, name) for name, value in given.items() if value is not None}
    cdef ag_model_limits limits = get_model_limits() | changes
    check(ag_set_model_limits(&limits))
