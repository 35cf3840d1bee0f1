"""Moves and removes conversions, so that quantized tensors stay integers."""

from math import inf
from typing import NamedTuple

from ...interface import DType
from ..graph import BYTES, FLOAT, Node, Value
from ..primitives import Pool
from .rewriting import Rewriter, operands_of


class Scaling(NamedTuple):
    """What the bytes of a whole tensor stand for."""

    scale: float
    zero_point: int
    dtype: DType


def scaling_of(value: Value | None, function: str) -> Scaling | None:
    """That of the conversion that makes a value, if it has bytes and one positive scale."""
    if not (operands := operands_of(value, function)):
        return None
    _, scale, zero_point = operands
    size, zero = scale.number(), zero_point.number()
    if size is None or zero is None or scale.rank or zero_point.rank or not 0 < size < inf:
        return None
    is_usual = scale.dtype == FLOAT and zero_point.dtype in BYTES
    return Scaling(size, int(zero), zero_point.dtype) if is_usual else None


def delay_dequantizing(g: Rewriter, node: Node) -> Value | None:
    """Has a maximum, or a node that rearranges, work on the integers, and converts its result."""
    is_maximum = isinstance(node.op, Pool) and node.op.function == "max"
    count = 1 if is_maximum else node.op.moved_inputs(len(node.inputs))
    scalings = {scaling_of(value, "dequantize") for value in node.inputs[:count]}
    if len(scalings) != 1 or None in scalings:
        return None
    conversions = [operands_of(value, "dequantize") for value in node.inputs[:count]]
    integers = g.add(node.op, *[operands[0] for operands in conversions], *node.inputs[count:])
    return g.map("dequantize", integers, *conversions[0][1:])


def cancel_round_trip(g: Rewriter, node: Node) -> Value | None:
    """Quantizing what was dequantized with the same scaling gives back the same integers."""
    scaling = scaling_of(node.result, "quantize")
    if scaling and scaling == scaling_of(node.inputs[0], "dequantize"):
        return operands_of(node.inputs[0], "dequantize")[0]
    return None


def fold_constants(g: Rewriter, node: Node) -> Value | None:
    """The constants that no integer layer took are dequantized now, and what follows from them."""
    is_constant = all(value.constant is not None for value in node.given)
    return g.add(node.op, *node.inputs) if is_constant else None
