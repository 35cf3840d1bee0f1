"""Normalizations and softmax."""

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np

from ..._core import PoolingType
from ..builder import Builder
from ..ir import FLOAT, Array, Graph, Node
from ..views import Value, View, dense, memory_order, to_axes, to_axis
from .pooling import reduce
from .registry import operator


def epsilon_of(node: Node) -> float:
    return float(node.get("epsilon", 1e-5))


def by_channel(b: Builder, x: Value, vector: Value) -> Value:
    return b.reshape(vector, x.shape[1:2] + (1,) * (x.ndim - 2))


def batch_norm_terms(node: Node, *statistics: Array) -> tuple[Array, Array]:
    """The scale and the shift that a BatchNormalization comes to."""
    gain, bias, mean, variance = statistics
    with np.errstate(all="ignore"):
        scale = gain / np.sqrt(variance + epsilon_of(node))
        return scale, bias - mean * scale


def updates_statistics(node: Node, graph: Graph) -> str:
    return "the outputs of training" if any(node.outputs[1:]) else ""


@operator("BatchNormalization", choices={"training_mode": (0,)}, objection=updates_statistics)
def batch_norm(b: Builder, node: Node, x: Value, *statistics: Any) -> View:
    terms: Sequence[Value]
    if any(isinstance(each, View) for each in statistics):
        gain, bias, mean, variance = statistics
        deviation = b.compute("sqrt", b.compute("add", variance, epsilon_of(node)))
        scale = b.compute("divide", gain, deviation)
        terms = scale, b.compute("subtract", bias, b.compute("multiply", mean, scale))
    else:
        terms = batch_norm_terms(node, *statistics)
    terms = [by_channel(b, x, term) for term in terms]
    return b.compute("multiply_add", x, *terms, activation=node.get("activation"))


def moments(b: Builder, x: Value, axes: Sequence[int], epsilon: float) -> tuple[Value, View, View]:
    """The mean, x less the mean, and the inverse of the standard deviation."""
    mean = reduce(b, x, axes, PoolingType.AVG)
    centred = b.compute("subtract", x, mean)
    spread = reduce(b, centred, axes, PoolingType.L2)
    deviation = b.compute("sqrt", b.compute("multiply_add", spread, spread, epsilon))
    return mean, centred, b.compute("divide", 1, deviation)


def along_rows(
    b: Builder, operation: str, axes: Sequence[int], *inputs: View, **options: Any
) -> Value:
    """Runs a row kernel over one axis, or over several that are the last."""
    x = inputs[0]
    views: list[Value] = [each.broadcast(x.shape) for each in inputs]
    if len(axes) > 1:
        rows = (*x.shape[: min(axes)], prod(x.shape[min(axes) :]))
        views = [b.reshape(view, rows) for view in views]
    order = [*(axis for axis in range(views[0].ndim) if axis != min(axes)), min(axes)]
    out = dense(views[0].shape, FLOAT, memory_order(views[0]))
    b.emit(operation, out.transpose(order), *[view.transpose(order) for view in views], **options)
    return b.reshape(out, x.shape)


def normalize(
    b: Builder,
    node: Node,
    x: Value,
    axes: Sequence[int],
    scale: Value | None = None,
    bias: Value | None = None,
) -> Value:
    scale, bias = b.floats(1 if scale is None else scale), b.floats(0 if bias is None else bias)
    rows = len(axes) == 1 or (min(axes) == x.ndim - len(axes) and x.strides[-1] == x.dtype.itemsize)
    if rows and np.broadcast_shapes(x.shape, scale.shape, bias.shape) == x.shape:
        return along_rows(b, "layer_norm", axes, b.reals(x), scale, bias, epsilon=epsilon_of(node))
    _, centred, inverse = moments(b, x, axes, epsilon_of(node))
    return b.compute("multiply_add", centred, b.compute("multiply", inverse, scale), bias)


@operator("Normalization")
def recognised(b: Builder, node: Node, x: Value, *affine: Value | None) -> Value:
    return normalize(b, node, x, to_axes(node.get("axes"), x.ndim), *affine)


@operator("InstanceNormalization")
def instance_norm(b: Builder, node: Node, x: Value, *affine: Value) -> Value:
    return normalize(b, node, x, range(2, x.ndim), *[by_channel(b, x, each) for each in affine])


@operator("LayerNormalization", choices={"stash_type": (1,)})
def layer_norm(b: Builder, node: Node, x: Value, *affine: Value | None) -> list[Value]:
    axes = range(to_axis(node.get("axis", -1), x.ndim), x.ndim)
    results = [normalize(b, node, x, axes, *affine)]
    if any(node.outputs[1:]):
        mean, _, inverse = moments(b, x, axes, epsilon_of(node))
        results += [mean, inverse]
    return results


@operator("Softmax")
def softmax(b: Builder, node: Node, x: Value) -> Value:
    flattens = node.opset < 13  # and then covers every axis from `axis` on
    axis = to_axis(node.get("axis", 1 if flattens else -1), x.ndim)
    return along_rows(b, "softmax", range(axis, x.ndim if flattens else axis + 1), b.reals(x))
