# Camera frames.

ctypedef const char *(*Namer)(int64_t) noexcept nogil


cdef dict codes_by_name(Namer name_of):
    codes = {}
    while name_of(len(codes)):
        codes[name_of(len(codes))] = len(codes)
    return codes


cdef dict FRAME_FORMATS = codes_by_name(ag_frame_format_name)
cdef dict FRAME_CHANNELS = {ag_frame_format_name(code): code for code in (AG_RGB, AG_BGR, AG_GRAY)}
cdef dict FRAME_FITS = codes_by_name(ag_fit_name)
cdef dict YUV_STANDARDS = codes_by_name(ag_yuv_name)
cdef dict PREPROCESSED_TYPES = {DTYPES[kind]: kind for kind in (AG_FLOAT32, AG_FLOAT16, AG_UINT8)}


cdef tuple to_each_channel(value, ag_frame_format channels, str name):
    """Three items, from one for all channels or one for each."""
    items = to_items(value)
    if len(items) == 1:
        return items * 3
    if channels == AG_GRAY:
        raise ValueError(f"{name} must be one number, as the result is gray, not {value!r}")
    if len(items) != 3:
        raise ValueError(f"{name} must be one number or three, not {value!r}")
    return items


cdef object one_if_all_equal(list items):
    return items[0] if len(set(items)) == 1 else tuple(items)


cdef class FrameOptions(Parameters):
    """How `preprocess` turns a camera's frame into a network's input.

    `size` is the result's (height, width), or one int for both.
    `format` is the frame's: "rgb", "bgr", "rgba", "bgra", "gray", "nv12", "i420" or "yuyv".
    `channels` is the result's: "rgb", "bgr" or "gray".
    `fit` is "stretch", "letterbox", which centres the picture between borders of `fill`, or "crop".
    A value is (pixel - mean) / std, with pixels from 0 to 255. `fill`, `mean` and `std` are each
    one number, or one for each channel of the result.
    With `antialias`, shrinking averages all pixels as Pillow does, not the nearest four as OpenCV.
    `yuv` is "bt601", "bt709", "bt601-full" or "bt709-full".
    Unless `picture_width` is 0, the frame's columns from that one on are padding.
    """

    cdef ag_frame_options value

    __signature__ = _SignatureOf(
        lambda size, format="rgb", channels="rgb", fit="stretch", fill=0, mean=0.0, std=1.0,
        antialias=False, yuv="bt601", picture_width=0: None
    )

    def __cinit__(
        self, size, format="rgb", channels="rgb", fit="stretch", fill=0, mean=0.0, std=1.0,
        antialias=False, yuv="bt601", picture_width=0,
    ):
        cdef ag_frame_options *value = &self.value
        value.size = to_size(size, "size")
        value.format = <ag_frame_format>to_choice(format, FRAME_FORMATS, "format")
        value.channels = <ag_frame_format>to_choice(channels, FRAME_CHANNELS, "channels")
        value.fit = <ag_fit>to_choice(fit, FRAME_FITS, "fit")
        value.antialias = to_flag(antialias, "antialias")
        value.yuv = <ag_yuv>to_choice(yuv, YUV_STANDARDS, "yuv")
        value.picture_width = to_int(picture_width, "picture_width")
        for c in range(3):
            value.fill[c] = to_int(to_each_channel(fill, value.channels, "fill")[c], "fill")
            value.mean[c] = to_float(to_each_channel(mean, value.channels, "mean")[c], "mean")
            value.std[c] = to_float(to_each_channel(std, value.channels, "std")[c], "std")
        check(ag_frame_options_check(value))
        self.fields = dict(
            size=Size2D(**value.size),
            format=str(format),
            channels=str(channels),
            fit=str(fit),
            fill=one_if_all_equal(value.fill),
            mean=one_if_all_equal(value.mean),
            std=one_if_all_equal(value.std),
            antialias=value.antialias,
            yuv=str(yuv),
            picture_width=value.picture_width,
        )

    def to_frame(self, points, frame_shape):
        """Maps `points` in the result of `preprocess` back to a frame of `frame_shape`.

        Their last axis is x, y, or a box's x1, y1, x2, y2, in pixels from the top left corner.
        Returns a new float32 array of the same shape, clipped to the picture.
        """
        cdef ag_tensor frame
        cdef ag_size2d size
        shape = to_items(frame_shape)
        if len(shape) == 2 and self.value.format not in (AG_NV12, AG_I420):
            size = to_size(shape, "frame_shape")
        else:
            describe_shape(&frame, shape, AG_UINT8, "frame_shape")
            check(ag_frame_size(&frame, &self.value, &size))
        given = as_array(points, "points")
        if given.dtype.kind not in "fiu":
            raise TypeError(f"points must be real numbers, not {given.dtype}")
        last_axis = given.shape[given.ndim - 1] if given.ndim else None
        if last_axis not in (2, 4) and given.shape != (0,):  # an empty list has no last axis
            raise ValueError(
                f"points has shape {given.shape}, but its last axis must be x, y or x1, y1, x2, y2"
            )
        mapped = np.array(given, FLOAT32, order="C")
        cdef Operand result = read(mapped, "points")
        check(ag_to_frame(&self.value, size, <float *>result.tensor.data, mapped.size // 2))
        return mapped


cdef FrameOptions frame_options_of(const ag_frame_options *value):
    if not value:
        return None
    count = 1 if value.channels == AG_GRAY else 3
    return FrameOptions(
        size=(value.size.height, value.size.width),
        format=ag_frame_format_name(value.format),
        channels=ag_frame_format_name(value.channels),
        fit=ag_fit_name(value.fit),
        fill=[value.fill[c] for c in range(count)],
        mean=[value.mean[c] for c in range(count)],
        std=[value.std[c] for c in range(count)],
        antialias=value.antialias,
        yuv=ag_yuv_name(value.yuv),
        picture_width=value.picture_width,
    )


def preprocess(frame, FrameOptions options not None, *, dtype=np.float32, layout="NHWC", out=None):
    """Converts, resizes, fits and normalizes a uint8 `frame` in one pass, as `options` describe.

    `frame` is (H, W, 3) or (H, W, 4), gray (H, W), yuyv (H, W, 2), or nv12 or i420 (H * 3 / 2, W),
    with any strides. The result is (H, W, C), or under ``layout="NCHW"`` (C, H, W), and goes into
    `out` if that is given. A batch of frames has N first, and so has its result.
    `dtype` is float32, float16, or uint8 for the pixels as they are, without `mean` and `std`.
    """
    cdef Operand image = read_frame(frame)
    cdef ag_layout order = to_layout(layout)
    kind = PREPROCESSED_TYPES.get(np.dtype(dtype))
    if kind is None:
        raise TypeError(f"dtype must be float32, float16 or uint8, not {np.dtype(dtype)}")
    cdef ag_tensor expected
    check(ag_preprocess_infer(image.tensor, &options.value, kind, order, &expected))
    cdef Operand result = write(out, &expected)
    if result.tensor.type != expected.type:
        raise TypeError(f"out is {DTYPES[result.tensor.type]}, but dtype is {np.dtype(dtype)}")
    with nogil:
        status = ag_preprocess(image.tensor, &options.value, order, result.tensor)
    return result.finish(status)


cdef Operand read_frame(frame):
    # `read` would advise a cast to float32.
    array = as_array(frame, "frame")
    if array.dtype != DTYPES[AG_UINT8]:
        raise TypeError(f"frame is {array.dtype}, but must be uint8")
    return read(array, "frame")
