# Quantization parameters, and conversion to and from integers.


cdef int32_t to_zero_point(value, str name) except? -1:
    cdef int64_t wide = to_int(value, name)
    if wide != <int32_t>wide:
        raise ValueError(f"{name} must be from -128 to 255, not {value}")
    return <int32_t>wide


cdef object one_or_tuple(array):
    return array.item() if array.size == 1 else tuple(array.tolist())


cdef class Quantization(Parameters):
    """Quantization(*, input_scale, input_zero_point, weight_scale, weight_zero_point=0, \
output_scale=None, output_zero_point=0)
--

    What the integers of a layer stand for: ``(q - zero_point) * scale``. The weight's scale and
    zero point are one value, or one for each filter. With no `output_scale`, the result is the
    int32 sum; with one, it has the input's dtype.

    Prefer symmetric weights from -127 to 127, as `quantize_weights` gives. A layer takes two or
    three passes if a weight less its zero point does not fit int8.
    """

    cdef ag_quantization value
    cdef Operand scales, zero_points

    def __cinit__(
        self, *, input_scale, input_zero_point, weight_scale, weight_zero_point=0,
        output_scale=None, output_zero_point=0,
    ):
        scales = np.array(
            [to_float(each, "weight_scale") for each in to_items(weight_scale)], np.float32
        )
        zero_points = np.array(
            [to_zero_point(each, "weight_zero_point") for each in to_items(weight_zero_point)],
            np.int32,
        )
        self.scales = read(scales, "weight_scale")
        self.zero_points = read(zero_points, "weight_zero_point")
        self.value.input_scale = to_float(input_scale, "input_scale")
        self.value.input_zero_point = to_zero_point(input_zero_point, "input_zero_point")
        self.value.weight_scales = <const float *>self.scales.view.data
        self.value.weight_zero_points = <const int32_t *>self.zero_points.view.data
        self.value.weight_scale_count = len(scales)
        self.value.weight_zero_point_count = len(zero_points) or -1
        self.value.requantizes = output_scale is not None
        if self.value.requantizes:
            self.value.output_scale = to_float(output_scale, "output_scale")
        self.value.output_zero_point = to_zero_point(output_zero_point, "output_zero_point")
        check(ag_quantization_check(&self.value))
        self.fields = dict(
            input_scale=float(input_scale),
            input_zero_point=self.value.input_zero_point,
            weight_scale=one_or_tuple(np.array(to_items(weight_scale), float)),
            weight_zero_point=one_or_tuple(zero_points),
            output_scale=float(output_scale) if self.value.requantizes else None,
            output_zero_point=self.value.output_zero_point,
        )


cdef const ag_quantization *to_quantization(Quantization quantization) noexcept:
    return NULL if quantization is None else &quantization.value


cdef Operand write_like(out, Operand source, ag_type kind):
    cdef ag_tensor expected
    check(ag_tensor_init(&expected, NULL, kind, source.view.rank, source.view.shape))
    return write(out, &expected)


def quantize(x, scale, zero_point=0, dtype=None, *, out=None):
    """``round(x / scale) + zero_point`` of float32 `x`, with ties to even, saturated to `dtype`.

    `dtype` is int8 or uint8. It defaults to that of `out`, or else to int8. NaN gives `zero_point`.
    """
    cdef Operand source = read(x, "x")
    cdef float step = to_float(scale, "scale")
    cdef int32_t zero = to_zero_point(zero_point, "zero_point")
    cdef ag_type kind = AG_INT8
    if dtype is not None:
        if np.dtype(dtype) not in (np.int8, np.uint8):
            raise TypeError(f"dtype must be int8 or uint8, not {np.dtype(dtype)}")
        kind = AG_INT8 if np.dtype(dtype) == np.int8 else AG_UINT8
    cdef Operand result = write_like(out, source, kind)
    if dtype is not None and result.view.type != kind:
        raise TypeError(f"out is {DTYPES[result.view.type]}, but dtype is {np.dtype(dtype)}")
    with nogil:
        status = ag_quantize(source.tensor, step, zero, result.tensor)
    return result.finish(status)


def dequantize(x, scale, zero_point=0, *, out=None):
    """``(x - zero_point) * scale`` as float32, of int8, uint8 or int32 `x`.

    `scale` and `zero_point` are single numbers. For int32, `zero_point` must be 0.
    """
    cdef Operand source = read(x, "x")
    cdef float step = to_float(scale, "scale")
    cdef int32_t zero = to_zero_point(zero_point, "zero_point")
    cdef Operand result = write_like(out, source, AG_FLOAT32)
    with nogil:
        status = ag_dequantize(source.tensor, step, zero, result.tensor)
    return result.finish(status)
