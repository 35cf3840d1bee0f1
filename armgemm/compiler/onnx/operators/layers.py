"""Convolutions, matrix products and correlation."""

from ...._core import CorrelationAttrs
from ... import primitives as p
from ...graph import Stage, Value
from ...inference import UnsupportedError
from ..lowering import Lowering
from ..nodes import OnnxNode
from ..registry import operator
from .windows import PADDINGS, pair, window_of


def convolution_of(node: OnnxNode, x: Value, weight: Value) -> p.Conv | p.ConvTranspose:
    window = window_of(node, max(x.rank, weight.rank))
    taps = weight.shape[2:]
    if None not in taps and tuple(node.get("kernel_shape", taps)) != taps:
        raise ValueError(f"weights of shape {weight.shape} do not have its kernel_shape")
    if node.op != "ConvTranspose":
        return p.Conv(window, node.get("group", 1))
    wanted = node.get("output_shape")
    window = window._replace(
        output_padding=pair(node.get("output_padding"), 0),
        output_size=pair(wanted[2 - x.rank :]) if wanted else None,
    )
    if window.output_size and 0 in window.output_size:
        raise ValueError(f"its output_shape is {wanted}")
    return p.ConvTranspose(window, node.get("group", 1))


@operator("Conv", "ConvTranspose", choices=PADDINGS)
def convolve(
    g: Lowering, node: OnnxNode, x: Value, weight: Value, bias: Value | None = None
) -> Value:
    return g.add(convolution_of(node, x, weight), x, weight, bias)


@operator("MatMul")
def matmul(g: Lowering, node: OnnxNode, a: Value, b: Value) -> Value:
    return g.matmul(a, b)


@operator("Gemm")
def gemm(g: Lowering, node: OnnxNode, a: Value, b: Value, c: Value | None = None) -> Value:
    # From opset 29 on, A may have any rank.
    if b.rank != 2 or (a.rank != 2 and node.opset < 29):
        raise ValueError(f"A and B have shapes {a.shape} and {b.shape}, but must be matrices")
    a = g.swap_last(a) if node.get("transA") and a.rank > 1 else a
    b = g.swap_last(b) if node.get("transB") else b
    alpha, beta = node.get("alpha", 1.0), node.get("beta", 1.0)
    c = c if beta else None
    is_bias = c is None or (
        c.stage == Stage.CONSTANTS and c.shape in ((b.shape[1],), (1, b.shape[1]))
    )
    if b.stage != Stage.CONSTANTS:
        return g.add(p.MatMul(alpha, beta), a, b, c)
    if is_bias and alpha == beta == 1:
        return g.add(p.Dense(), a, b, c and g.with_axes(c, [c.rank - 1]))
    y = g.matmul(a, b)
    y = y if alpha == 1 else g.map("multiply", y, alpha)
    return y if c is None else g.map("add", y, c if beta == 1 else g.map("multiply", c, beta))


@operator("armgemm.Correlation")
def correlation(g: Lowering, node: OnnxNode, *inputs: Value | None) -> Value:
    if len(inputs) != 2 or not all(inputs):
        raise UnsupportedError("it must have two inputs")
    try:
        attrs = CorrelationAttrs(
            **node.attributes | {"is_multiply": bool(node.get("is_multiply", 1))}
        )
    except (TypeError, ValueError) as error:
        raise UnsupportedError(str(error)) from error
    reach, padding = attrs.max_displacement, attrs.padding
    op = p.Correlation(
        kernel_size=attrs.kernel_size,
        max_displacement=(reach.height, reach.width),
        stride1=attrs.stride1,
        stride2=attrs.stride2,
        padding=(padding.top, padding.left, padding.bottom, padding.right),
        is_multiply=attrs.is_multiply,
    )
    return g.add(op, *inputs)
