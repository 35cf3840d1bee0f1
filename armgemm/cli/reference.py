"""Slow, plain NumPy versions of the operators on one HWC image, for the command to compare with."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Array = NDArray[Any]


def random(*shape: int) -> Array:
    """Float32 values of mean zero, which depend on the shape alone."""
    return np.random.default_rng(shape).random(shape, np.float32) - np.float32(0.5)


def windows(x: Array, size: int, stride: int = 1, dilation: int = 1, fill: float = 0) -> Array:
    """A view of (rows, columns, C, size, size), with half a window of padding on every side."""
    pad = size // 2 * dilation
    padded = np.pad(x, ((pad, pad), (pad, pad), (0, 0)), constant_values=fill)
    span = (size - 1) * dilation + 1
    view = sliding_window_view(padded, (span, span), (0, 1))
    return np.asarray(view[::stride, ::stride, :, ::dilation, ::dilation])


def conv2d(x: Array, weight: Array, stride: int = 1, dilation: int = 1, groups: int = 1) -> Array:
    patches = windows(x, len(weight), stride, dilation).transpose(0, 1, 3, 4, 2)
    pairs = zip(np.split(patches, groups, -1), np.split(weight, groups, -1), strict=True)
    return np.concatenate([np.tensordot(patch, taps, 3) for patch, taps in pairs], -1)


def conv_transpose2d(x: Array, weight: Array, stride: int) -> Array:
    rows, columns = ((size - 1) * stride + 1 for size in x.shape[:2])
    size, filters = len(weight), weight.shape[-1]
    y = np.zeros((rows + size - 1, columns + size - 1, filters))
    for i, j in np.ndindex(size, size):
        y[i : i + rows : stride, j : j + columns : stride] += x @ weight[i, j]
    return y


def correlation(a: Array, b: Array, reach: int) -> Array:
    products = a[..., None, None] * windows(b, 2 * reach + 1)
    return np.asarray(products.mean(2)).reshape(*a.shape[:2], -1)
