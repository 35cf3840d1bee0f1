"""The operators that onnxruntime's quantizers write, as standard ones between conversions."""

from dataclasses import replace
from typing import Any

import numpy as np

from ...graph import FLOAT, INT32, UINT8, Value
from ...inference import UnsupportedError
from ..lowering import Lowering
from ..nodes import OnnxNode
from ..registry import operator
from .quantized import aligned, dequantize, quantize, zero_of

WINDOW = {
    "kernel_shape": list[int],
    "strides": list[int],
    "pads": list[int],
    "auto_pad": str,
    "ceil_mode": int,
}
# Those with one input, and the types of their attributes.
UNARY: dict[str, dict[str, Any]] = {
    "Sigmoid": {},
    "LeakyRelu": {"alpha": float},
    "Softmax": {"axis": int, "opset": int},
    "ReduceMean": {"axes": list[int], "keepdims": int},
    "GlobalAveragePool": {"channels_last": int},
    "AveragePool": WINDOW | {"count_include_pad": int, "channels_last": int},
}


def standard_name(node: OnnxNode) -> str:
    return node.op.removeprefix("com.microsoft.QLinear")


def unary(
    g: Lowering,
    node: OnnxNode,
    x: Value,
    x_scale: Value,
    x_zero: Value | None,
    y_scale: Value,
    y_zero: Value | None = None,
) -> Value:
    op, reals = standard_name(node), dequantize(g, x, x_scale, x_zero)
    if op == "AveragePool" and len(node.get("kernel_shape", ())) != x.rank - 2:
        raise ValueError("its kernel_shape must have a size for each spatial axis")
    if op == "Softmax":
        y = g.apply(
            op, replace(node, opset=node.get("opset", 13)), reals, axis=node.get("axis", -1)
        )
    elif node.get("channels_last"):
        y = g.apply(op, node, g.transpose(reals, [0, -1, *range(1, x.rank - 1)]))
        y = g.transpose(y, [0, *range(2, x.rank), 1])
    else:
        y = g.apply(op, node, reals)
    return quantize(g, y, y_scale, y_zero or zero_of(g, x.dtype))


for name, attributes in UNARY.items():
    operator(f"com.microsoft.QLinear{name}", attributes=attributes)(unary)


@operator("com.microsoft.QLinearAdd", "com.microsoft.QLinearMul", attributes={})
def binary(
    g: Lowering,
    node: OnnxNode,
    a: Value,
    a_scale: Value,
    a_zero: Value | None,
    b: Value,
    b_scale: Value,
    b_zero: Value | None,
    y_scale: Value,
    y_zero: Value | None = None,
) -> Value:
    reals = dequantize(g, a, a_scale, a_zero), dequantize(g, b, b_scale, b_zero)
    y = g.apply(standard_name(node), node, *reals)
    return quantize(g, y, y_scale, y_zero or zero_of(g, a.dtype))


def dequantize_all(g: Lowering, triples: tuple[Value, ...]) -> list[Value]:
    """Each tensor is followed by its scale and its zero point."""
    if not triples or len(triples) % 3 or not all(triples):
        raise ValueError("it must have a scale and a zero point for each of its tensors")
    columns = triples[::3], triples[1::3], triples[2::3]
    return [dequantize(g, x, scale, zero) for x, scale, zero in zip(*columns, strict=True)]


@operator("com.microsoft.QLinearConcat", attributes={"axis": int})
def concat(g: Lowering, node: OnnxNode, y_scale: Value, y_zero: Value, *parts: Value) -> Value:
    if node.get("axis") is None:
        raise ValueError("it has no axis")
    return quantize(g, g.concat(dequantize_all(g, parts), node.get("axis")), y_scale, y_zero)


@operator("com.microsoft.QLinearWhere", attributes={})
def where(g: Lowering, node: OnnxNode, condition: Value, *inputs: Value) -> Value:
    if len(inputs) != 8 or not all(inputs):
        raise ValueError("it must have nine inputs")
    y = g.map("where", condition, *dequantize_all(g, inputs[:6]))
    return quantize(g, y, inputs[6], inputs[7])


@operator("com.microsoft.QGemm", attributes={"alpha": float, "transA": int, "transB": int})
def gemm(
    g: Lowering,
    node: OnnxNode,
    a: Value,
    a_scale: Value,
    a_zero: Value | None,
    b: Value,
    b_scale: Value,
    b_zero: Value | None = None,
    c: Value | None = None,
    y_scale: Value | None = None,
    y_zero: Value | None = None,
) -> Value:
    """C is in the units of the sums, so alpha scales it too. With no y_scale, Y is real."""
    reals: list[Value | None] = [
        dequantize(g, a, a_scale, a_zero),
        dequantize(g, b, b_scale, b_zero, 0 if node.get("transB") else 1),
        c and g.map("dequantize", c, g.map("multiply", a_scale, b_scale), zero_of(g, INT32)),
    ]
    y = g.apply("Gemm", node, *reals, beta=node.get("alpha", 1.0))
    return quantize(g, y, y_scale, y_zero or zero_of(g, a.dtype)) if y_scale else y


