"""Puts layers whose input and weights are dequantized integers on the integer kernels."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...interface import Array, DType
from ..graph import BYTES, FLOAT, INT32, Node, Value
from ..primitives import Quantization, Reshape, Transpose
from .conversions import Scaling, scaling_of
from .fusion import activation_of, is_clamp
from .layers import LayerNode, layer_of
from .rewriting import Rewriter, either_way, made_by, matches, operands_of

BIAS_TOLERANCE = 0.1  # how far fitting a bias into int32 may move a result, in its levels
INT32_MAX = 2**31 - 1


class Stored(NamedTuple):
    """A constant that is dequantized. Its scales and zero points have its rank."""

    levels: Value
    scales: Array
    zero_points: Array


def stored_form(g: Rewriter, value: Value) -> Stored | None:
    if (found := made_by(value, Transpose)) and (inner := stored_form(g, found[0].given[0])):
        axes = found[1].axes
        levels = g.transpose(inner.levels, axes)
        return Stored(levels, inner.scales.transpose(axes), inner.zero_points.transpose(axes))
    operands = operands_of(value, "dequantize")
    arrays = [each.constant for each in operands if each.constant is not None]
    if len(arrays) < 3 or operands[0].shape != value.shape:
        return None
    scales, zero_points = (x.reshape((1,) * (value.rank - x.ndim) + x.shape) for x in arrays[1:])
    return Stored(operands[0], scales, zero_points)


def with_positive_scales(g: Rewriter, stored: Stored) -> Stored:
    """Inverting the bits of a level and of its zero point negates their difference."""
    is_negative = stored.scales < 0
    if not is_negative.any():
        return stored
    levels, zero_points = (
        np.where(is_negative, ~x, x)
        for x in (np.asarray(stored.levels.constant), stored.zero_points)
    )
    return Stored(g.constant(levels), abs(stored.scales), zero_points)


def exact_bias(g: Rewriter, bias: Value) -> Array | None:
    """In float64, which keeps all of an int32."""
    found = made_by(bias, Reshape)
    if stored := stored_form(g, found[0].given[0] if found else bias):
        levels = np.asarray(stored.levels.constant, float)
        return np.ravel((levels - stored.zero_points) * stored.scales)
    return bias.constant


class IntegerLayer(NamedTuple):
    """A float layer that can run on integers."""

    layer: LayerNode
    source: Scaling
    levels: Value  # of the weights
    quantization: Quantization

    @property
    def units(self) -> Array:
        """What 1 in each filter's sum stands for."""
        return FLOAT.type(self.source.scale) * np.array(self.quantization.weight_scales, FLOAT)

    def bias_room(self, wanted: Array) -> Array:
        """For each filter, how large a bias int32 can hold beside the sum of any input, up to
        `wanted`. It is negative if the sum alone may not fit."""
        weights, limits = np.asarray(self.levels.constant), np.iinfo(self.source.dtype)
        below, above = self.source.zero_point - limits.min, limits.max - self.source.zero_point
        room = wanted.copy()
        # Most layers have so few terms that no weights could fill int32, and theirs are not read.
        terms = weights.size // max(self.layer.filters, 1)
        for index in np.flatnonzero(wanted > INT32_MAX - terms * 255 * max(below, above)).tolist():
            zero_point = self.quantization.weight_zero_points[index]
            taps = self.layer.filter_weights(weights, index).astype(np.int64) - zero_point
            positive, negative = taps.clip(min=0).sum(), -taps.clip(max=0).sum()
            largest = max(above * positive + below * negative, below * positive + above * negative)
            room[index] = min(wanted[index], INT32_MAX - largest)
        return room

    def integer_bias(self, bias: Array, result: Scaling) -> Array | None:
        """Rounded, and cut to leave room for any sum: quantizers fill int32 for nearly dead
        filters. None if that moves it too far."""
        units = self.units
        if not units.all():
            return None
        rounded = np.nan_to_num(np.rint(bias.astype(float) / units))
        levels = np.asarray(np.copysign(self.bias_room(abs(rounded)), rounded), INT32)
        return (
            levels if (abs(levels * units - bias) <= BIAS_TOLERANCE * result.scale).all() else None
        )


