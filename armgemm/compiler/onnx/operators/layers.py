"""Convolutions, matrix products and correlation."""

from ...._core import CorrelationAttrs
from ... import primitives as p
from ...control import repeat
from ...graph import FLOAT, Stage, Value
from ...inference import UnsupportedError
from ..lowering import Lowering
from ..nodes import OnnxNode
from ..registry import operator
from .volumes import convolve_volume, transpose_volume
from .windows import PADDINGS, window_of


def convolution_of(node: OnnxNode, x: Value, weight: Value) -> p.Conv | p.ConvTranspose:
    """For volumes, it is that of one slice of the weights."""
    _, window = window_of(node, x.rank)
    if weight.rank != x.rank:
        raise ValueError(f"the input has shape {x.shape}, but must have {weight.rank} axes")
    taps = weight.shape[2:]
    if None not in taps and tuple(node.get("kernel_shape", taps)) != taps:
        raise ValueError(f"weights of shape {weight.shape} do not have its kernel_shape")
    kind = p.ConvTranspose if node.op == "ConvTranspose" else p.Conv
    return kind(window, node.get("group", 1))


@operator("Conv", "ConvTranspose", choices=PADDINGS)
def convolve(
    g: Lowering, node: OnnxNode, x: Value, weight: Value, bias: Value | None = None
) -> Value:
    op = convolution_of(node, x, weight)
    if x.rank < 5:
        return g.add(op, x, weight, bias)
    if isinstance(op, p.Conv):
        return convolve_volume(g, node, op, x, weight, bias)
    return transpose_volume(g, node, op, x, weight, bias)


def product(g: Lowering, a: Value, b: Value) -> Value:
    """a @ b. Only float32 has kernels, so other types add up one term of the sums on each trip."""
    if a.dtype == FLOAT:
        return g.matmul(a, b)
    if not a.rank or not b.rank:
        raise ValueError(f"shape {a.shape} cannot multiply shape {b.shape}")
    left = a if a.rank > 1 else g.unsqueeze(a, [0])
    right = b if b.rank > 1 else g.unsqueeze(b, [1])
    depth = g.size(left, -1)
    left = g.require(
        left, g.map("equal", depth, g.size(right, -2)), "its inputs' shapes do not multiply"
    )

    def add_term(trip: Value, goes_on: Value, total: Value) -> list[Value]:
        index = g.unsqueeze(trip, [0])
        factors = g.gather(left, -1, index), g.gather(right, -2, index)
        return [goes_on, g.map("multiply_add", *factors, total)]

    zero = g.constant(0, a.dtype)
    columns = g.broadcast(zero, [g.shape(left, 0, -1), 1])
    zeros = g.broadcast(columns, [g.shape(right, 0, -2), 1, g.size(right, -1)])
    (y,) = repeat(g, depth, g.constant(True), [zeros], add_term)
    return g.squeeze(y, [-2] * (a.rank == 1) + [-1] * (b.rank == 1))


@operator("MatMul")
def matmul(g: Lowering, node: OnnxNode, a: Value, b: Value) -> Value:
    return product(g, a, b)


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
    if a.dtype == FLOAT and b.stage != Stage.CONSTANTS:
        return g.add(p.MatMul(alpha, beta), a, b, c)
    if a.dtype == FLOAT and is_bias and alpha == beta == 1:
        return g.add(p.Dense(), a, b, c and g.with_axes(c, [c.rank - 1]))
    y = product(g, a, b)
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