# ---- Dynamic quantization, as onnxruntime fuses it


@operator("com.microsoft.MatMulIntegerToFloat", attributes={})
def scaled_product(
    g: Lowering,
    node: OnnxNode,
    a: Value,
    b: Value,
    a_scale: Value,
    b_scale: Value,
    a_zero: Value | None = None,
    b_zero: Value | None = None,
    bias: Value | None = None,
) -> Value:
    sums = g.cast(g.apply("MatMulInteger", node, a, b, a_zero, b_zero), FLOAT)
    y = g.map("multiply", sums, g.map("multiply", a_scale, b_scale))
    return g.map("add", y, bias) if bias else y


@operator("com.microsoft.DynamicQuantizeMatMul", attributes={})
def dynamic_product(
    g: Lowering,
    node: OnnxNode,
    a: Value,
    b: Value,
    b_scale: Value,
    b_zero: Value | None = None,
    bias: Value | None = None,
) -> Value:
    levels, scale, zero_point = g.apply("DynamicQuantizeLinear", node, a)
    return scaled_product(g, node, levels, b, scale, b_scale, zero_point, b_zero, bias)


@operator(
    "com.microsoft.DynamicQuantizeLSTM",
    attributes={"direction": str, "hidden_size": int, "input_forget": int, "clip": float}
    | {"activations": list[bytes], "activation_alpha": list[float], "activation_beta": list[float]},
)
def dynamic_lstm(g: Lowering, node: OnnxNode, *inputs: Value | None) -> list[Value]:
    """In floats: each step would have a new scale, for a product too small to gain from bytes."""
    required = [each for each in (*inputs[:3], *inputs[8:]) if each]
    if len(inputs) != 12 or len(required) != 7:
        raise ValueError("it must have X, W and R, and a scale and a zero point for both weights")
    x, w, r, w_scale, w_zero, r_scale, r_zero = required

    def weights(levels: Value, *scaling: Value) -> Value:
        """They are stored transposed, and scaled by direction or also by gate."""
        scale, zero_point = (g.reshape(each, [g.size(levels, 0), 1, -1]) for each in scaling)
        # A dequantize would not be folded until the passes, too late for the loop to pack it.
        centred = g.map("subtract", g.cast(levels, FLOAT), g.cast(zero_point, FLOAT))
        return g.swap_last(g.map("multiply", centred, scale))

    reals = weights(w, w_scale, w_zero), weights(r, r_scale, r_zero)
    outputs: list[Value] = g.apply("LSTM", node, x, *reals, *inputs[3:8])
    return outputs


# ---- Weights of a few bits, with a scale for each block. They are widened to float32 at load.


def unpacked(g: Lowering, packed: Value, bits: int, rows: int, count: int) -> Value:
    """The first `count` levels of each row. The first of a byte is in its lowest bits."""
    if packed.dtype != UINT8:
        raise TypeError(f"its packed levels are {packed.dtype}, but must be uint8")
    stored = g.known(packed, "weights")
    if rows < 1 or stored.size % rows or stored.size // rows * 8 < count * bits:
        raise ValueError(f"shape {packed.shape} does not hold {rows} rows of {count} levels")
    levels = stored.reshape(rows, -1, 1) >> np.arange(0, 8, bits, dtype=UINT8) & (2**bits - 1)
    return g.constant(levels.reshape(rows, -1)[:, :count], UINT8)


@operator(
    "com.microsoft.MatMulNBits",
    attributes=dict.fromkeys(("K", "N", "bits", "block_size", "accuracy_level"), int),
    choices={"bits": (4, 2, 8)},
)
def product_with_few_bits(
    g: Lowering,
    node: OnnxNode,
    a: Value,
    b: Value,
    scales: Value,
    zero_points: Value | None = None,
    groups: Value | None = None,
    bias: Value | None = None,
) -> Value:
    if groups:
        raise UnsupportedError("the input g_idx")
    depth, filters, block = (node.get(name, 0) for name in ("K", "N", "block_size"))
    if min(depth, filters, block) < 1:
        raise ValueError("its K, N and block_size must be positive")
    bits, blocks = node.get("bits", 4), -(-depth // block)
    levels = unpacked(g, b, bits, filters, depth)
    if zero_points is None:
        zeros = g.constant(2 ** (bits - 1), UINT8)
    elif zero_points.dtype == FLOAT:
        zeros = g.reshape(zero_points, [filters, blocks])
    else:
        zeros = unpacked(g, zero_points, bits, filters, blocks)
    steps, offsets = (
        aligned(g, g.cast(each, FLOAT), levels, 1, block)
        for each in (g.reshape(scales, [filters, blocks]), zeros)
    )
    weight = g.map("multiply", g.map("subtract", g.cast(levels, FLOAT), offsets), steps)
    y = g.matmul(a, g.swap_last(weight))
    return g.map("add", y, bias) if bias else y