def integer_form(g: Rewriter, value: Value) -> IntegerLayer | None:
    layer = layer_of(value)
    source = layer and scaling_of(layer.x, "dequantize")
    stored = layer and source and stored_form(g, layer.weight)
    if not layer or not source or not stored or stored.levels.dtype not in BYTES:
        return None
    stored = with_positive_scales(g, stored)
    lists = stored.scales, stored.zero_points
    if not layer.filters or any(x.size != x.shape[layer.weight_axis] for x in lists):
        return None  # they vary along another axis than that of the filters
    scales, zero_points = (np.resize(x, layer.filters) for x in lists)
    if not ((scales > 0) & (scales < np.inf)).all():
        return None
    quantization = Quantization(
        source.scale, source.zero_point, tuple(scales.tolist()), tuple(zero_points.tolist())
    )
    found = IntegerLayer(layer, source, stored.levels, quantization)
    # An int32 sum must not wrap, where the graph's own float sum does not.
    return found if (found.bias_room(np.zeros(layer.filters)) >= 0).all() else None


def split_bias(g: Rewriter, value: Value) -> tuple[Value, Array | None]:
    """A layer's result and the constant for each filter that is added to it, as after a MatMul."""
    for x, other in either_way(operands_of(value, "add") if g.is_read_once(value) else []):
        layer = layer_of(x)
        bias = exact_bias(g, other) if layer and layer.runs_along_filters(other) else None
        if bias is not None:
            return x, bias.ravel()
    return value, None


def in_type(scaling: Scaling, dtype: DType) -> Scaling:
    """What gives the same reals with the other type of byte."""
    shift = int(np.iinfo(dtype).min) - int(np.iinfo(scaling.dtype).min)
    return Scaling(scaling.scale, scaling.zero_point + shift, dtype)


@matches("quantize")
def requantizing_layer(g: Rewriter, node: Node) -> Value | None:
    """A layer, perhaps a bias and a clamp, and a conversion back to bytes are one layer."""
    if not (wanted := scaling_of(node.result, "quantize")):
        return None
    value = node.given[0]
    clamp = activation_of(value) if g.is_read_once(value) else None
    if clamp and is_clamp(clamp) and value.producer:
        value = value.producer.given[0]
    elif clamp:
        return None
    value, added = split_bias(g, value)
    if not (found := integer_form(g, value) if g.is_read_once(value) else None):
        return None
    layer, result, bias = found.layer, in_type(wanted, found.source.dtype), None
    if layer.bias or added is not None:
        own = exact_bias(g, layer.bias) if layer.bias else np.zeros(layer.filters)
        if own is None:
            return None
        if (levels := found.integer_bias(own if added is None else own + added, result)) is None:
            return None
        bias = g.constant(levels)
    quantization = found.quantization._replace(
        output_scale=result.scale, output_zero_point=result.zero_point
    )
    op = replace(layer.op, quantization=quantization, activation=clamp)
    y = g.redo(layer.node, op, operands_of(layer.x, "dequantize")[0], found.levels, bias)
    if result == wanted:
        return y
    # A layer gives the type that it takes. `skip_retyping` mostly removes this again.
    scale, zero_point = node.given[1:]
    reals = g.map("dequantize", y, scale, g.constant(result.zero_point, result.dtype))
    return g.map("quantize", reals, scale, zero_point)


@matches("dequantize")
def skip_retyping(g: Rewriter, node: Node) -> Value | None:
    """Bytes that went through the other type, with the same reals, are read as they were."""
    outer = scaling_of(node.result, "dequantize")
    if not outer or outer != scaling_of(node.inputs[0], "quantize"):
        return None
    reals = operands_of(node.inputs[0], "quantize")[0]
    inner = scaling_of(reals, "dequantize")
    return reals if inner and in_type(inner, outer.dtype) == outer else None


def summing_layer(g: Rewriter, node: Node) -> Value | None:
    """Any other gives int32 sums, which are then scaled and biased as floats."""
    if not (found := integer_form(g, node.result)):
        return None
    layer = found.layer
    op = replace(layer.op, quantization=found.quantization)
    sums = g.add(op, operands_of(layer.x, "dequantize")[0], found.levels)
    axis = -1 - layer.axes_after_filters
    scaled = g.map(
        "multiply", g.cast(sums, FLOAT), g.along(g.constant(found.units), axis, sums.rank)
    )
    return g.map("add", scaled, g.along(layer.bias, axis, sums.rank)) if layer.bias else scaled
