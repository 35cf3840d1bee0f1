"""What is known of a node's results before the model runs. C works all of that out."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from .._core import ELEMENTS, UNKNOWN, evaluate_node, infer_node
from ..interface import Array
from .encoding import encode_primitive
from .graph import INT64, Partial, Primitive, Stage, Value
from .primitives import Map, ShapeOf

MAX_PARTIAL_ELEMENTS = 64


class UnsupportedError(Exception):
    """A node is valid, but armgemm cannot run it. The message says why, as in "block_size=2"."""


def constant_value(array: Array) -> Value:
    return Value(array.dtype, array.shape, Stage.CONSTANTS, array)


def evaluate(op: Primitive, inputs: Sequence[Value | None]) -> list[Value]:
    """Of constants. Those of a type that C lacks, such as int4, can be moved as their bits."""
    arrays = [value.constant if value else None for value in inputs]
    first = arrays[0]
    assert first is not None
    as_bits = first.dtype not in ELEMENTS and first.itemsize <= 2 and op.moved_inputs(len(inputs))
    if as_bits:
        bits = f"u{first.itemsize}"
        arrays = [x.view(bits) if x is not None and x.dtype == first.dtype else x for x in arrays]
    try:
        results = evaluate_node(encode_primitive(op), arrays)
    except TypeError as error:
        raise UnsupportedError(str(error)) from error
    return [constant_value(y.view(first.dtype) if as_bits else y) for y in results]


def operand(value: Value | None) -> Any:
    if value is None or value.constant is not None:
        return value and value.constant
    if value.partial and value.dtype == INT64:
        return (np.asarray(np.where(value.partial.is_known, value.partial.values, UNKNOWN)),)
    return value.dtype, value.shape


def infer(op: Primitive, inputs: Sequence[Value | None]) -> list[Value]:
    try:
        results = infer_node(encode_primitive(op), list(map(operand, inputs)))
    except TypeError as error:
        raise UnsupportedError(str(error)) from error
    is_shape = isinstance(op, ShapeOf)
    stage = Stage.SHAPES if is_shape else max(value.stage for value in inputs if value)
    values = [Value(dtype, shape, stage) for dtype, shape in results]
    if is_shape or any(value and value.partial for value in inputs):
        values[0].partial = known_part(op, inputs, values[0])
    return values


# ---- Partly known lists
#
# Exporters compute a new shape from the old one. Following the sizes that are fixed through that
# arithmetic tells the passes the channels of a tensor whose height is open.


def is_short(value: Value) -> bool:
    return value.size is not None and value.size <= MAX_PARTIAL_ELEMENTS


def as_partial(value: Value) -> Partial:
    if value.constant is not None:
        return Partial(value.constant, np.ones(value.constant.shape, bool))
    shape = [size or 0 for size in value.shape]
    return value.partial or Partial(np.zeros(shape, value.dtype), np.zeros(shape, bool))


def known_part(op: Primitive, inputs: Sequence[Value | None], result: Value) -> Partial | None:
    given = [value for value in inputs if value]
    if isinstance(op, ShapeOf):
        shape = given[0].shape
        sizes = np.array([size or 0 for size in shape], INT64)
        return Partial(sizes, np.array([size is not None for size in shape], bool))
    count = len(given) if isinstance(op, Map) else op.moved_inputs(len(given))
    parameters = [value.constant for value in given[count:]]
    if not count or not all(map(is_short, [result, *given[:count]])):
        return None
    if any(parameter is None for parameter in parameters):
        return None
    values, masks = zip(*map(as_partial, given[:count]), strict=True)
    primitive = encode_primitive(op)
    (moved,) = evaluate_node(primitive, [*values, *parameters])
    if isinstance(op, Map):
        return Partial(moved, np.asarray(reduce(np.logical_and, masks)))
    return Partial(moved, evaluate_node(primitive, [*masks, *parameters])[0])
