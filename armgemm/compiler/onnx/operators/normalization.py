"""Normalizations and softmax."""

from functools import reduce

from ... import primitives as p
from ...builder import END, to_axes, to_axis
from ...graph import DOUBLE, FLOAT, Value
from ...inference import UnsupportedError
from ..lowering import Lowering
from ..nodes import OnnxNode
from ..registry import operator

MAX_RESPONSE_SIZE = 1024  # each of its channels is a node


def epsilon_of(node: OnnxNode) -> float:
    return float(node.get("epsilon", 1e-5))


def by_channel(g: Lowering, x: Value, vector: Value) -> Value:
    return g.along(vector, 1, x.rank) if x.rank > 1 else vector


@operator("BatchNormalization", choices={"training_mode": (0, 1), "spatial": (1,)})
def batch_norm(
    g: Lowering, node: OnnxNode, x: Value, gain: Value, bias: Value, mean: Value, variance: Value
) -> Value:
    """In training mode it takes the batch's own statistics. Exported models have that too, as it is
    how timm standardizes the weights of NFNet and BiT."""
    if any(node.outputs[1:]):
        raise UnsupportedError("the outputs of training")
    if node.get("training_mode"):
        op = p.Normalize((0, *range(2, x.rank)), epsilon_of(node))
        return g.add(op, x, by_channel(g, x, gain), by_channel(g, x, bias))
    scale = g.map("divide", gain, g.map("sqrt", g.map("add", variance, epsilon_of(node))))
    shift = g.map("subtract", bias, g.map("multiply", mean, scale))
    return g.map("add", g.map("multiply", x, by_channel(g, x, scale)), by_channel(g, x, shift))


@operator("InstanceNormalization")
def instance_norm(g: Lowering, node: OnnxNode, x: Value, *affine: Value) -> Value:
    op = p.Normalize(tuple(range(2, x.rank)), epsilon_of(node))
    return g.add(op, x, *[by_channel(g, x, each) for each in affine])


@operator("LayerNormalization", choices={"stash_type": (1,)})
def layer_norm(g: Lowering, node: OnnxNode, x: Value, *affine: Value | None) -> list[Value]:
    axes = tuple(range(to_axis(node.get("axis", -1), x.rank), x.rank))
    op = p.Normalize(axes, epsilon_of(node))
    if x.dtype == DOUBLE:  # whose statistics are float32 too, by its stash_type
        x = g.cast(x, FLOAT)
        y = g.cast(g.add(op, x), DOUBLE)
        for function, operand in zip(("multiply", "add"), affine, strict=False):
            y = g.map(function, y, operand) if operand else y
    else:
        y = g.add(op, x, *affine)
    if not any(node.outputs[1:]):
        return [y]
    mean = g.reduce("mean", x, axes)
    centred = g.map("subtract", x, mean)
    variance = g.reduce("mean", g.map("multiply", centred, centred), axes)
    return [y, mean, g.map("divide", 1, g.map("sqrt", g.map("add", variance, epsilon_of(node))))]


@operator("GroupNormalization", choices={"stash_type": (1,)})
def group_norm(g: Lowering, node: OnnxNode, x: Value, *affine: Value) -> Value:
    """A group's channels get an axis of their own, which is a view in any layout."""
    groups = node.get("num_groups")
    shape = [groups, g.map("divide", g.size(x, 1), groups)]
    grouped = g.reshape(x, [g.size(x, 0), *shape, g.shape(x, 2)])
    # Before opset 21 there is a scale and a bias for each group, and not for each channel.
    sizes = [*(shape if node.opset >= 21 else [groups, 1]), *[1] * (x.rank - 2)]
    op = p.Normalize(tuple(range(2, grouped.rank)), epsilon_of(node))
    return g.reshape(g.add(op, grouped, *[g.reshape(each, sizes) for each in affine]), [g.shape(x)])


@operator("RMSNormalization", choices={"stash_type": (1,)}, sets_types=True)
def rms_norm(g: Lowering, node: OnnxNode, x: Value, scale: Value) -> Value:
    axes = range(to_axis(node.get("axis", -1), x.rank), x.rank)
    power = g.map("add", g.reduce("mean", g.map("multiply", x, x), axes), epsilon_of(node))
    unit = g.cast(g.map("divide", x, g.map("sqrt", power)), scale.dtype)
    return g.cast(g.map("multiply", unit, scale), node.types[1] or scale.dtype)


@operator("MeanVarianceNormalization")
def standardize(g: Lowering, node: OnnxNode, x: Value) -> Value:
    axes = sorted(to_axes(node.get("axes", (0, 2, 3)) or range(x.rank), x.rank))
    centred = g.map("subtract", x, g.reduce("mean", x, axes))
    deviation = g.map("sqrt", g.reduce("mean", g.map("multiply", centred, centred), axes))
    return g.map("divide", centred, g.map("add", deviation, node.get("epsilon", 1e-9)))


@operator("LpNormalization", choices={"p": (2, 1)})
def unit_length(g: Lowering, node: OnnxNode, x: Value) -> Value:
    """Zeros stay zeros."""
    axes = [to_axis(node.get("axis", -1), x.rank)]
    if node.get("p", 2) == 1:
        length = g.reduce("sum", g.map("abs", x), axes)
    else:
        length = g.map("sqrt", g.reduce("sum", g.map("multiply", x, x), axes))
    return g.map("divide", x, g.map("where", g.map("equal", length, 0), 1, length))


@operator("LRN")
def local_response(g: Lowering, node: OnnxNode, x: Value) -> Value:
    """The sum over neighbouring channels is one of shifted views."""
    size = node.get("size")
    if not 1 <= size <= MAX_RESPONSE_SIZE:
        raise ValueError(f"its size is {size}, but must be from 1 to {MAX_RESPONSE_SIZE}")
    pads = g.sizes([(size - 1) // 2, size // 2])
    squares = g.add(p.Pad((1,)), g.map("multiply", x, x), pads, g.constant(0, x.dtype))
    shifted = [g.slice(squares, 1, first, first + 1 - size or END) for first in range(size)]
    total = reduce(lambda a, b: g.map("add", a, b), shifted)
    base = g.map("multiply_add", total, node.get("alpha", 1e-4) / size, node.get("bias", 1.0))
    return g.map("multiply", x, g.map("power", base, -node.get("beta", 0.75)))


def softmax_axes(node: OnnxNode, x: Value) -> tuple[int, ...]:
    flattens = node.opset < 13  # and then covers every axis from `axis` on
    axis = to_axis(node.get("axis", 1 if flattens else -1), x.rank)
    return tuple(range(axis, x.rank if flattens else axis + 1))


@operator("Softmax")
def softmax(g: Lowering, node: OnnxNode, x: Value) -> Value:
    if x.dtype == DOUBLE:
        return g.map("exp", log_softmax(g, node, x))
    return g.add(p.Softmax(softmax_axes(node, x)), x)


@operator("LogSoftmax")
def log_softmax(g: Lowering, node: OnnxNode, x: Value) -> Value:
    axes = softmax_axes(node, x)
    if x.dtype != DOUBLE:
        return g.add(p.LogSoftmax(axes), x)
    below = g.map("subtract", x, g.reduce("max", x, axes))
    return g.map("subtract", below, g.map("log", g.reduce("sum", g.map("exp", below), axes)))
