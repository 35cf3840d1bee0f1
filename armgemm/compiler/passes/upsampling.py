"""Moves a 1x1 convolution before the upsampling of its input, where there are fewer pixels.

Both are linear, one along the channels and the other across the plane, so their order does not
matter. The necks of detectors and the heads of segmenters upsample, concatenate, and then mix.
"""

from dataclasses import replace
from math import prod

import numpy as np

from ..graph import FLOAT, Node, Value
from ..primitives import Concat, Conv, Resize
from .layers import LayerNode, packed_layer_of
from .rewriting import Rewriter, made_by, matches

CHANNELS = 1  # their axis
MIN_GROWTH = 2  # of the plane
MIN_CHANNELS = 8  # with fewer, a filter costs less than resizing its result


def growth(node: Node, op: Resize) -> float:
    """How many times as many pixels it makes. It is 0 if that is not known, or if the resizing may
    do more than blend the pixels of each channel."""
    x, target = node.given[:2]
    if op.coordinates == "tf_crop_and_resize" or op.fitting != "stretch":
        return 0
    if x.shape[CHANNELS] != node.result.shape[CHANNELS]:
        return 0
    if target.dtype != FLOAT:
        before, after = (prod(size or 0 for size in each.shape[2:]) for each in (x, node.result))
        return after / before if before else 0
    if target.constant is None:
        return 0
    scales = dict(zip(op.axes, target.constant.tolist(), strict=True))
    return float(prod(scales.values())) if scales.get(CHANNELS, 1) == 1 else 0


def is_upsampled(g: Rewriter, value: Value) -> bool:
    found = made_by(value, Resize) if g.is_read_once(value) else None
    is_wide = (value.shape[CHANNELS] or 0) >= MIN_CHANNELS
    return bool(found and is_wide and growth(*found) >= MIN_GROWTH)


def convolve_then_resize(
    g: Rewriter, layer: LayerNode, resized: Value, weight: Value, bias: Value | None
) -> Value:
    found = made_by(resized, Resize)
    assert found
    node, op = found
    x, target = node.given[:2]
    places = [place for place, axis in enumerate(op.axes) if axis != CHANNELS]
    mixed = g.redo(layer.node, layer.op, x, weight, bias)
    target = g.gather(target, 0, g.constant(np.array(places)))
    return g.redo(node, replace(op, axes=tuple(op.axes[i] for i in places)), mixed, target)


@matches("conv")
def mix_before_upsampling(g: Rewriter, node: Node) -> Value | None:
    layer = packed_layer_of(node.result)
    if not layer or not isinstance(layer.op, Conv) or layer.op.groups > 1:
        return None
    if not layer.is_pointwise or layer.op.activation or layer.residual:
        return None
    joined = made_by(layer.x, Concat) if g.is_read_once(layer.x) else None
    parts = joined[0].given if joined and joined[1].axis == CHANNELS else [layer.x]
    place = next((i for i, part in enumerate(parts) if is_upsampled(g, part)), None)
    if place is None or any(part.shape[CHANNELS] is None for part in parts):
        return None
    if len(parts) == 1:
        return convolve_then_resize(g, layer, layer.x, layer.weight, layer.bias)

    first = sum(part.shape[CHANNELS] or 0 for part in parts[:place])
    end = first + (parts[place].shape[CHANNELS] or 0)
    weights = np.asarray(layer.weight.constant)
    own, others = weights[:, first:end], np.delete(weights, range(first, end), CHANNELS)
    upsampled = convolve_then_resize(g, layer, parts[place], g.constant(own), None)
    rest = g.concat(parts[:place] + parts[place + 1 :], CHANNELS)
    return g.redo(layer.node, layer.op, rest, g.constant(others), layer.bias, upsampled)
