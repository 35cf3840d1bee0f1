"""Operators on values that are known when a plan is made: constants, and arithmetic on shapes."""

from collections.abc import Callable
from functools import reduce
from math import ceil, isfinite, prod
from typing import Any

import numpy as np

from .ir import FLOAT, Array, Node

Fold = Callable[..., Any]  # takes the node, then its inputs

FLOAT8_MAXIMA = {
    "float8_e4m3fn": 448,
    "float8_e4m3fnuz": 240,
    "float8_e5m2": 57344,
    "float8_e5m2fnuz": 57344,
}


def constant(node: Node) -> Any:
    if len(node.attributes) != 1:
        raise ValueError(f"it has the attributes {list(node.attributes)}, but must have one value")
    ((form, value),) = node.attributes.items()
    if form == "value":
        if not isinstance(value, np.ndarray):
            raise ValueError(f"value must be a tensor, not {value!r}")
        return value
    if not form.startswith(("value_float", "value_int")):
        raise ValueError(f"{form} is not supported")
    return np.array(value, FLOAT if "float" in form else np.int64)


def divide(a: Array, b: Array) -> Any:
    """ONNX rounds a quotient of integers towards zero, where NumPy rounds down."""
    return (a - np.fmod(a, b)) // b if a.dtype.kind in "iu" else a / b


def filled(node: Node, shape: Array) -> Array:
    return np.broadcast_to(node.get("value", np.zeros(1, FLOAT)).reshape(()), shape.tolist())


def product(node: Node, x: Array, axes: Array | None = None) -> Any:
    listed = tuple(node.get("axes", ()) if axes is None else axes.ravel().tolist())
    over = listed if listed or node.get("noop_with_empty_axes") else None
    return np.prod(x, over, x.dtype, keepdims=bool(node.get("keepdims", 1)))


def sequence(node: Node, *bounds: Array) -> Array:
    """Counts in Python's numbers: in the bounds' own type, the span may wrap or be rounded."""
    start, limit, delta = (bound.item() for bound in bounds)
    if not delta or not all(map(isfinite, (start, limit, delta))):
        raise ValueError(f"there is no range from {start} to {limit} in steps of {delta}")
    dtype = bounds[0].dtype
    count = -((start - limit) // delta) if dtype.kind in "iu" else ceil((limit - start) / delta)
    return np.asarray(start + np.arange(max(count, 0), dtype=np.int64) * delta).astype(dtype)


def power_of_two(node: Node, x: Array) -> Array:
    """The value of `x` as a float8e8m0, which holds 2^-127 to 2^127, and NaN."""
    low, high = 2.0**-127, 2.0**127
    if node.get("saturate", 1):
        x = np.clip(x, low, high)
    fraction, exponent = np.frexp(x)  # the fraction is from 0.5 up to 1
    rounds_up = {"up": fraction > 0.5, "nearest": fraction >= 0.75, "down": False}
    rounded = np.ldexp(0.5, exponent + rounds_up[node.get("round_mode", "up")])
    return np.where((x >= low) & (x <= high), rounded, np.nan)


def cast(node: Node, x: Array) -> Array:
    to = node.get("to")
    if x.dtype == to:
        return x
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


def plain(function: Callable[..., Any]) -> Fold:
    return lambda _, *inputs: function(*inputs)


def chained(function: Callable[[Any, Any], Any]) -> Fold:
    return lambda _, *inputs: reduce(function, inputs)


FOLDS: dict[str, Fold] = {
    "Constant": constant,
    "ConstantOfShape": filled,
    "Shape": lambda node, x: np.array(x.shape[node.get("start") : node.get("end")], np.int64),
    "Size": lambda _, x: np.int64(prod(x.shape)),
    "Range": sequence,
    "Cast": cast,
    "Mod": lambda node, a, b: np.fmod(a, b) if node.get("fmod") else a % b,
    "Pow": lambda _, a, b: np.power(a, b).astype(a.dtype),
    "ReduceProd": product,
    "Tile": plain(np.tile),
    "Where": plain(np.where),
    "Abs": plain(np.abs),
    "Neg": plain(np.negative),
    "Reciprocal": plain(np.reciprocal),
    "Sqrt": plain(np.sqrt),
    "Floor": plain(np.floor),
    "Ceil": plain(np.ceil),
    "Round": plain(np.rint),
    "Sin": plain(np.sin),
    "Cos": plain(np.cos),
    "Not": plain(np.logical_not),
    "And": plain(np.logical_and),
    "Or": plain(np.logical_or),
    "Equal": plain(np.equal),
    "Less": plain(np.less),
    "LessOrEqual": plain(np.less_equal),
    "Greater": plain(np.greater),
    "GreaterOrEqual": plain(np.greater_equal),
    "Add": plain(np.add),
    "Sub": plain(np.subtract),
    "Mul": plain(np.multiply),
    "Div": plain(divide),
    "Sum": chained(np.add),
    "Min": chained(np.minimum),
    "Max": chained(np.maximum),
}
