"""Conversions between a layer's data and the types and layouts that the libraries use."""

import numpy as np

from layers import Layer

X_SCALE, Y_SCALE, X_ZERO, Y_ZERO = 1 / 120, 1 / 128, 3, -128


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


def real(y: np.ndarray) -> np.ndarray:
    return (y.astype(np.float32) - Y_ZERO) * Y_SCALE if y.dtype == np.int8 else y


def channels_last(y: np.ndarray) -> np.ndarray:
    return y.transpose(0, 2, 3, 1) if y.ndim == 4 else y
