"""The operators as docs/operators.md defines them, in plain float64 NumPy, without armgemm.

Each returns its result before the activation, which is what the accuracy bound is a share of.
"""

import builtins
import functools
import math
from fractions import Fraction

import numpy as np


def pair(value):
    return (value, value) if isinstance(value, int) else tuple(value)


def span(window, dilation):
    return (window - 1) * dilation + 1


def explicit_pads(padding):
    """((top, bottom), (left, right)) of any padding but "same"."""
    sides = pair(0 if padding == "valid" else padding)
    top, left, bottom, right = sides * 2 if len(sides) == 2 else sides
    return (top, bottom), (left, right)


def infer_axis(n, k, s, d, pads, output_padding, backward, rounding):
    """The output size on one axis, and the pads at its ends. `pads` is None for "same"."""
    e = span(k, d)
    if pads is None:
        total = e - s if backward else max((math.ceil(n / s) - 1) * s + e - n, 0)
        pads = max(total, 0) // 2, total - max(total, 0) // 2
    room = n + sum(pads) - e
    if backward:
        size = s * (n - 1) + e - sum(pads) + output_padding
    elif rounding == "ceil":
        size = math.ceil(room / s) + 1
        size -= (size - 1) * s >= n + pads[0]
    else:
        size = room // s + 1
        if rounding == "exact" and room % s:
            raise ValueError("the stride does not divide")
    if size < 1:
        raise ValueError("no output")
    return size, pads


class Sliding:
    """A window moving over a plane: the output's `plane`, and the `pads` that it implies."""

    def __init__(
        self,
        plane,
        window,
        stride=1,
        padding=0,
        dilation=1,
        output_padding=0,
        backward=False,
        rounding="floor",
    ):
        self.window, self.stride, self.dilation = pair(window), pair(stride), pair(dilation)
        pads = (None, None) if padding == "same" else explicit_pads(padding)
        axes = zip(
            plane, self.window, self.stride, self.dilation, pads, pair(output_padding), strict=True
        )
        self.plane, self.pads = zip(
            *(infer_axis(*axis, backward, rounding) for axis in axes), strict=True
        )

    def taps(self, padded, plane):
        """Yields each tap of the window, with a view of all that it meets in `plane` steps."""
        for tap in np.ndindex(self.window):
            rows, columns = (
                builtins.slice(t * d, t * d + span(n, s), s)
                for t, d, n, s in zip(tap, self.dilation, plane, self.stride, strict=True)
            )
            yield tap, padded[:, rows, columns]


def pad(x, pads, value=0):
    return np.pad(x, [(0, 0), *pads, (0, 0)], constant_values=value)


def widen(x):
    return np.asarray(x, np.float64)


def on_images(operator):
    """Gives an NHWC operator its `layout` and `residual` arguments, and single images."""

    @functools.wraps(operator)
    def wrapper(*, layout="NHWC", residual=None, **arguments):
        images = [name for name in ("x", "a", "b") if name in arguments]
        single = arguments[images[0]].ndim == 3
        for name in images:
            image = widen(arguments[name][None] if single else arguments[name])
            arguments[name] = image if layout == "NHWC" else image.transpose(0, 2, 3, 1)
        y = operator(**arguments)
        y = y if layout == "NHWC" else y.transpose(0, 3, 1, 2)
        y = y[0] if single else y
        return y if residual is None else y + residual

    return wrapper


def weight_axes(layout, transposed):
    """The permutation that turns NHWC weights into those of `layout`."""
    if layout == "NHWC":
        return 0, 1, 2, 3
    return (2, 3, 0, 1) if transposed else (3, 2, 0, 1)


def grouped_product(x, matrices):
    """Multiplies each group of the channels of `x` by its own matrix."""
    groups, channels, filters = matrices.shape
    rows = x.reshape(-1, groups, channels).swapaxes(0, 1)
    product = rows * matrices if channels == 1 else rows @ matrices
    return product.swapaxes(0, 1).reshape(*x.shape[:-1], groups * filters)


def convolve(x, weight, bias=None, groups=1, padding_value=0, **geometry):
    sliding = Sliding(x.shape[1:3], weight.shape[:2], **geometry)
    y = 0 if bias is None else bias
    for tap, met in sliding.taps(pad(x, sliding.pads, padding_value), sliding.plane):
        y = y + grouped_product(met, np.stack(np.split(weight[tap], groups, axis=1)))
    return y


