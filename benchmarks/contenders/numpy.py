"""NumPy on OpenBLAS: a matrix product, and correlation as one banded product a row shift."""

import numpy as np

from contenders import Entry
from layers import Layer, Network, Workload


def linear(layer: Layer) -> Entry:
    x, w, bias = layer.data()
    rows, y = x.reshape(-1, layer.channels), np.empty((layer.height, layer.filters), np.float32)

    def run() -> None:
        np.maximum(np.add(np.matmul(rows, w[0, 0], y), bias, y), 0, out=y)

    return Entry(run, lambda: y)


def correlation(layer: Layer) -> Entry:
    x, w, _ = layer.data()
    reach, step, tile = layer.kernel, layer.stride, 16
    count = reach // step * 2 + 1
    y = np.empty((layer.height, layer.width, count, count), np.float32)

    def run() -> None:
        a = x[0] / layer.channels
        b = np.pad(w[0], ((reach, reach), (reach, reach), (0, 0)))[reach % step :, reach % step :]
        for phase in range(step):
            left, right, out = a[:, phase::step], b[:, phase::step], y[:, phase::step]
            for start in range(0, left.shape[1], tile):
                part = left[:, start : start + tile]
                width = part.shape[1]
                for i in range(count):
                    band = right[i * step : i * step + len(a), start : start + width + count - 1]
                    product = part @ band.swapaxes(1, 2)
                    s0, s1, s2 = product.strides
                    out[:, start : start + width, i] = np.lib.stride_tricks.as_strided(
                        product, (len(a), width, count), (s0, s1 + s2, s2)
                    )

    return Entry(run, lambda: y)


def prepare(layer: Workload, precision: str, threads: int) -> Entry | None:
    if precision != "f32" or isinstance(layer, Network):
        return None
    make = {"linear": linear, "corr": correlation}.get(layer.kind)
    return make(layer) if make else None
