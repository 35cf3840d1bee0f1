# Prepared layers, and the one-shot calls that are built on them.

ctypedef ag_status (*Creator)(
    const ag_tensor *, const ag_tensor *, const ag_conv2d_options *, ag_layer **
) noexcept nogil

cdef dict ALGORITHMS = {"auto": AG_AUTO, "direct": AG_DIRECT}


cdef ag_conv2d_options to_options(
    stride, padding, dilation, output_padding, groups, activation, quantization, algorithm, layout
) except *:
    cdef ag_conv2d_options options = ag_conv2d_defaults()
    options.sliding = to_sliding(stride, padding, dilation, output_padding)
    options.groups = to_int(groups, "groups")
    options.activation = to_activation(activation)
    options.quantization = to_quantization(quantization)
    options.algorithm = <ag_algorithm>to_choice(algorithm, ALGORITHMS, "algorithm")
    options.layout = to_layout(layout)
    return options


cdef ag_status create_dense(
    const ag_tensor *weight, const ag_tensor *bias, const ag_conv2d_options *options,
    ag_layer **layer,
) noexcept nogil:
    return ag_dense_create(weight, bias, &options.activation, options.quantization, layer)


cdef class Layer:
    """Weights that are copied and packed once. A layer may be called from many threads at once."""

    cdef ag_layer *layer
    cdef dict keywords  # as given, for repr and pickling
    cdef tuple arrays  # the shape and dtype of the weight and the bias
    cdef ag_type weight_type
    cdef object __weakref__

    def __dealloc__(self):
        ag_layer_destroy(self.layer)

    cdef int prepare(self, Creator create, weight, bias, ag_conv2d_options options) except -1:
        cdef Operand weights = read(weight, "weight"), offsets = read_optional(bias, "bias")
        cdef ag_layer *made
        with nogil:
            status = create(weights.tensor, offsets.tensor, &options, &made)
        check(status)
        if self.layer:
            ag_layer_destroy(made)
            raise TypeError(f"{type(self).__name__} is immutable: make a new one")
        self.layer, self.weight_type = made, weights.view.type
        self.arrays = weights.outline(), offsets.outline()
        return 0

    cdef int remember(self, dict keywords) except -1:
        # Lists and arrays become tuples, as the caller may change them later.
        self.keywords = {
            name: tuple(value) if isinstance(value, list) or getattr(value, "ndim", 0) else value
            for name, value in keywords.items()
        }
        return 0

    cdef object run(self, x, residual, out):
        cdef Operand image = read(x, "x"), addend = read_optional(residual, "residual")
        cdef ag_tensor expected
        check(ag_layer_infer(self.layer, image.tensor, &expected))
        cdef Operand result = write(out, &expected)
        with nogil:
            status = ag_layer_run(self.layer, image.tensor, addend.tensor, result.tensor)
        return result.finish(status)

    def output_shape(self, shape):
        """The shape of the result for an input of `shape`."""
        cdef ag_tensor x, expected
        describe_shape(&x, shape, self.weight_type, "shape")
        check(ag_layer_infer(self.layer, &x, &expected))
        return shape_of(&expected)

    def algorithm(self, shape):
        """Names what runs on an input of `shape`: "direct", "depthwise" or "winograd F(...)"."""
        cdef ag_tensor x
        cdef char name[AG_NAME_BYTES]
        describe_shape(&x, shape, self.weight_type, "shape")
        check(ag_layer_algorithm(self.layer, &x, name))
        return <const char *>name

    def __repr__(self):
        if not self.layer:
            return object.__repr__(self)
        keywords = "".join([f", {name}={value!r}" for name, value in self.keywords.items()])
        return f"{type(self).__name__}(<weight of shape {self.arrays[0][0]}>{keywords})"

    def __reduce__(self):
        # Packed weights suit one instruction set only, so a pickle holds plain ones.
        weight, bias = [new_array(*each) if each else None for each in self.arrays]
        cdef Operand weights = read(weight, "weight"), offsets = read_optional(bias, "bias")
        check(ag_layer_weights(self.layer, weights.tensor, offsets.tensor))
        return _rebuild, (type(self), (weight, bias), self.keywords)


cdef class Dense(Layer):
    """Dense(weight, bias=None, *, activation=None, quantization=None)
--

    ``activation(x @ weight + bias)``, over the last axis of an input of any rank.
    Call it as ``layer(x, *, out=None)``.

    `weight` is (inputs, outputs): the transpose of that of PyTorch's ``Linear``. `bias` is
    (outputs,). The dtypes, `activation` and `quantization` are as for `conv2d`.
    """

    def __init__(self, weight, bias=None, *, activation=None, Quantization quantization=None):
        cdef ag_conv2d_options options = ag_conv2d_defaults()
        options.activation = to_activation(activation)
        options.quantization = to_quantization(quantization)
        self.prepare(create_dense, weight, bias, options)
        self.remember(dict(activation=activation, quantization=quantization))

    def __call__(self, x, *, out=None):
        return self.run(x, None, out)


