"""Windows over three axes, as those over two: each slice of a volume is an image."""

from dataclasses import replace

from ... import primitives as p
from ...builder import END
from ...graph import Value
from ..lowering import Lowering
from ..nodes import OnnxNode
from .windows import AxisWindow, axis_window, keeping_axes

DEPTH = 2  # the axis of a volume


def as_images(g: Lowering, volume: Value) -> Value:
    slices = g.transpose(volume, (0, DEPTH, 1, 3, 4))
    return g.reshape(slices, [g.count(slices, 0, 2), g.shape(slices, 2)])


def as_volume(g: Lowering, images: Value, like: Value) -> Value:
    """With the batch and the depth of `like`."""
    slices = g.reshape(images, [g.size(like, 0), g.size(like, DEPTH), g.shape(images, 1)])
    return g.transpose(slices, (0, DEPTH, 1, 3, 4))


def padded_in_depth(g: Lowering, volume: Value, before: Value, after: Value) -> Value:
    if before.number() == after.number() == 0:
        return volume
    return g.add(p.Pad((DEPTH,)), volume, g.sizes([before, after]), g.constant(0, volume.dtype))


def weight_slices(g: Lowering, weight: Value) -> list[Value]:
    depth = g.known_size(weight, DEPTH, "the depth of its weights")
    if not depth:
        raise ValueError(f"its weights have shape {weight.shape}, but must not be empty")
    return [g.squeeze(g.slice(weight, DEPTH, tap, tap + 1), [DEPTH]) for tap in range(depth)]


def convolve_volume(
    g: Lowering, node: OnnxNode, op: p.Conv, x: Value, weight: Value, bias: Value | None
) -> Value:
    """The sum of a convolution for each slice of the weights. Each is the residual of the next."""
    weights = weight_slices(g, weight)
    along = axis_window(node, 0, len(weights))
    padded = padded_in_depth(g, x, *along.padding(g, g.size(x, DEPTH)))
    is_deep = g.map("less_equal", along.span, g.size(padded, DEPTH))
    padded = g.require(padded, is_deep, "the window is deeper than the input with its padding")
    total = None
    for tap, taps in enumerate(weights):
        start, unread = tap * along.dilation, (len(weights) - 1 - tap) * along.dilation
        read = g.slice(padded, DEPTH, start, -unread or END, along.stride)
        part = g.add(op, as_images(g, read), taps, None if total else bias)
        total = g.map("add", part, total) if total else part
    assert total
    return as_volume(g, total, read)


def spread(g: Lowering, volume: Value, along: AxisWindow) -> Value:
    """With zeros after each slice, so that the slices are a stride apart."""
    if along.stride == 1:
        return volume
    gaps = g.sizes([0, along.stride - 1])
    blocks = g.add(
        p.Pad((DEPTH + 1,)), g.unsqueeze(volume, [DEPTH + 1]), gaps, g.constant(0, volume.dtype)
    )
    depth = g.count(blocks, DEPTH, DEPTH + 2)
    return g.reshape(blocks, [g.shape(volume, 0, DEPTH), depth, g.shape(volume, DEPTH + 1)])


def transpose_volume(
    g: Lowering, node: OnnxNode, op: p.ConvTranspose, x: Value, weight: Value, bias: Value | None
) -> Value:
    """Each slice of the weights makes slices that land a stride apart, from its own tap on."""
    weights = weight_slices(g, weight)
    along = axis_window(node, 0, len(weights))
    before, after = along.transposed_padding(g, g.size(x, DEPTH))
    images, total = as_images(g, x), None
    for tap, taps in enumerate(weights):
        part = spread(g, as_volume(g, g.add(op, images, taps), x), along)
        lead = tap * along.dilation
        trail = along.span - lead - along.stride + along.output_padding
        part = padded_in_depth(
            g, part, g.map("subtract", lead, before), g.map("subtract", trail, after)
        )
        total = g.map("add", total, part) if total else part
    assert total
    return g.map("add", total, g.along(bias, 1, x.rank)) if bias else total


def pool_volume(g: Lowering, node: OnnxNode, op: p.Pool, x: Value) -> Value:
    """Pooling is separable. `op` is for the planes, and then their pixels are pooled in depth."""
    planes = as_volume(g, g.add(op, as_images(g, x)), x)
    columns = g.reshape(planes, [g.shape(planes, 0, 3), g.count(planes, 3)])
    size, window = keeping_axes(node, (0, None))
    pooled = g.add(replace(op, size=size, window=window), columns)
    return g.reshape(pooled, [g.shape(pooled, 0, 3), g.shape(planes, 3)])