def scatter(x, weight, bias=None, groups=1, **geometry):
    sliding = Sliding(x.shape[1:3], weight.shape[:2], backward=True, **geometry)
    (top, bottom), (left, right) = sliding.pads
    height, width = sliding.plane
    full = top + height + max(bottom, 0), left + width + max(right, 0)
    y = np.zeros((len(x), *full, weight.shape[3] * groups))
    for tap, met in sliding.taps(y, x.shape[1:3]):
        met += grouped_product(x, np.stack(np.split(weight[tap], groups)))
    return y[:, top : top + height, left : left + width] + (0 if bias is None else bias)


def conv2d(x, weight, transposed=False, layout="NHWC", **options):
    weight = widen(weight).transpose(np.argsort(weight_axes(layout, transposed)))
    operator = on_images(scatter if transposed else convolve)
    return operator(x=x, weight=weight, layout=layout, **options)


def conv_gemm(x, b, bias=None, *, window, output, stride, dilation, start_pads, padding_value):
    """A convolution with generous padding at the end, cut to the `output` size."""
    end_pads = [
        span(o, s) + span(k, d) for o, s, k, d in zip(output, stride, window, dilation, strict=True)
    ]
    end_pads = [max(reach - n, 0) for reach, n in zip(end_pads, x.shape[-3:-1], strict=True)]
    y = conv2d(
        x,
        b.reshape(*window, x.shape[-1], b.shape[1]),
        bias=bias,
        stride=stride,
        dilation=dilation,
        padding=(*start_pads, *end_pads),
        padding_value=padding_value,
    )
    return y[..., : output[0], : output[1], :]


def gemm(a, b, c=None, alpha=1.0, beta=1.0):
    product = alpha * (widen(a) @ widen(b))
    return product if c is None or beta == 0 else product + beta * widen(c)


def dense(x, weight, bias=None):
    return gemm(x, weight, bias)


@on_images
def pool2d(x, kind, window, exclude_padding=True, ceil_mode=False, **geometry):
    """`kind` is "MAX", "AVG" or "L2"."""
    sliding = Sliding(x.shape[1:3], window, rounding="ceil" if ceil_mode else "floor", **geometry)
    overhang = [(0, s) for s in sliding.stride]

    def windows(values, in_padding, in_overhang):
        padded = pad(pad(values, sliding.pads, in_padding), overhang, in_overhang)
        return np.stack([met for _, met in sliding.taps(padded, sliding.plane)])

    ones = np.ones((1, *x.shape[1:3], 1))
    if not windows(ones, 0, 0).any(axis=0).all():
        raise ValueError("a window has no real element")
    if kind == "MAX":
        return windows(x, -np.inf, -np.inf).max(axis=0)
    count = windows(ones, not exclude_padding, 0).sum(axis=0)
    if kind == "AVG":
        return windows(x, 0, 0).sum(axis=0) / count
    return np.sqrt(windows(x * x, 0, 0).sum(axis=0) / count)


@on_images
def global_pool2d(x, kind):
    return {"MAX": np.max, "AVG": np.mean}[kind](x, axis=(1, 2), keepdims=True)


