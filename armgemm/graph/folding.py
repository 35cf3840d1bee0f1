"""Operators on values that are known when a plan is made: constants, and arithmetic on shapes."""

from collections.abc import Callable
from functools import reduce
from math import prod
from typing import Any

import numpy as np

from .ir import FLOAT, Array, Node

Fold = Callable[..., Any]  # takes the node, then its inputs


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
    return a / b if a.dtype.kind == "f" else (a - np.fmod(a, b)) // b


def filled(node: Node, shape: Array) -> Array:
    return np.broadcast_to(node.get("value", np.zeros(1, FLOAT)).reshape(()), shape.tolist())


def product(node: Node, x: Array, axes: Array | None = None) -> Any:
    listed = tuple(node.get("axes", ()) if axes is None else axes.tolist())
    over = listed if listed or node.get("noop_with_empty_axes") else None
    return np.prod(x, over, x.dtype, keepdims=bool(node.get("keepdims", 1)))


def plain(function: Callable[..., Any]) -> Fold:
    return lambda _, *inputs: function(*inputs)


def chained(function: Callable[[Any, Any], Any]) -> Fold:
    return lambda _, *inputs: reduce(function, inputs)


FOLDS: dict[str, Fold] = {
    "Constant": constant,
    "ConstantOfShape": filled,
    "Shape": lambda node, x: np.array(x.shape[node.get("start") : node.get("end")], np.int64),
    "Size": lambda _, x: np.int64(prod(x.shape)),
    "Range": lambda _, start, end, step: np.arange(start, end, step, dtype=start.dtype),
    "Cast": lambda node, x: x.astype(node.get("to"), copy=False),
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
