# Slice and its gradient, for any dtype of a fixed size.


@cython.final
cdef class Slicing:
    """Owns the lists that an ag_slice_parameters points to."""

    cdef int64_t lists[4][AG_MAX_RANK]
    cdef ag_slice_parameters value

    cdef const int64_t *keep(self, int index, tuple items, str name) except NULL:
        if len(items) != self.value.count:
            raise ValueError(f"{name} has {len(items)} values, but starts has {self.value.count}")
        for i in range(min(len(items), AG_MAX_RANK)):
            try:
                self.lists[index][i] = to_integer(items[i], name)
            except OverflowError:  # it means the same as the largest index or step
                self.lists[index][i] = INT64_MAX if items[i] > 0 else INT64_MIN
        return self.lists[index]


cdef Slicing to_slicing(starts, ends, axes, steps, dtype):
    cdef Slicing slicing = Slicing.__new__(Slicing)
    starts = to_items(starts)
    slicing.value.count, slicing.value.item_bytes = len(starts), dtype.itemsize
    slicing.value.starts = slicing.keep(0, starts, "starts")
    slicing.value.ends = slicing.keep(1, to_items(ends), "ends")
    if axes is not None:
        slicing.value.axes = slicing.keep(2, to_items(axes), "axes")
    if steps is not None:
        slicing.value.steps = slicing.keep(3, to_items(steps), "steps")
    return slicing


cdef Operand read_bytes(array, str name):
    cdef Operand operand = Operand.__new__(Operand)
    dtype = array.dtype
    if dtype.hasobject or not dtype.itemsize:
        raise TypeError(f"{name} is {array.dtype}, but must hold plain data of a fixed size")
    operand.borrow(array, True)
    return operand


cdef Operand write_bytes(out, tuple shape, dtype):
    array = new_array(shape, dtype) if out is None else writable_view(out)
    stand_in = None
    if out is not None and array.dtype != dtype:
        if array.dtype != dtype.newbyteorder():
            raise TypeError(f"out is {array.dtype}, but must be {dtype}")
        stand_in = new_array(array.shape, dtype)
    cdef Operand operand = read_bytes(array if stand_in is None else stand_in, "out")
    operand.array, operand.stand_in = array if out is None else out, stand_in
    return operand


def slice(x, starts, ends, axes=None, steps=None, *, out=None):
    """A contiguous copy of ``x[start:end:step]`` on each of `axes`.

    As in NumPy, negative values count from the end, and values out of range are clamped. `axes`
    defaults to the first ``len(starts)``, and `steps` to 1. `x` has any dtype of a fixed size.
    """
    x = as_array(x, "x")
    cdef Operand source = read_bytes(x, "x")
    cdef Slicing slicing = to_slicing(starts, ends, axes, steps, x.dtype)
    cdef ag_tensor expected
    check(ag_slice_infer(source.tensor, &slicing.value, &expected))
    cdef Operand result = write_bytes(out, shape_of(&expected), x.dtype)
    with nogil:
        status = ag_slice(source.tensor, &slicing.value, result.tensor)
    return result.finish(status)


def slice_grad(grad, input_shape, starts, ends, axes=None, steps=None, *, out=None):
    """The gradient of `slice`: zeros of `input_shape`, with `grad` written at the slice.

    `grad` has the shape that `slice` gives for the same `starts`, `ends`, `axes` and `steps`.
    """
    grad = as_array(grad, "grad")
    cdef Operand source = read_bytes(grad, "grad")
    cdef Slicing slicing = to_slicing(starts, ends, axes, steps, grad.dtype)
    cdef ag_tensor whole, part
    describe_shape(&whole, input_shape, AG_UINT8, "input_shape")
    check(ag_slice_infer(&whole, &slicing.value, &part))  # before the result is allocated
    cdef Operand result = write_bytes(out, shape_of(&whole), grad.dtype)
    if shape_of(result.tensor) != shape_of(&whole):
        raise ValueError(
            f"out has shape {shape_of(result.tensor)}, but must have input_shape {shape_of(&whole)}"
        )
    with nogil:
        status = ag_slice_grad(source.tensor, &slicing.value, result.tensor)
    return result.finish(status)
