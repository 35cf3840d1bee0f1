"""Turning float weights into integer ones."""

from __future__ import annotations  # so that help() shows ArrayLike by its name

import numpy as np
from numpy.typing import ArrayLike, NDArray


def quantize_weights(
    weight: ArrayLike, axis: int = -1
) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    """Quantizes float weights symmetrically, with a scale for each filter.

    Parameters
    ----------
    weight : array
    axis : int
        The axis of the filters: -1 for HWIO and `Dense` weights, 0 for OIHW.

    Returns
    -------
    weight : int8 array
        From -127 to 127, with zero point 0, which is what the kernels are fastest on.
    scale : float32 array
        The `weight_scale` of a `Quantization`.
    """
    filters = np.moveaxis(np.asarray(weight, np.float32), axis, -1)
    if not np.isfinite(filters).all():
        raise ValueError("weight must be finite, but holds NaN or infinity")
    largest = np.abs(filters).max(axis=tuple(range(filters.ndim - 1)), initial=0)
    scale = np.maximum(largest / np.float32(127), np.finfo(np.float32).tiny)
    scale[largest == 0] = 1  # any will do, and this one keeps a quantized bias in range
    return np.moveaxis(np.rint(filters / scale), -1, axis).astype(np.int8, order="C"), scale
