"""Constants, shapes and casts."""

import numpy as np

from ...._core import ELEMENTS
from ....interface import Array, DType
from ... import primitives as p
from ...graph import FLOAT, INT64, Value
from ...inference import UnsupportedError
from ..lowering import Lowering
from ..nodes import OnnxNode
from ..registry import operator
from ..tensors import dtype_of

FLOAT8_MAXIMA = {
    "float8_e4m3fn": 448,
    "float8_e4m3fnuz": 240,
    "float8_e5m2": 57344,
    "float8_e5m2fnuz": 57344,
}


@operator("Constant")
def constant(g: Lowering, node: OnnxNode) -> Value:
    if len(node.attributes) != 1:
        raise ValueError(f"it has the attributes {list(node.attributes)}, but must have one value")
    ((form, value),) = node.attributes.items()
    if form == "value":
        if not isinstance(value, np.ndarray):
            raise ValueError(f"value must be a tensor, not {value!r}")
        return g.constant(value)
    if not form.startswith(("value_float", "value_int")):
        raise UnsupportedError(form)
    return g.constant(value, FLOAT if "float" in form else INT64)


@operator("ConstantOfShape")
def filled(g: Lowering, node: OnnxNode, shape: Value) -> Value:
    value = g.constant(node.get("value", np.zeros(1, FLOAT)).reshape(()))
    return g.broadcast(value, [shape_list(g, node, shape)])


def shape_list(g: Lowering, node: OnnxNode, given: Value | None) -> Value:
    """A list of sizes, whose length is the rank of a result and so must be fixed."""
    sizes = g.integers(node, "shape", given)
    assert sizes
    g.known_size(sizes, 0, "the length of its shape")
    return sizes


def integer(g: Lowering, x: Value) -> Value:
    """One number, of any type and rank, as a list of one int64."""
    return g.reshape(g.cast(x, INT64), [1])


@operator("Shape")
def shape(g: Lowering, node: OnnxNode, x: Value) -> Value:
    return g.shape(x, node.get("start", 0), node.get("end"))


@operator("Size")
def size(g: Lowering, node: OnnxNode, x: Value) -> Value:
    return g.scalar(g.count(x))


@operator("Range")
def sequence(g: Lowering, node: OnnxNode, *bounds: Value) -> Value:
    return g.add(p.Iota(), *bounds)


# ---- Casts. C has those between the types of tensors. A constant may have others, such as float8.


def power_of_two(node: OnnxNode, x: Array) -> Array:
    """The value of `x` as a float8e8m0, which holds 2^-127 to 2^127, and NaN."""
    low, high = 2.0**-127, 2.0**127
    if node.get("saturate", 1):
        x = np.clip(x, low, high)
    fraction, exponent = np.frexp(x)  # the fraction is from 0.5 up to 1
    rounds_up = {"up": fraction > 0.5, "nearest": fraction >= 0.75, "down": False}
    rounded = np.ldexp(0.5, exponent + rounds_up[node.get("round_mode", "up")])
    return np.where((x >= low) & (x <= high), rounded, np.nan)


@np.errstate(all="ignore")
def cast_unusual(node: OnnxNode, x: Array, to: DType) -> Array:
    # Text must be parsed, and NumPy has no casts between some of the types that it lacks itself.
    if (x.dtype.kind == "O" and to.kind not in "iu") or x.dtype.isbuiltin == 2:
        x = x.astype(float)
        x = x.astype(np.int64) if "int" in to.name else x
    if to.name == "float8_e8m0fnu":
        x = power_of_two(node, x.astype(float))
    elif to.name in FLOAT8_MAXIMA and node.get("saturate", 1):
        largest = FLOAT8_MAXIMA[to.name]
        x = np.clip(x.astype(float), -largest, largest)
    return x.astype(to)


def cast_to(g: Lowering, node: OnnxNode, x: Value, to: DType) -> Value:
    if x.dtype == to or (x.dtype in ELEMENTS and to in ELEMENTS):
        return g.cast(x, to)
    if x.constant is None:
        raise UnsupportedError(f"a result of type {to}")
    return g.constant(cast_unusual(node, x.constant, to))


@operator("Cast", sets_types=True)
def cast(g: Lowering, node: OnnxNode, x: Value) -> Value:
    return cast_to(g, node, x, node.get("to"))


@operator("CastLike", sets_types=True)
def cast_like(g: Lowering, node: OnnxNode, x: Value, like: Value) -> Value:
    return cast_to(g, node, x, node.types[1] or like.dtype)


def result_type(node: OnnxNode, default: DType | None) -> DType:
    """Of a node with the optional attribute `dtype`."""
    dtype = dtype_of(node.get("dtype")) if node.get("dtype") else default
    if dtype is None or dtype not in ELEMENTS:
        raise UnsupportedError(f"a result of type {dtype}")
    return dtype
