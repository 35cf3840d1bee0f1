# Python spellings of arguments, turned into C values. C checks their ranges.

cdef dict LAYOUTS = {"NHWC": AG_NHWC, "NCHW": AG_NCHW}
cdef dict ACTIVATIONS = {
    "relu": AG_RELU,
    "relu6": AG_RELU6,
    "hardswish": AG_HARDSWISH,
    "silu": AG_SILU,
    "sigmoid": AG_SIGMOID,
    "gelu": AG_GELU,
}


cdef int to_choice(value, dict choices, str name) except -1:
    if isinstance(value, str) and value in choices:
        return choices[value]
    raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


cdef object to_integer(value, str name):
    if type(value) is int:
        return value
    try:
        return operator.index(value)
    except TypeError:
        raise TypeError(f"{name} takes integers, not {value!r}") from None


cdef int64_t to_int(value, str name) except? -1:
    try:
        return to_integer(value, name)
    except OverflowError:
        raise ValueError(f"{name} is {value}, which overflows a 64-bit integer") from None


cdef float to_float(value, str name) except? -1:
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value[()]
    if not isinstance(value, (float, int, numbers.Real)):
        raise TypeError(f"{name} must be a number, not {value!r}")
    try:
        return value
    except OverflowError:
        raise ValueError(f"{name} is too large for a float") from None


cdef bint to_flag(value, str name) except -1:
    if not isinstance(value, (int, np.integer, np.bool_)):
        raise TypeError(f"{name} must be True or False, not {value!r}")
    return bool(value)


cdef tuple to_items(value):
    """One value or several, as a tuple."""
    if type(value) is tuple:
        return value
    several = isinstance(value, (tuple, list, range, Size2D, Padding2D))
    return tuple(value) if several or getattr(value, "ndim", 0) > 0 else (value,)


cdef ag_size2d to_size(value, str name) except *:
    if type(value) is int:
        return ag_size2d(to_int(value, name), value)
    items = to_items(value)
    if len(items) != 2 and (len(items) != 1 or items[0] is not value):
        raise ValueError(f"{name} must be an int or (height, width), not {value!r}")
    return ag_size2d(to_int(items[0], name), to_int(items[len(items) - 1], name))


cdef ag_padding2d to_padding(value, str name, str other_forms="") except *:
    items = ("",) * 3 if isinstance(value, str) else to_items(value)
    if len(items) not in (2, 4) and (len(items) != 1 or items[0] is not value):
        raise ValueError(
            f"{name} must be {other_forms}an int, (height, width) or (top, left, bottom, right), "
            f"not {value!r}"
        )
    top, left, bottom, right = items * (4 // len(items))
    return ag_padding2d(
        to_int(top, name), to_int(left, name), to_int(bottom, name), to_int(right, name)
    )


cdef ag_sliding to_sliding(stride, padding, dilation, output_padding=0, str name="padding") except *:
    cdef ag_sliding sliding = ag_sliding_defaults()
    sliding.stride = to_size(stride, "stride")
    sliding.dilation = to_size(dilation, "dilation")
    sliding.output_padding = to_size(output_padding, "output_padding")
    if isinstance(padding, str) and padding in ("same", "valid"):
        sliding.same_padding = padding == "same"
    else:
        sliding.padding = to_padding(padding, name, "'same', 'valid', ")
    return sliding


cdef ag_layout to_layout(value) except *:
    return <ag_layout>to_choice(value, LAYOUTS, "layout")


cdef ag_activation to_activation(value) except *:
    cdef ag_activation activation = ag_activation(AG_IDENTITY, 0, 0, 0)
    if value is None:
        return activation
    name, *numbers = to_items(value) or ("",)
    form = (name if isinstance(name, str) else "", len(numbers))
    if form[0] in ACTIVATIONS and not numbers:
        activation.kind = ACTIVATIONS[name]
    elif form == ("leaky_relu", 1):
        activation.kind = AG_LEAKY_RELU
        activation.slope = to_float(numbers[0], "the activation's slope")
    elif form == ("clip", 2):
        activation.kind = AG_CLIP
        activation.low = to_float(numbers[0], "the activation's low bound")
        activation.high = to_float(numbers[1], "the activation's high bound")
    else:
        raise ValueError(
            f"activation must be None, {', '.join(map(repr, ACTIVATIONS))}, ('leaky_relu', slope) "
            f"or ('clip', low, high), not {value!r}"
        )
    return activation


cdef int describe_shape(ag_tensor *tensor, shape, ag_type type, str name) except -1:
    """A tensor with no data, for inference."""
    cdef int64_t sizes[AG_MAX_RANK]
    items = to_items(shape)
    for axis, size in enumerate(items[:AG_MAX_RANK]):
        sizes[axis] = to_int(size, name)
        if sizes[axis] < 0:
            raise ValueError(f"{name} must have no negative size, but is {shape!r}")
    return check(ag_tensor_init(tensor, NULL, type, len(items), sizes))
