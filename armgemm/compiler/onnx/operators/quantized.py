"""Conversion between reals and integers, and the QLinear operators."""

import numpy as np

from ...._core import ELEMENTS
from ....interface import DType
from ... import primitives as p
from ...builder import to_axis
from ...graph import FLOAT, INT8, UINT8, Value
from ...inference import UnsupportedError
from ..lowering import Lowering, Tensor, is_short
from ..nodes import OnnxNode
from ..registry import operator


def by_blocks(g: Lowering, parameter: Value, x: Value, axis: int, block: int) -> Value:
    """Each of its values serves `block` elements along the axis."""
    if block < 0 or parameter.rank != x.rank:
        raise ValueError(f"blocks of {block} with scales {parameter.shape} do not fit {x.shape}")
    size, blocks = g.size(x, axis), g.size(parameter, axis)
    covers = g.map("equal", g.map("divide", g.map("add", size, block - 1), block), blocks)
    parameter = g.require(parameter, covers, f"it must have a scale for each block of {block}")
    if blocks.number() == 1:
        return parameter
    return g.gather(parameter, axis, g.map("divide", g.arange(size), block))


def aligned(g: Lowering, parameter: Value, x: Value, axis: int, block: int = 0) -> Value:
    """A scale or a zero point, shaped to broadcast with the tensor that it is for."""
    if parameter.size == 1:
        return g.scalar(parameter)
    if block:
        parameter = by_blocks(g, parameter, x, to_axis(axis, x.rank), block)
    shaped = g.along(parameter, axis, x.rank) if parameter.rank == 1 else parameter
    sizes = zip(shaped.shape[::-1], x.shape[::-1], strict=False)
    if shaped.rank > x.rank or any(m not in (1, n, None) and n is not None for m, n in sizes):
        raise ValueError(f"a scale or zero point of shape {parameter.shape} does not fit {x.shape}")
    return shaped


def quantize(
    g: Lowering, x: Value, scale: Value, zero_point: Value, axis: int = 1, block: int = 0
) -> Value:
    if zero_point.dtype not in ELEMENTS:
        raise UnsupportedError(f"a result of type {zero_point.dtype}")
    return g.map("quantize", x, *(aligned(g, each, x, axis, block) for each in (scale, zero_point)))


def zero_of(g: Lowering, dtype: DType) -> Value:
    return g.constant(np.zeros((), dtype))


def widened(g: Lowering, levels: Value) -> Value:
    """Constants of a type that C lacks: small integers become int8, and small reals float32."""
    if levels.constant is None or levels.dtype in ELEMENTS or levels.dtype.hasobject:
        return levels
    return g.constant(levels.constant.astype(INT8 if "int" in levels.dtype.name else FLOAT))


def dequantize(
    g: Lowering, x: Value, scale: Value, zero_point: Value | None, axis: int = 1, block: int = 0
) -> Value:
    levels, zero_point = widened(g, x), zero_point or zero_of(g, x.dtype)
    scale, zero = (aligned(g, widened(g, each), x, axis, block) for each in (scale, zero_point))
    if levels is not x and levels.dtype == FLOAT:
        return g.map("multiply", g.map("subtract", levels, zero), scale)
    return g.map("dequantize", levels, scale, zero)


def blocking(node: OnnxNode) -> tuple[int, int]:
    return node.get("axis", 1), node.get("block_size", 0)


@operator("QuantizeLinear", choices={"precision": (0, 1)})
@operator("com.microsoft.QuantizeLinear", attributes={"axis": int})
def quantize_linear(
    g: Lowering, node: OnnxNode, x: Value, scale: Value, zero_point: Value | None = None
) -> Value:
    zero_point = zero_point or zero_of(g, node.get("output_dtype", UINT8))
    return quantize(g, x, scale, zero_point, *blocking(node))


@operator("DequantizeLinear")
@operator("com.microsoft.DequantizeLinear", attributes={"axis": int})
def dequantize_linear(
    g: Lowering, node: OnnxNode, x: Value, scale: Value, zero_point: Value | None = None
) -> Tensor:
    """A result of float16 is not rounded, so that an integer layer can take the bytes."""
    y, dtype = dequantize(g, x, scale, zero_point, *blocking(node)), node.types[1]
    dtype = node.get("output_dtype", dtype)
    if dtype != FLOAT and not is_short(dtype):
        raise UnsupportedError(f"a result of type {dtype}")
    return Tensor(g.cast(y, FLOAT), dtype)


# ---- Dynamic quantization


def is_never_negative(x: Value) -> bool:
    """Whether that follows from the node that makes it, as after a ReLU."""
    while x.producer and (
        isinstance(x.producer.op, p.Movement | p.Pool)
        or (isinstance(x.producer.op, p.Reduce) and x.producer.op.function == "mean")
    ):
        x = x.producer.given[0]
    if not x.producer or not isinstance(x.producer.op, p.Map):
        return False
    if x.producer.op.function == "clip":
        bounds = [each.number() for each in x.producer.given[1:]]
        return all(bound is not None and bound >= 0 for bound in bounds)
    return x.producer.op.function in ("relu", "sigmoid", "abs")


@operator("DynamicQuantizeLinear", sets_types=True)
def quantize_dynamically(g: Lowering, node: OnnxNode, x: Value) -> list[Value]:
    """The range of the levels is that of the input, widened to hold 0."""

    def extreme(function: str, bound: str) -> Value:
        found = g.reduce(function, x, range(x.rank)) if x.rank else x
        return g.map(bound, g.scalar(found), 0)

    # A constant zero point spares a pass over the input, and the layers a correction.
    low = zero_of(g, x.dtype) if is_never_negative(x) else extreme("min", "minimum")
    span = g.map("subtract", extreme("max", "maximum"), low)
    scale = g.map("where", g.map("equal", span, 0), 1, g.map("divide", span, 255))
    zero_point = zero_of(g, UINT8)
    if low.constant is None or low.number():
        zero_point = g.map("quantize", g.map("negate", low), scale, zero_point)
    return [g.map("quantize", x, scale, zero_point), scale, zero_point]


# ---- QLinear operators are spelled as their float ones between conversions, so that one set of
# passes serves both.


@operator("QLinearConv")
def qlinear_conv(g: Lowering, node: OnnxNode, *inputs: Value) -> Value:
    (x, x_scale, x_zero), (w, w_scale, w_zero), (y_scale, y_zero) = (
        inputs[:3],
        inputs[3:6],
        inputs[6:8],
    )
    bias = inputs[8] if any(inputs[8:]) else None
    operands = [
        dequantize(g, x, x_scale, x_zero, 1),
        dequantize(g, w, w_scale, w_zero, 0),
        bias and dequantize(g, bias, g.map("multiply", x_scale, w_scale), None, 0),
    ]
    return quantize(g, g.apply("Conv", node, *operands), y_scale, y_zero, 1)


@operator("QLinearMatMul")
def qlinear_matmul(g: Lowering, node: OnnxNode, *inputs: Value) -> Value:
    (a, a_scale, a_zero), (b, b_scale, b_zero), (y_scale, y_zero) = (
        inputs[:3],
        inputs[3:6],
        inputs[6:],
    )
    y = g.matmul(dequantize(g, a, a_scale, a_zero, -2), dequantize(g, b, b_scale, b_zero, -1))
    return quantize(g, y, y_scale, y_zero, -2)
