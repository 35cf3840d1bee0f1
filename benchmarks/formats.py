"""Conversions between a layer's data and the types and layouts that the libraries use."""

from typing import NamedTuple

import numpy as np

from layers import Layer

X_SCALE, Y_SCALE, X_ZERO, Y_ZERO = 1 / 120, 1 / 128, 3, -128


class Scaling(NamedTuple):
    """A real value is (integer - zero) * scale. Weights have a scale for each output channel."""

    scale: np.ndarray  # float32
    zero: int


def quantized(layer: Layer) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """int8 input, int8 weight, its scale per output channel, and int32 bias."""
    x, w, bias = layer.data()
    scale = np.abs(w).max((0, 1, 2)) / 127
    return (
        (np.rint(x / X_SCALE) + X_ZERO).astype(np.int8),
        np.rint(w / scale).astype(np.int8),
        scale,
        np.rint(bias / (scale * X_SCALE)).astype(np.int32),
    )


def floats(layer: Layer, precision: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The input, weight and bias, in float32 or float16."""
    dtype = np.float16 if precision == "f16" else np.float32
    x, w, bias = layer.data()
    return x.astype(dtype), w.astype(dtype), bias.astype(dtype)


def typed(layer: Layer, precision: str) -> tuple[tuple[np.ndarray, ...], dict[str, Scaling]]:
    """The input, weight and bias at any precision, and in int8 the scalings of x, w, bias and y."""
    if precision != "i8":
        return floats(layer, precision), {}
    x, w, scale, bias = quantized(layer)
    return (x, w, bias), {
        "x": Scaling(np.array([X_SCALE], np.float32), X_ZERO),
        "w": Scaling(scale, 0),
        "bias": Scaling(scale * X_SCALE, 0),
        "y": Scaling(np.array([Y_SCALE], np.float32), Y_ZERO),
    }


def real(y: np.ndarray) -> np.ndarray:
    return (y.astype(np.float32) - Y_ZERO) * Y_SCALE if y.dtype == np.int8 else y


def channels_last(y: np.ndarray) -> np.ndarray:
    return y.transpose(0, 2, 3, 1) if y.ndim == 4 else y