@on_images
def correlation(
    a, b, kernel_size=1, max_displacement=1, stride1=1, stride2=1, padding=0, is_multiply=True
):
    my, mx = pair(max_displacement)
    a, b, real = (pad(x, explicit_pads(padding)) for x in (a, b, np.ones_like(a[..., :1])))
    height, width = a.shape[1] - 2 * my, a.shape[2] - 2 * mx
    patch = Sliding((height, width), kernel_size, stride1)

    def moved(x, dy=0, dx=0):
        return x[:, my + dy : my + dy + height, mx + dx : mx + dx + width]

    def compare(dy, dx):
        if is_multiply:
            products = (moved(a) * moved(b, dy, dx)).sum(axis=3, keepdims=True)
            pixels = np.where(moved(real) * moved(real, dy, dx), products, 0)
        else:
            pixels = abs(moved(a) - moved(b, dy, dx)).sum(axis=3, keepdims=True)
        return sum(met for _, met in patch.taps(pixels, patch.plane))

    down, across = (range(-(m // stride2) * stride2, m + 1, stride2) for m in (my, mx))
    sums = np.concatenate([compare(dy, dx) for dy in down for dx in across], axis=3)
    return sums / (kernel_size**2 * a.shape[3])


def slice_index(rank, starts, ends, axes=None, steps=None):
    index = [builtins.slice(None)] * rank
    for i, (start, end) in enumerate(zip(starts, ends, strict=True)):
        index[axes[i] if axes else i] = builtins.slice(start, end, steps[i] if steps else 1)
    return (*index, ...)


def slice(x, **bounds):
    return x[slice_index(x.ndim, **bounds)]


def slice_grad(grad, input_shape, **bounds):
    y = np.zeros(input_shape, grad.dtype)
    y[slice_index(y.ndim, **bounds)] = grad
    return y


def sigmoid(y):
    return np.exp(-np.logaddexp(0, -y))


ACTIVATIONS = {
    None: lambda y: y,
    "relu": lambda y: np.maximum(y, 0),
    "relu6": lambda y: np.clip(y, 0, 6),
    "hardswish": lambda y: y * np.clip(y + 3, 0, 6) / 6,
    "silu": lambda y: y * sigmoid(y),
    "sigmoid": sigmoid,
    "gelu": lambda y: y * np.vectorize(math.erfc, otypes=[float])(-y / math.sqrt(2)) / 2,
    "leaky_relu": lambda y, slope: np.where(y < 0, slope * y, y),
    "clip": np.clip,
}


def activate(y, activation):
    name, *arguments = activation if isinstance(activation, tuple) else (activation,)
    return ACTIVATIONS[name](y, *arguments)


# Red, green and blue from Y, U and V, as ITU-T T.871 and ITU-R BT.709 give them for full range.
YUV_MATRICES = {
    "bt601": [[1, 0, 1.402], [1, -0.344136, -0.714136], [1, 1.772, 0]],
    "bt709": [[1, 0, 1.5748], [1, -0.187324, -0.468124], [1, 1.8556, 0]],
}


def yuv_planes(frame, format):
    """Y, U and V, each with a value for every pixel."""
    if format == "yuyv":
        return frame[..., 0], *(frame[..., i::2, 1].repeat(2, -1) for i in (0, 1))
    *batch, rows, width = frame.shape
    height = rows * 2 // 3
    y, chroma = frame[..., :height, :], frame[..., height:, :]
    if format == "nv12":
        planes = chroma[..., 0::2], chroma[..., 1::2]
    else:
        planes = np.moveaxis(chroma.reshape(*batch, 2, height // 2, width // 2), -3, 0)
    return y, *(plane.repeat(2, -1).repeat(2, -2) for plane in planes)


def decode_frame(frame, format, channels, yuv):
    frame = np.asarray(frame, float)
    if format in ("nv12", "i420", "yuyv"):
        y, u, v = yuv_planes(frame, format)
        if channels == "gray":
            return y[..., None]
        u, v = u - 128, v - 128
        if not yuv.endswith("full"):
            y, u, v = np.maximum(y - 16, 0) * 255 / 219, u * 255 / 224, v * 255 / 224
        rgb = (np.stack([y, u, v], -1) @ np.transpose(YUV_MATRICES[yuv[:5]])).clip(0, 255)
    elif format == "gray":
        rgb = np.atleast_3d(frame).repeat(3, -1)
    else:
        rgb = frame[..., [format.index(colour) for colour in "rgb"]]
    return {"rgb": rgb, "bgr": rgb[..., ::-1], "gray": rgb @ [[0.299], [0.587], [0.114]]}[channels]


def resizing_matrix(source, scaled, size, antialias):
    """The weights of the source's pixels for each of `size`. Those of a border are all 0."""
    positions = np.arange(size)[:, None] - int((size - scaled) / 2)
    reach = max(source / scaled, 1) if antialias else 1
    distances = abs((positions + 0.5) * source / scaled - (np.arange(source) + 0.5))
    weights = np.maximum(1 - distances / reach, 0) * (positions >= 0) * (positions < scaled)
    return weights / np.maximum(weights.sum(1, keepdims=True), 1e-9)


def preprocess(
    frame,
    size,
    format,
    channels="rgb",
    fit="stretch",
    fill=0,
    antialias=False,
    yuv="bt601",
    layout="NHWC",
):
    """The pixels, before they are rounded and normalized."""
    picture = decode_frame(frame, format, channels, yuv)
    plane, scaled = picture.shape[-3:-1], size
    if fit != "stretch":
        ratio = (min if fit == "letterbox" else max)(map(Fraction, size, plane))
        scaled = [max(round(side * ratio), 1) for side in plane]
    rows, columns = map(resizing_matrix, plane, scaled, size, [antialias] * 2)
    result = np.moveaxis(rows @ np.moveaxis(picture, -1, -3) @ columns.T, -3, -1)
    result[..., ~np.outer(rows.any(1), columns.any(1)), :] = fill
    return result if layout == "NHWC" else np.moveaxis(result, -1, -3)
