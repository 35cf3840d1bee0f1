# Pooling.


class PoolingType(_Choice):
    """MAX, AVG (the mean) or L2 (the root of the mean square)."""

    MAX = AG_POOL_MAX
    AVG = AG_POOL_AVG
    L2 = AG_POOL_L2


cdef ag_pool2d_attributes to_pooling(
    ag_pooling_type kind, ag_size2d size, ag_sliding sliding, exclude_padding, ceil_mode
) except *:
    cdef ag_pool2d_attributes attributes = ag_pool2d_defaults()
    attributes.pool_type, attributes.pool_size, attributes.sliding = kind, size, sliding
    attributes.exclude_padding = to_flag(exclude_padding, "exclude_padding")
    attributes.ceil_mode = to_flag(ceil_mode, "ceil_mode")
    return attributes


cdef class Pool2dAttributes(Parameters):
    """The window of `pool2d`.

    With `exclude_padding`, averages divide by the real elements alone.
    `ceil_mode` keeps a last window that overhangs the padded input.
    """

    cdef ag_pool2d_attributes value

    __signature__ = _SignatureOf(
        lambda *, pool_size, pool_type=PoolingType.MAX, pad=0, stride=1, exclude_padding=True,
        dilation=1, ceil_mode=False: None
    )

    def __cinit__(
        self, *, pool_size, pool_type=PoolingType.MAX, pad=0, stride=1, exclude_padding=True,
        dilation=1, ceil_mode=False,
    ):
        cdef ag_sliding sliding = to_sliding(stride, pad, dilation, 0, "pad")
        self.value = to_pooling(
            <ag_pooling_type>to_member(pool_type, PoolingType, "pool_type"),
            to_size(pool_size, "pool_size"), sliding, exclude_padding, ceil_mode,
        )
        check(ag_pool2d_attributes_check(&self.value))
        self.fields = dict(
            pool_size=Size2D(**self.value.pool_size),
            pool_type=pool_type,
            pad="same" if sliding.same_padding else Padding2D(**sliding.padding),
            stride=Size2D(**sliding.stride),
            exclude_padding=self.value.exclude_padding,
            dilation=Size2D(**sliding.dilation),
            ceil_mode=self.value.ceil_mode,
        )


cdef object pool(x, ag_pool2d_attributes attributes, layout, out):
    cdef Operand image = read(x, "x")
    cdef ag_layout order = to_layout(layout)
    cdef ag_tensor expected
    check(ag_pool2d_infer(image.tensor, &attributes, order, &expected))
    cdef Operand result = write(out, &expected)
    with nogil:
        status = ag_pool2d(image.tensor, &attributes, order, result.tensor)
    return result.finish(status)


def pool2d(x, Pool2dAttributes attrs not None, *, layout="NHWC", out=None):
    """Pools each channel of `x` over the window that `attrs` describes.

    `x` is (N, H, W, C), or under ``layout="NCHW"`` (N, C, H, W); with no N, it is one image.
    It is float32 or float16, or for MAX and AVG, int8 or uint8. The result has its layout and
    dtype, and goes into `out` if that is given.
    """
    return pool(x, attrs.value, layout, out)


def max_pool2d(
    x, kernel_size, *, stride=None, padding=0, dilation=1, ceil_mode=False, layout="NHWC", out=None
):
    """The maximum of each window. Padding is ignored, and NaN in a window gives NaN.

    `stride` defaults to `kernel_size`. See `pool2d` and `Pool2dAttributes`.
    """
    size = to_size(kernel_size, "kernel_size")
    sliding = to_sliding(kernel_size if stride is None else stride, padding, dilation)
    return pool(x, to_pooling(AG_POOL_MAX, size, sliding, True, ceil_mode), layout, out)


def avg_pool2d(
    x, kernel_size, *, stride=None, padding=0, dilation=1, ceil_mode=False, exclude_padding=True,
    layout="NHWC", out=None,
):
    """The mean of each window. Unlike PyTorch's, it does not count padding by default.

    `stride` defaults to `kernel_size`. See `pool2d` and `Pool2dAttributes`.
    """
    size = to_size(kernel_size, "kernel_size")
    sliding = to_sliding(kernel_size if stride is None else stride, padding, dilation)
    return pool(x, to_pooling(AG_POOL_AVG, size, sliding, exclude_padding, ceil_mode), layout, out)


cdef object pool_globally(x, ag_pooling_type kind, layout, out):
    cdef ag_pool2d_attributes attributes = ag_pool2d_defaults()
    attributes.pool_type, attributes.whole_plane = kind, True
    return pool(x, attributes, layout, out)


def global_avg_pool2d(x, *, layout="NHWC", out=None):
    """The mean of each channel over the whole plane, which stays in the result as 1x1.

    The arguments are those of `pool2d`.
    """
    return pool_globally(x, AG_POOL_AVG, layout, out)


def global_max_pool2d(x, *, layout="NHWC", out=None):
    """The maximum of each channel over the whole plane, which stays in the result as 1x1.

    The arguments are those of `pool2d`.
    """
    return pool_globally(x, AG_POOL_MAX, layout, out)
