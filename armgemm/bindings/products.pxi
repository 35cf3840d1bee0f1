# Matrix products, and convolution spelled as one.


cdef object multiply(Operand a, Operand b, Operand c, float alpha, float beta, out):
    cdef ag_tensor expected
    check(ag_matmul_infer(a.tensor, b.tensor, &expected))
    cdef Operand result = write(out, &expected)
    with nogil:
        status = ag_gemm(a.tensor, b.tensor, c.tensor, alpha, beta, result.tensor)
    array = result.finish(status)
    return array[()] if out is None and expected.rank == 0 else array


cdef object multiply_plain(a, b):
    """The usual case with no Operand objects, which would be a third of a small product's time."""
    cdef Py_buffer buffers[3]
    cdef ag_tensor tensors[3]
    cdef int held = 0
    try:
        for array in (a, b):
            PyObject_GetBuffer(array, &buffers[held], PyBUF_STRIDES)
            describe_buffer(&tensors[held], &buffers[held], AG_FLOAT32)
            held += 1
        check(ag_matmul_infer(&tensors[0], &tensors[1], &tensors[2]))
        array = new_result(&tensors[2])
        PyObject_GetBuffer(array, &buffers[2], PyBUF_STRIDES)
        tensors[2].data, held = buffers[2].buf, 3
        with nogil:
            status = ag_gemm(&tensors[0], &tensors[1], NULL, 1, 0, &tensors[2])
        check(status)
        return array if tensors[2].rank else array[()]
    finally:
        for index in range(held):
            PyBuffer_Release(&buffers[index])


def matmul(a, b, *, out=None):
    """The matrix product ``a @ b``, with the shapes and broadcasting of `numpy.matmul`.

    Both are float32 or both float16, which is then the result's dtype; int8 and uint8 operands give
    int32. If `b` is used many times, `Dense` is faster.
    """
    if out is None and is_plain(a) and is_plain(b):
        return multiply_plain(a, b)
    return multiply(read(a, "a"), read(b, "b"), ABSENT, 1, 0, out)


def gemm(a, b, c=None, *, alpha=1.0, beta=1.0, out=None):
    """``alpha * a @ b + beta * c``.

    `c` broadcasts to the product's shape. With ``beta=0`` it is not read, so NaN in it stays out.
    """
    return multiply(
        read(a, "a"), read(b, "b"), read_optional(c, "c"),
        to_float(alpha, "alpha"), to_float(beta, "beta"), out,
    )


cdef class ConvolutionParameters(Parameters):
    """ConvolutionParameters(*, input_width, input_height, input_channels, kernel_width, \
kernel_height, output_width, output_height, output_stride_w=1, output_stride_h=1, padding_top=0, \
padding_left=0, padding_value=0.0, dilation_w=1, dilation_h=1)
--

    The geometry of `conv_gemm`. Outside the image, the input is `padding_value`; the bottom and
    right padding is whatever the output size needs.
    """

    cdef ag_convolution_parameters value

    def __cinit__(
        self, *, input_width, input_height, input_channels, kernel_width, kernel_height,
        output_width, output_height, output_stride_w=1, output_stride_h=1, padding_top=0,
        padding_left=0, padding_value=0.0, dilation_w=1, dilation_h=1,
    ):
        self.value = ag_convolution_parameters(
            to_int(input_width, "input_width"), to_int(input_height, "input_height"),
            to_int(input_channels, "input_channels"),
            to_int(kernel_width, "kernel_width"), to_int(kernel_height, "kernel_height"),
            to_int(output_width, "output_width"), to_int(output_height, "output_height"),
            to_int(output_stride_w, "output_stride_w"), to_int(output_stride_h, "output_stride_h"),
            to_int(padding_top, "padding_top"), to_int(padding_left, "padding_left"),
            to_float(padding_value, "padding_value"),
            to_int(dilation_w, "dilation_w"), to_int(dilation_h, "dilation_h"),
        )
        check(ag_convolution_parameters_check(&self.value))
        self.fields = self.value
        self.fields["padding_value"] = float(padding_value) + 0.0


def conv_gemm(
    x, b, ConvolutionParameters params not None, *, bias=None, activation=None,
    Quantization quantization=None, out=None,
):
    """Multiplies the im2row matrix of each image by `b`, without storing that matrix.

    Parameters
    ----------
    x : (N, H, W, C) or (H, W, C) array
    b : (KH * KW * C, filters) array
        HWIO weights, reshaped.
    params : ConvolutionParameters
    bias, activation, quantization, out
        As for `conv2d`. For quantized data, set `padding_value` to the input's zero point.

    Returns
    -------
    (N, output_height, output_width, filters) array
    """
    cdef Operand image = read(x, "x"), matrix = read(b, "b"), offsets = read_optional(bias, "bias")
    cdef ag_activation how = to_activation(activation)
    cdef ag_tensor expected
    cdef const ag_quantization *scales = to_quantization(quantization)
    check(ag_conv_gemm_infer(image.tensor, matrix.tensor, &params.value, scales, &expected))
    cdef Operand result = write(out, &expected)
    with nogil:
        status = ag_conv_gemm(
            image.tensor, matrix.tensor, offsets.tensor, &params.value, &how, scales, result.tensor
        )
    return result.finish(status)
