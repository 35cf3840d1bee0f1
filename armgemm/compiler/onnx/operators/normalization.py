"""Normalizations and softmax."""

from ... import primitives as p
from ...builder import to_axis
from ...graph import Value
from ...inference import UnsupportedError
from ..lowering import Lowering
from ..nodes import OnnxNode
from ..registry import operator


def epsilon_of(node: OnnxNode) -> float:
    return float(node.get("epsilon", 1e-5))


def by_channel(g: Lowering, x: Value, vector: Value) -> Value:
    return g.along(vector, 1, x.rank) if x.rank > 1 else vector


@operator("BatchNormalization", choices={"training_mode": (0,), "spatial": (1,)})
def batch_norm(
    g: Lowering, node: OnnxNode, x: Value, gain: Value, bias: Value, mean: Value, variance: Value
) -> Value:
    if any(node.outputs[1:]):
        raise UnsupportedError("the outputs of training")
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
    y = g.add(p.Normalize(axes, epsilon_of(node)), x, *affine)
    if not any(node.outputs[1:]):
        return [y]
    mean = g.reduce("mean", x, axes)
    centred = g.map("subtract", x, mean)
    variance = g.reduce("mean", g.map("multiply", centred, centred), axes)
    return [y, mean, g.map("divide", 1, g.map("sqrt", g.map("add", variance, epsilon_of(node))))]


def softmax_axes(node: OnnxNode, x: Value) -> tuple[int, ...]:
    flattens = node.opset < 13  # and then covers every axis from `axis` on
    axis = to_axis(node.get("axis", 1 if flattens else -1), x.rank)
    return tuple(range(axis, x.rank if flattens else axis + 1))


@operator("Softmax")
def softmax(g: Lowering, node: OnnxNode, x: Value) -> Value:
    return g.add(p.Softmax(softmax_axes(node, x)), x)
