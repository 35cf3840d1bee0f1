# Correlation.


cdef class CorrelationAttrs(Parameters):
    """CorrelationAttrs(*, kernel_size=1, max_displacement=1, stride1=1, stride2=1, padding=0, \
is_multiply=True)
--

    The geometry of `correlation`. Patches of odd `kernel_size`, taken every `stride1` pixels, are
    compared at every `stride2`-th displacement up to `max_displacement`, which is an int or
    (vertical, horizontal). They are multiplied, or else their absolute difference is taken.
    """

    cdef ag_correlation_attrs value

    def __cinit__(
        self, *, kernel_size=1, max_displacement=1, stride1=1, stride2=1, padding=0,
        is_multiply=True,
    ):
        self.value.kernel_size = to_int(kernel_size, "kernel_size")
        self.value.max_displacement = to_size(max_displacement, "max_displacement")
        self.value.stride1 = to_int(stride1, "stride1")
        self.value.stride2 = to_int(stride2, "stride2")
        self.value.is_multiply = to_flag(is_multiply, "is_multiply")
        if isinstance(padding, str) and padding in ("same", "valid"):
            # "same" pads by all that a window reaches, so that each stride1-th pixel has an output.
            reach = self.value.max_displacement
            radius = self.value.kernel_size // 2
            padding = (reach.height + radius, reach.width + radius) if padding == "same" else 0
        self.value.padding = to_padding(padding, "padding", "'same', 'valid', ")
        check(ag_correlation_attrs_check(&self.value))
        self.fields = dict(
            kernel_size=self.value.kernel_size,
            max_displacement=Size2D(**self.value.max_displacement),
            stride1=self.value.stride1,
            stride2=self.value.stride2,
            padding=Padding2D(**self.value.padding),
            is_multiply=self.value.is_multiply,
        )


def correlation(a, b, CorrelationAttrs attrs not None, *, activation=None, layout="NHWC", out=None):
    """The cost volume of FlowNet and PWC-Net: how each patch of `a` matches displaced ones of `b`.

    Parameters
    ----------
    a, b : (N, H, W, C) arrays of one shape, or under NCHW (N, C, H, W)
    attrs : CorrelationAttrs
    activation, layout, out
        As for `conv2d`.

    Returns
    -------
    array with a channel for each displacement, row by row from the top left. Each value is the
    mean over the patch and the channels.
    """
    cdef Operand first = read(a, "a"), second = read(b, "b")
    cdef ag_activation how = to_activation(activation)
    cdef ag_layout order = to_layout(layout)
    cdef ag_tensor expected
    check(ag_correlation_infer(first.tensor, second.tensor, &attrs.value, order, &expected))
    cdef Operand result = write(out, &expected)
    with nogil:
        status = ag_correlation(
            first.tensor, second.tensor, &attrs.value, &how, order, result.tensor
        )
    return result.finish(status)
