"""A float64 reference for each layer, and the check that lets a result into the race."""

import sys
from collections.abc import Iterator

import numpy as np

from layers import Layer, Network, Workload

TOLERANCE = {"f32": 2e-5, "f16": 1e-2, "i8": 3e-2}  # of the largest output; peers get far more


def taps(layer: Layer, x: np.ndarray, fill: float) -> Iterator[np.ndarray]:
    """For each position in the window, the pixel under it for every output."""
    (top, left, bottom, right), (rows, columns) = layer.pads, layer.plane
    x = np.pad(x, ((0, 0), (top, bottom), (left, right), (0, 0)), constant_values=fill)
    for i, j in np.ndindex(layer.kernel, layer.kernel):
        view = x[:, i * layer.dilation :: layer.stride, j * layer.dilation :: layer.stride]
        yield view[:, :rows, :columns]


def convolution(layer: Layer, x: np.ndarray, w: np.ndarray) -> np.ndarray:
    groups = layer.groups
    w = w.reshape(layer.kernel**2, -1, groups, layer.filters // groups).swapaxes(1, 2)
    views = (v.reshape(-1, groups, w.shape[2]).swapaxes(0, 1) for v in taps(layer, x, 0))
    y = sum(view @ tap for view, tap in zip(views, w, strict=True))
    return y.swapaxes(0, 1).reshape(1, *layer.plane, -1)


def transposed_convolution(layer: Layer, x: np.ndarray, w: np.ndarray) -> np.ndarray:
    (top, left, bottom, right), (rows, columns), step = layer.pads, layer.plane, layer.stride
    y = np.zeros((1, rows + top + bottom, columns + left + right, layer.filters))
    for i, j in np.ndindex(layer.kernel, layer.kernel):
        y[:, i : i + rows : step, j : j + columns : step] += x @ w[i, j]
    return y[:, top : top + rows, left : left + columns]


def correlation(layer: Layer, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    reach, step = layer.kernel, layer.stride
    b = np.pad(b, ((0, 0), (reach, reach), (reach, reach), (0, 0)))
    shifts = range(reach % step, 2 * reach + 1, step)
    views = (b[:, i : i + layer.height, j : j + layer.width] for i in shifts for j in shifts)
    return np.stack([np.einsum("nhwc,nhwc->nhw", a, view) for view in views], -1) / layer.channels


def reference(layer: Workload) -> np.ndarray:
    if isinstance(layer, Network):
        import onnxruntime

        session = onnxruntime.InferenceSession(layer.path)
        return session.run(None, {session.get_inputs()[0].name: layer.data()})[0]
    x, w, bias = (array.astype(np.float64) for array in layer.data())
    if layer.weighted:
        product = transposed_convolution if layer.kind == "deconv" else convolution
        return np.maximum(product(layer, x, w) + bias, 0)
    if layer.kind == "corr":
        return correlation(layer, x, w)
    if layer.kind == "mean":
        return x.mean((1, 2), keepdims=True)
    return (np.nanmax if layer.kind == "max" else np.nanmean)(list(taps(layer, x, np.nan)), axis=0)


def is_right(name: str, layer: Workload, precision: str, result: np.ndarray) -> bool:
    """A wrong result from armgemm ends the race; a peer is only left out."""
    expected = reference(layer)
    # In a whole network errors add up, and a last sigmoid may leave only tiny values.
    whole = isinstance(layer, Network)
    error = np.abs(result.reshape(expected.shape) - expected).max()
    error /= max(np.abs(expected).max(), whole)
    allowed = TOLERANCE[precision] * (5 if whole else 1)
    if name == "armgemm" and not error <= allowed:
        sys.exit(f"armgemm is off by {error:.1e} on {layer.name}")
    if not error <= max(2 * allowed, 0.1 if precision == "f16" else 0.01):
        print(f"{name} is off by {error:.1e} on {layer.name}, and left out", file=sys.stderr)
        return False
    return True
