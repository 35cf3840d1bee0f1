"""Moves and removes conversions, so that quantized tensors stay integers."""

from math import inf
from typing import NamedTuple

from ...interface import DType
from ..graph import BYTES, FLOAT, Node, Value
from ..primitives import Concat, Pad, Pool, Reshape, Transpose
from .rewriting import Rewriter, matches, operands_of

MAX_HASTENED = 8  # nodes in a row that a conversion is moved before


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


def pads_with_constant(node: Node) -> bool:
    return isinstance(node.op, Pad) and node.op.mode == "constant" and len(node.given) == 3


@matches("dequantize")
def positive_scales(g: Rewriter, node: Node) -> Value | None:
    """A round trip with a negative scale is one with a positive scale, and the levels mirrored."""
    outer = operands_of(node.result, "dequantize")
    inner = operands_of(node.inputs[0], "quantize") if outer else []
    if not inner or outer[1:] != inner[1:] or outer[2].constant is None:
        return None
    if not (outer[1].number() or 0) < 0:
        return None
    scaling = g.map("negate", outer[1]), g.constant(~outer[2].constant)
    return g.map("dequantize", g.map("quantize", inner[0], *scaling), *scaling)


def delay_dequantizing(g: Rewriter, node: Node) -> Value | None:
    """Has a maximum, or a node that rearranges, work on the integers, and converts its result."""
    is_maximum = isinstance(node.op, Pool) and node.op.function == "max"
    adds_zeros = pads_with_constant(node) and node.given[2].number() == 0
    count = 1 if is_maximum or adds_zeros else node.op.moved_inputs(len(node.inputs))
    scalings = {scaling_of(value, "dequantize") for value in node.inputs[:count]}
    if len(scalings) != 1 or None in scalings:
        return None
    conversions = [operands_of(value, "dequantize") for value in node.inputs[:count]]
    others = [node.inputs[1], conversions[0][2]] if adds_zeros else node.inputs[count:]
    integers = g.add(node.op, *[operands[0] for operands in conversions], *others)
    return g.map("dequantize", integers, *conversions[0][1:])


@matches("quantize")
def cancel_round_trip(g: Rewriter, node: Node) -> Value | None:
    """Quantizing what was dequantized with the same scaling gives back the same integers."""
    scaling = scaling_of(node.result, "quantize")
    if scaling and scaling == scaling_of(node.inputs[0], "dequantize"):
        return operands_of(node.inputs[0], "dequantize")[0]
    return None


def rearranges_once(g: Rewriter, x: Value) -> bool:
    """Whether it is read once, and its producer keeps all the elements that it is given."""
    node = x.producer
    if not node or not g.is_read_once(x):
        return False
    return isinstance(node.op, Concat | Reshape | Transpose) or pads_with_constant(node)


def quantized_early(g: Rewriter, x: Value, scaling: list[Value], depth: int) -> Value:
    if not depth or not x.producer or not rearranges_once(g, x):
        return g.map("quantize", x, *scaling)
    node = x.producer
    moved = (0, 2) if isinstance(node.op, Pad) else range(node.op.moved_inputs(len(node.inputs)))
    inputs = [
        quantized_early(g, each, scaling, depth - 1) if each and place in moved else each
        for place, each in enumerate(node.inputs)
    ]
    return g.redo(node, node.op, *inputs)


@matches("quantize")
def hasten_quantizing(g: Rewriter, node: Node) -> Value | None:
    """Converts before joining or rearranging, so that bytes move, and the conversion can merge
    with the node that makes each part."""
    if scaling_of(node.result, "quantize") and rearranges_once(g, node.given[0]):
        return quantized_early(g, node.given[0], node.given[1:], MAX_HASTENED)
    return None


def fold_constants(g: Rewriter, node: Node) -> Value | None:
    """The constants that no integer layer took are dequantized now, and what follows from them."""
    is_constant = all(value.constant is not None for value in node.given)
    return g.add(node.op, *node.inputs) if is_constant else None
