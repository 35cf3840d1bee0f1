"""Merges a node into the one that makes its input, so that the tensor between is never stored."""

from dataclasses import replace
from math import isfinite

import numpy as np

from ..graph import FLOAT, Node, Value
from ..primitives import Activation, ConvTranspose, Correlation, Normalize
from .layers import LayerNode, layer_of, packed_layer_of
from .rewriting import Rewriter, either_way, function_of, made_by, matches, operands_of

PLAIN_ACTIVATIONS = ("relu", "sigmoid", "silu", "hardswish", "gelu")


def open_layer(g: Rewriter, value: Value) -> LayerNode | None:
    """The packed layer that makes a value, if its ending can still change."""
    layer = packed_layer_of(value) if g.is_read_once(value) else None
    return layer if layer and not layer.op.activation and not layer.residual else None


# ---- Scales and biases


def per_filter(g: Rewriter, layer: LayerNode, value: Value) -> Value:
    return g.broadcast(g.reshape(value, [-1]), [layer.filters])


def scaled_weights(g: Rewriter, layer: LayerNode, scales: Value) -> Value:
    weight, groups = layer.weight, layer.groups_along_channels
    if groups == 1:
        return g.map("multiply", weight, g.along(scales, layer.weight_axis, weight.rank))
    grouped = g.reshape(weight, [groups, -1, g.shape(weight, 1)])
    gains = g.reshape(scales, [groups, 1, -1, *[1] * (weight.rank - 2)])
    return g.reshape(g.map("multiply", grouped, gains), [g.shape(weight)])


def affine_terms(
    g: Rewriter, node: Node, x: Value, other: Value
) -> tuple[Value | None, Value | None]:
    """The scale and the shift, either of which may be absent, that a map applies to `x`."""
    function, leads = function_of(node.result), node.inputs[0] is x
    if function == "subtract":
        return (None, g.map("negate", other)) if leads else (g.constant(-1, FLOAT), other)
    if function == "divide":
        return g.map("divide", 1, other) if leads else None, None
    return (other, None) if function == "multiply" else (None, other)


@matches("add", "subtract", "multiply", "divide")
def scale_or_shift(g: Rewriter, node: Node) -> Value | None:
    """A constant for each filter goes into a layer's weights and bias."""
    for x, other in either_way(node.given):
        if not (layer := open_layer(g, x)) or not layer.is_per_filter(other) or not layer.filters:
            continue
        scale, shift = affine_terms(g, node, x, other)
        terms = [term.constant for term in (scale, shift) if term and term.constant is not None]
        if not terms or not all(np.isfinite(term).all() for term in terms):
            continue
        weight, bias = layer.weight, layer.bias
        if scale:
            scales = per_filter(g, layer, scale)
            weight, bias = (
                scaled_weights(g, layer, scales),
                bias and g.map("multiply", bias, scales),
            )
        if shift:
            shifts = per_filter(g, layer, shift)
            bias = g.map("add", bias, shifts) if bias else shifts
        return g.redo(layer.node, layer.op, layer.x, weight, bias)
    return None


@matches("multiply", "add")
def affine_normalization(g: Rewriter, node: Node) -> Value | None:
    """A normalization takes a scale, and then a bias."""
    place = 1 if function_of(node.result) == "multiply" else 2
    for x, other in either_way(node.given):
        found = made_by(x, Normalize) if g.is_read_once(x) else None
        if found and not any(found[0].inputs[place:]):
            return g.redo(*found, *[*found[0].inputs, None][:place], other)
    return None


# ---- Residuals


def may_broadcast(value: Value, result: Value) -> bool:
    """Whether `value` is known to be stretched in making `result`. Open sizes count as equal."""
    sizes = zip((1,) * (result.rank - value.rank) + value.shape, result.shape, strict=True)
    return any(size == 1 and whole != 1 for size, whole in sizes)


@matches("add")
def residual(g: Rewriter, node: Node) -> Value | None:
    for x, other in either_way(node.given):
        layer = open_layer(g, x)
        if layer and x.rank == node.result.rank and not may_broadcast(x, node.result):
            return g.redo(layer.node, layer.op, layer.x, layer.weight, layer.bias, other)
    return None


@matches("add")
def multiply_add(g: Rewriter, node: Node) -> Value | None:
    for product, addend in either_way(node.given):
        factors = operands_of(product, "multiply")
        # A product of shapes or of constants is worked out before the model runs.
        if (
            factors
            and product.producer
            and g.is_read_once(product)
            and product.stage == node.result.stage
        ):
            g.label = product.producer.label
            return g.map("multiply_add", *factors, addend)
    return None


# ---- Activations


def activation_of(value: Value) -> Activation | None:
    """The form of the map that makes a value, if an epilogue can apply that."""
    function = function_of(value)
    if not function or not value.producer or value.dtype != FLOAT:
        return None
    x, *parameters = value.producer.given
    numbers = [number for each in parameters if (number := each.number()) is not None]
    if len(numbers) < len(parameters) or x.rank != value.rank:
        return None
    if function == "clip" and numbers[0] <= numbers[1]:
        return Activation("clip", low=numbers[0], high=numbers[1])
    if function == "prelu" and isfinite(numbers[0]):
        return Activation("leaky_relu", slope=numbers[0])
    return Activation(function) if function in PLAIN_ACTIVATIONS else None


def is_clamp(activation: Activation) -> bool:
    return activation.activation in ("relu", "clip")


def scatters_thin_pixels(layer: LayerNode) -> bool:
    """Whether a pass over what it wrote would leave most lanes of each vector empty."""
    return isinstance(layer.op, ConvTranspose) and layer.filters < 4


@matches("clip", "prelu", *PLAIN_ACTIVATIONS)
def activation(g: Rewriter, node: Node) -> Value | None:
    if not (found := activation_of(node.result)) or not g.is_read_once(x := node.given[0]):
        return None
    if (layer := layer_of(x)) and not layer.op.activation:
        if scatters_thin_pixels(layer) and not is_clamp(found):
            return None
        return g.redo(layer.node, replace(layer.op, activation=found), *layer.node.inputs)
    if (maker := made_by(x, Correlation)) and not maker[1].activation:
        return g.redo(maker[0], replace(maker[1], activation=found), *maker[0].inputs)
    return None
