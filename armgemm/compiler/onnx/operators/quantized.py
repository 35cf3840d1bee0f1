"""Conversion between reals and integers, and the layers on integers."""

from dataclasses import replace

import numpy as np

from ...._core import ELEMENTS
from ....interface import DType
from ... import primitives as p
from ...graph import BYTES, FLOAT, INT8, UINT8, Value
from ...inference import UnsupportedError
from ..lowering import Lowering
from ..nodes import OnnxNode
from ..registry import operator
from .layers import convolution_of
from .windows import PADDINGS


def aligned(g: Lowering, parameter: Value, x: Value, axis: int) -> Value:
    """A scale or a zero point, shaped to broadcast with the tensor that it is for."""
    if parameter.size == 1:
        return g.scalar(parameter)
    shaped = g.along(parameter, axis, x.rank) if parameter.rank == 1 else parameter
    sizes = zip(shaped.shape[::-1], x.shape[::-1], strict=False)
    if shaped.rank > x.rank or any(m not in (1, n, None) and n is not None for m, n in sizes):
        raise ValueError(f"a scale or zero point of shape {parameter.shape} does not fit {x.shape}")
    return shaped


def quantize(
    g: Lowering, x: Value, scale: Value, zero_point: Value | None, axis: int, dtype: DType = UINT8
) -> Value:
    zero_point = zero_point or g.constant(0, dtype)
    if zero_point.dtype not in ELEMENTS:
        raise UnsupportedError(f"a result of type {zero_point.dtype}")
    return g.map("quantize", x, aligned(g, scale, x, axis), aligned(g, zero_point, x, axis))


def widened(g: Lowering, levels: Value) -> Value:
    """Constants of fewer than eight bits become int8."""
    if levels.constant is None or levels.dtype in ELEMENTS or "int" not in levels.dtype.name:
        return levels
    return g.constant(levels.constant.astype(INT8))


def dequantize(g: Lowering, x: Value, scale: Value, zero_point: Value | None, axis: int) -> Value:
    x = widened(g, x)
    zero_point = widened(g, zero_point) if zero_point else g.constant(np.zeros((), x.dtype))
    return g.map("dequantize", x, aligned(g, scale, x, axis), aligned(g, zero_point, x, axis))


@operator("QuantizeLinear", choices={"block_size": (0,), "precision": (0, 1)})
def quantize_linear(
    g: Lowering, node: OnnxNode, x: Value, scale: Value, zero_point: Value | None = None
) -> Value:
    return quantize(g, x, scale, zero_point, node.get("axis", 1), node.get("output_dtype", UINT8))


@operator("DequantizeLinear", choices={"block_size": (0,)}, sets_types=True)
def dequantize_linear(
    g: Lowering, node: OnnxNode, x: Value, scale: Value, zero_point: Value | None = None
) -> Value:
    y = dequantize(g, x, scale, zero_point, node.get("axis", 1))
    dtype = node.get("output_dtype", node.types[1])
    if dtype not in ELEMENTS:
        raise UnsupportedError(f"a result of type {dtype}")
    return y if dtype == FLOAT else g.cast(y, dtype)


# ---- QLinear operators are spelled as their float ones between conversions, so that one set of
# passes serves both.


@operator("QLinearConv", choices=PADDINGS)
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
    return quantize(g, g.add(convolution_of(node, x, w), *operands), y_scale, y_zero, 1)


@operator("QLinearMatMul")
def qlinear_matmul(g: Lowering, node: OnnxNode, *inputs: Value) -> Value:
    (a, a_scale, a_zero), (b, b_scale, b_zero), (y_scale, y_zero) = (
        inputs[:3],
        inputs[3:6],
        inputs[6:],
    )
    y = g.matmul(dequantize(g, a, a_scale, a_zero, -2), dequantize(g, b, b_scale, b_zero, -1))
    return quantize(g, y, y_scale, y_zero, -2)


# ---- Layers that give their int32 sums


@operator("ConvInteger", "MatMulInteger", choices=PADDINGS)
def integer_sums(
    g: Lowering,
    node: OnnxNode,
    x: Value,
    weight: Value,
    x_zero: Value | None = None,
    weight_zero: Value | None = None,
) -> Value:
    op = convolution_of(node, x, weight) if node.op == "ConvInteger" else p.Dense()
    for operand in (x, weight):
        if operand.dtype not in BYTES:
            raise UnsupportedError(f"an input of type {operand.dtype}")
    if isinstance(op, p.Dense) and weight.rank != 2:
        raise UnsupportedError("a B that is not a matrix")
    if x_zero and x_zero.size not in (1, None):
        raise UnsupportedError("a zero point for each row")
    zero = int(g.known(x_zero, "input's zero point").item()) if x_zero else 0
    zeros = g.known(weight_zero, "weights' zero point").ravel().tolist() if weight_zero else []
    quantization = p.Quantization(input_zero_point=zero, weight_zero_points=tuple(zeros))
    return g.add(replace(op, quantization=quantization), x, weight)