cdef class Conv2d(Layer):
    """Conv2d(weight, bias=None, *, stride=1, padding=0, dilation=1, groups=1, activation=None, \
quantization=None, algorithm="auto", layout="NHWC")
--

    A convolution with prepared weights, for inputs of any size. The arguments are those of
    `conv2d`. Call it as ``layer(x, *, residual=None, out=None)``.
    """

    def __init__(
        self, weight, bias=None, *, stride=1, padding=0, dilation=1, groups=1, activation=None,
        Quantization quantization=None, algorithm="auto", layout="NHWC",
    ):
        self.prepare(ag_conv2d_create, weight, bias, to_options(
            stride, padding, dilation, 0, groups, activation, quantization, algorithm, layout
        ))
        self.remember(dict(
            stride=stride, padding=padding, dilation=dilation, groups=groups,
            activation=activation, quantization=quantization,
            algorithm=algorithm, layout=layout,
        ))

    def __call__(self, x, *, residual=None, out=None):
        return self.run(x, residual, out)


cdef class ConvTranspose2d(Layer):
    """ConvTranspose2d(weight, bias=None, *, stride=1, padding=0, output_padding=0, dilation=1, \
groups=1, activation=None, quantization=None, algorithm="auto", layout="NHWC")
--

    A transposed convolution with prepared weights, for inputs of any size. The arguments are those
    of `conv_transpose2d`. Call it as ``layer(x, *, residual=None, out=None)``.
    """

    def __init__(
        self, weight, bias=None, *, stride=1, padding=0, output_padding=0, dilation=1, groups=1,
        activation=None, Quantization quantization=None, algorithm="auto", layout="NHWC",
    ):
        self.prepare(ag_conv_transpose2d_create, weight, bias, to_options(
            stride, padding, dilation, output_padding, groups, activation, quantization, algorithm,
            layout,
        ))
        self.remember(dict(
            stride=stride, padding=padding, output_padding=output_padding, dilation=dilation,
            groups=groups, activation=activation, quantization=quantization,
            algorithm=algorithm, layout=layout,
        ))

    def __call__(self, x, *, residual=None, out=None):
        return self.run(x, residual, out)


cdef object run_once(Creator create, x, weight, bias, ag_conv2d_options options, residual, out):
    cdef Layer layer = Layer.__new__(Layer)
    options.single_use = True
    layer.prepare(create, weight, bias, options)
    return layer.run(x, residual, out)


def conv2d(
    x, weight, bias=None, *, stride=1, padding=0, dilation=1, groups=1, activation=None,
    residual=None, Quantization quantization=None, algorithm="auto", layout="NHWC", out=None,
):
    """Convolution: ``activation(conv(x, weight) + bias + residual)``.

    If the weights are used many times, `Conv2d` is faster: it packs them once. The arrays are all
    float32 or all float16, or else see `quantization`. float16 is faster than float32 only where
    ``cpu_info().features`` has "fp16".

    Parameters
    ----------
    x : (N, H, W, C) array, or under NCHW (N, C, H, W)
        With no N, it is one image.
    weight : (KH, KW, C / groups, filters) array, or under NCHW (filters, C / groups, KH, KW)
    bias : (filters,) array, optional
    stride, dilation : int or (height, width)
    padding : int, (height, width), (top, left, bottom, right), Padding2D, "same" or "valid"
    groups : int
        Splits channels and filters evenly. ``groups=C`` is depthwise.
    activation : str or tuple, optional
        "relu", "relu6", "hardswish", "silu", "sigmoid", "gelu", ("leaky_relu", slope) or
        ("clip", low, high).
    residual : array of the result's shape, optional
    quantization : Quantization, optional
        For int8 or uint8 `x` and `weight`, with an int32 `bias`. Without it, they give int32 sums.
    algorithm : "auto" or "direct"
        "auto" may choose Winograd's algorithm, which rounds differently.
    layout : "NHWC" or "NCHW"
    out : array, optional
        Receives the result. It may be strided, and may overlap an input.

    Returns
    -------
    array in the layout of `x`; `out` if that was given.
    """
    options = to_options(
        stride, padding, dilation, 0, groups, activation, quantization, algorithm, layout
    )
    return run_once(ag_conv2d_create, x, weight, bias, options, residual, out)


def conv_transpose2d(
    x, weight, bias=None, *, stride=1, padding=0, output_padding=0, dilation=1, groups=1,
    activation=None, residual=None, Quantization quantization=None, algorithm="auto", layout="NHWC",
    out=None,
):
    """Transposed convolution: each input pixel adds ``pixel * weight`` to a window of the result.

    Parameters
    ----------
    weight : (KH, KW, C, filters / groups) array, or under NCHW (C, filters / groups, KH, KW)
    padding
        Is cut off the result. "same" makes it `stride` times the input's size.
    output_padding : int or (height, width)
        Extends the bottom and right. It is below the larger of `stride` and `dilation`.

    The other arguments are those of `conv2d`.
    """
    options = to_options(
        stride, padding, dilation, output_padding, groups, activation, quantization, algorithm, layout
    )
    return run_once(ag_conv_transpose2d_create, x, weight, bias, options, residual, out)
