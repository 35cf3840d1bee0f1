"""Arm Compute Library's layers, with fast math and by the method that it picks itself.

It is called through the shim that acl-setup builds from acl.cpp. Networks, and grouped and
transposed convolutions, are left out.
"""

import ctypes
import platform

import numpy as np

from contenders import Entry
from formats import Scaling, real, typed
from layers import Layer, Network, Workload
from machine import CACHE

SHIM = CACHE / "acl/shim.so"

# acl.cpp has the same two lists and two structures.
CONVOLUTION, DEPTHWISE, MAX_POOL, AVERAGE_POOL = range(4)
ELEMENTS = ["float32", "float16", "int8", "int8 weight", "int32"]
Geometry = ctypes.c_int * 7


class Array(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("scales", ctypes.c_void_p),
        ("shape", ctypes.c_int * 4),
        ("element", ctypes.c_int),
        ("scale_count", ctypes.c_int),
        ("zero", ctypes.c_int),
    )


def describe(role: str, array: np.ndarray, scaling: Scaling | None) -> Array:
    """The result borrows the array and the scales."""
    element = "int8 weight" if role == "w" and scaling else array.dtype.name
    shape = (*array.shape[::-1], 1, 1, 1)[:4]
    if not scaling:
        return Array(array.ctypes.data, None, shape, ELEMENTS.index(element), 0, 0)
    scales, zero = scaling
    return Array(
        array.ctypes.data, scales.ctypes.data, shape, ELEMENTS.index(element), len(scales), zero
    )


def kind_of(layer: Layer) -> int | None:
    if layer.family == "depthwise":
        return DEPTHWISE
    if layer.kind in ("conv", "linear") and layer.groups == 1:
        return CONVOLUTION
    if layer.kind == "avg" or (layer.kind == "mean" and layer.height == layer.width):
        return AVERAGE_POOL
    return MAX_POOL if layer.kind == "max" else None


def prepare(layer: Workload, precision: str, threads: int) -> Entry | None:
    if platform.machine() != "aarch64" or not SHIM.exists():
        return None
    if isinstance(layer, Network) or (kind := kind_of(layer)) is None:
        return None
    (x, w, bias), scalings = typed(layer, precision)
    w = (w[:, :, 0] if kind == DEPTHWISE else w.transpose(3, 0, 1, 2)).copy()
    y = np.zeros(layer.output_shape, x.dtype)
    roles = {"x": x, "w": w, "bias": bias, "y": y}
    arrays = (Array * 4)(*(describe(role, a, scalings.get(role)) for role, a in roles.items()))
    kernel = layer.height if layer.kind == "mean" else layer.kernel
    window = Geometry(kernel, layer.stride, layer.dilation, *layer.pads)
    shim = ctypes.CDLL(str(SHIM))
    shim.acl_create.restype = ctypes.c_void_p
    if not (handle := ctypes.c_void_p(shim.acl_create(kind, arrays, window, threads))):
        return None

    def result() -> np.ndarray:
        shim.acl_read(handle, ctypes.c_void_p(y.ctypes.data))
        return real(y)

    return Entry(lambda: shim.acl_run(handle), result)
