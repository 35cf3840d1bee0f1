"""MatMulInteger and ConvInteger, which give exact int32 sums.

A layer's input zero point is packed with its weights. One that is known only at run time, z, is
replaced by the middle level m, and the sums are then corrected:

    sum((x - z) * w) = sum((x - m) * w) - (z - m) * sum(w)
"""

from dataclasses import replace

from ... import primitives as p
from ...graph import BYTES, FLOAT, INT32, UINT8, Value
from ...inference import UnsupportedError
from ..lowering import Lowering
from ..nodes import OnnxNode
from ..registry import operator
from .layers import convolution_of
from .quantized import aligned, zero_of
from .windows import PADDINGS

EXACT_TERMS = 256  # float32 holds every sum of this many products, each of at most 255 * 255


def checked_zero_point(g: Lowering, x: Value, zero_point: Value | None) -> Value:
    if x.dtype not in BYTES:
        raise UnsupportedError(f"an input of type {x.dtype}")
    if zero_point and zero_point.dtype != x.dtype:
        raise ValueError(f"a zero point is {zero_point.dtype}, but its input is {x.dtype}")
    return zero_point or zero_of(g, x.dtype)


def layer_sums(
    g: Lowering, op: p.Layer, x: Value, weight: Value, x_zero: Value, weight_zero: Value
) -> Value:
    """`x_zero` broadcasts with the result. Unless it is constant, the layer must not pad."""
    is_dense = isinstance(op, p.Dense)
    zeros = g.known(weight_zero, "weights' zero point").ravel()
    known = x_zero.number()
    packed = 128 * (x.dtype == UINT8) if known is None else int(known)
    quantization = p.Quantization(input_zero_point=packed, weight_zero_points=tuple(zeros.tolist()))
    sums = g.add(replace(op, quantization=quantization), x, weight)
    if known is not None:
        return sums
    axes = [0] if is_dense else range(1, weight.rank)
    levels = g.cast(weight, INT32)
    offsets = aligned(g, g.constant(zeros, INT32), weight, 1 if is_dense else 0)
    totals = g.squeeze(g.reduce("sum", g.map("subtract", levels, offsets), axes), axes)
    excess = g.map("subtract", g.cast(x_zero, INT32), packed)
    by_filter = g.along(totals, -1 if is_dense else 1, sums.rank)
    return g.map("subtract", sums, g.map("multiply", excess, by_filter))


# ---- Products


def exact_product(g: Lowering, a: Value, b: Value) -> Value:
    """Of differences of bytes, in float32. A long sum is cut into parts, and those are added."""
    if (terms := a.shape[-1]) is not None and terms <= EXACT_TERMS:
        return g.cast(g.matmul(a, b), INT32)
    if a.rank == 1:
        y = exact_product(g, g.unsqueeze(a, [0]), b)
        return g.squeeze(y, [-1 if b.rank == 1 else -2])
    if b.rank == 1:
        return g.squeeze(exact_product(g, a, g.unsqueeze(b, [1])), [-1])
    depth = g.size(a, -1)
    parts = g.map("add", g.map("divide", depth, EXACT_TERMS), 1)
    length = g.map("divide", g.map("add", depth, g.map("subtract", parts, 1)), parts)
    padding = g.sizes([0, g.map("subtract", g.map("multiply", parts, length), depth)])

    def cut(x: Value, axis: int) -> Value:
        padded = g.add(p.Pad((axis,)), x, padding, zero_of(g, FLOAT))
        return g.reshape(padded, [g.shape(x, 0, axis), parts, length, g.shape(x, axis + 1)])

    b = g.require(b, g.map("equal", depth, g.size(b, -2)), "A's columns must match B's rows")
    left = g.transpose(cut(a, a.rank - 1), [*range(a.rank - 2), -2, -3, -1])
    products = g.cast(g.matmul(left, cut(b, b.rank - 2)), INT32)
    return g.squeeze(g.reduce("sum", products, [products.rank - 3]), [-3])


@operator("MatMulInteger")
def matmul_integer(
    g: Lowering,
    node: OnnxNode,
    a: Value,
    b: Value,
    a_zero: Value | None = None,
    b_zero: Value | None = None,
) -> Value:
    if not a.rank or not b.rank:
        raise ValueError(f"shape {a.shape} cannot multiply shape {b.shape}")
    a_zero = aligned(g, checked_zero_point(g, a, a_zero), a, -2)
    b_zero = aligned(g, checked_zero_point(g, b, b_zero), b, -1)
    for zero, axis in ((a_zero, -1), (b_zero, -min(b.rank, 2))):
        if zero.rank >= -axis and zero.shape[axis] not in (1, None):
            raise ValueError("a zero point varies along the axis that is summed")
    if b.rank == 2 and b_zero.constant is not None:
        return layer_sums(g, p.Dense(), a, b, a_zero, b_zero)
    one = g.constant(1, FLOAT)
    return exact_product(
        g, g.map("dequantize", a, one, a_zero), g.map("dequantize", b, one, b_zero)
    )


# ---- Convolutions


def pads_of(g: Lowering, node: OnnxNode, x: Value, weight: Value) -> Value:
    """Those before each spatial axis, and then those after."""
    axes, mode = x.rank - 2, node.get("auto_pad", "NOTSET")
    if not mode.startswith("SAME"):
        return g.sizes(
            node.get("pads") if mode == "NOTSET" and node.get("pads") else [0] * 2 * axes
        )
    strides, dilations = (g.sizes(node.get(name, [1] * axes)) for name in ("strides", "dilations"))
    # The last window starts this far before the last pixel, and what it reaches beyond is padding.
    short = g.map("modulo", g.map("subtract", g.shape(x, 2), 1), strides)
    reach = g.map("multiply", g.map("subtract", g.shape(weight, 2), 1), dilations)
    total = g.map("maximum", g.map("subtract", reach, short), 0)
    before = g.map("divide", g.map("add", total, int(mode == "SAME_LOWER")), 2)
    return g.sizes([before, g.map("subtract", total, before)])


@operator("ConvInteger", choices=PADDINGS)
def conv_integer(
    g: Lowering,
    node: OnnxNode,
    x: Value,
    weight: Value,
    x_zero: Value | None = None,
    weight_zero: Value | None = None,
) -> Value:
    if x.rank > 4:
        raise UnsupportedError(f"{x.rank - 2} spatial axes")
    x_zero = g.scalar(checked_zero_point(g, x, x_zero))
    weight_zero = checked_zero_point(g, weight, weight_zero)
    op = convolution_of(node, x, weight)
    if x_zero.constant is None:
        g.add(replace(op, quantization=p.Quantization()), x, weight)  # which checks the window
        pads = pads_of(g, node, x, weight)
        if pads.constant is None or pads.constant.any():
            x = g.add(p.Pad(tuple(range(2, x.rank))), x, pads, x_zero)
        op = replace(op, window=op.window._replace(padding=(0,) * 4, padding_mode="as_given"))
    return layer_sums(g, op, x, weight, x_zero, weight_zero)
