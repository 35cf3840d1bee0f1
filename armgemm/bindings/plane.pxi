# Sizes, padding and plane inference.


cdef class Size2D(Parameters):
    """Size2D(height, width)
--

    The size of a plane or a window. It unpacks as ``(height, width)``.
    """

    def __cinit__(self, height, width):
        cdef ag_size2d size = ag_size2d(to_int(height, "height"), to_int(width, "width"))
        check(ag_size2d_check(&size))
        self.fields = size

    def __iter__(self):
        return iter(self.fields.values())


cdef class Padding2D(Parameters):
    """Padding2D(*, top=0, left=0, bottom=0, right=0)
--

    The padding on each side of a plane. It unpacks in that order.
    """

    def __cinit__(self, *, top=0, left=0, bottom=0, right=0):
        cdef ag_padding2d padding = ag_padding2d(
            to_int(top, "top"), to_int(left, "left"), to_int(bottom, "bottom"), to_int(right, "right")
        )
        check(ag_padding2d_check(&padding))
        self.fields = padding

    def __iter__(self):
        return iter(self.fields.values())


class _Choice(enum.Enum):
    def __repr__(self):
        return str(self)


class Direction(_Choice):
    """FORWARD is the direction of convolution and pooling, BACKWARD of transposed convolution."""

    FORWARD = AG_FORWARD
    BACKWARD = AG_BACKWARD


cdef int to_member(value, kind, str name) except -1:
    if not isinstance(value, kind):
        raise ValueError(f"{name} must be one of {', '.join(map(str, kind))}, not {value!r}")
    return value.value


cdef dict ROUNDINGS = {"floor": AG_FLOOR, "ceil": AG_CEIL, "exact": AG_EXACT}


def infer_plane(
    plane, window, *, stride=1, padding=0, dilation=1, output_padding=0,
    direction=Direction.FORWARD, rounding="floor",
):
    """The plane that a window makes of `plane`.

    Parameters
    ----------
    plane, window, stride, dilation, output_padding : int, (height, width) or Size2D
        `output_padding` is for the backward direction.
    padding : int, (height, width), (top, left, bottom, right), Padding2D, "same" or "valid"
    direction : Direction
        FORWARD for convolution and pooling, BACKWARD for transposed convolution.
    rounding : "floor", "ceil" or "exact"
        What to do, going forward, with a last step that does not fit. "exact" raises.

    Returns
    -------
    Size2D
    """
    cdef ag_sliding sliding = to_sliding(stride, padding, dilation, output_padding)
    cdef ag_size2d result
    check(ag_infer_plane(
        to_size(plane, "plane"), to_size(window, "window"), &sliding,
        <ag_direction>to_member(direction, Direction, "direction"),
        <ag_rounding>to_choice(rounding, ROUNDINGS, "rounding"), &result,
    ))
    return Size2D(result.height, result.width)
