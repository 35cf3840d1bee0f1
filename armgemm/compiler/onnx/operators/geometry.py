"""Deformable convolution, and determinants."""

from ... import primitives as p
from ...graph import FLOAT, Value
from ...inference import UnsupportedError
from ..lowering import Lowering
from ..nodes import OnnxNode
from ..registry import operator

MAX_DETERMINANT_SIZE = 64  # each column is some nodes


def tap_coordinates(g: Lowering, node: OnnxNode, x: Value, shifts: Value, axis: int) -> Value:
    """Along one spatial axis, as GridSample takes them.

    `shifts` is (groups of all images, tap row, tap column, result row, result column).
    """
    stride, dilation = (node.get(name, (1, 1))[axis] for name in ("strides", "dilations"))
    before, after = node.get("pads", (0,) * 4)[axis::2]
    if min(stride, dilation) < 1 or min(before, after) < 0:
        raise ValueError("its strides and dilations must be positive, and its pads not negative")
    size, taps = g.size(x, 2 + axis), g.size(shifts, 1 + axis)
    reach = g.map("add", g.map("multiply", g.map("subtract", taps, 1), dilation), 1)
    room = g.map("subtract", g.map("add", size, before + after + stride), reach)
    fits = g.map("equal", g.map("divide", room, stride), g.size(shifts, 3 + axis))
    shifts = g.require(shifts, fits, "its offsets must have the height and width of its result")
    starts = g.map("subtract", g.map("multiply", g.places(shifts, 3 + axis), stride), before)
    regular = g.map("add", starts, g.map("multiply", g.places(shifts, 1 + axis), dilation))
    centres = g.map("add", shifts, g.map("add", g.cast(regular, FLOAT), 0.5))
    return g.map("multiply_add", centres, g.map("divide", 2, g.cast(size, FLOAT)), -1)


@operator("DeformConv")
def deform(
    g: Lowering,
    node: OnnxNode,
    x: Value,
    weight: Value,
    offsets: Value,
    bias: Value | None = None,
    mask: Value | None = None,
) -> Value:
    """Each tap's samples become channels, which a convolution with one tap then sums."""
    if x.rank != 4 or x.dtype != FLOAT:
        raise UnsupportedError(f"an input of type {x.dtype} with {x.rank} axes")
    groups = node.get("offset_group", 1)
    if weight.rank != 4 or offsets.rank != 4 or groups < 1:
        raise ValueError("its weights and offsets must have 4 axes, and offset_group be positive")
    images, window, plane = g.size(x, 0), g.shape(weight, 2), g.shape(offsets, 2)
    batch, taps = g.map("multiply", images, groups), g.count(weight, 2)
    channels, pixels = g.map("divide", g.size(x, 1), groups), g.count(offsets, 2)
    pairs = g.reshape(offsets, [batch, window, 2, plane])
    rows, columns = (
        tap_coordinates(g, node, x, g.squeeze(g.slice(pairs, 3, axis, axis + 1), [3]), axis)
        for axis in (0, 1)
    )
    grid = g.concat([g.reshape(each, [batch, taps, pixels, 1]) for each in (columns, rows)], 3)
    grouped = g.reshape(x, [batch, channels, g.shape(x, 2)])
    samples = g.apply("GridSample", node, grouped, g.transpose(grid, (0, 2, 1, 3)))
    if mask:
        samples = g.map("multiply", samples, g.swap_last(g.reshape(mask, [batch, 1, taps, pixels])))
    patches = g.reshape(
        g.swap_last(samples), [images, g.map("multiply", g.size(x, 1), taps), plane]
    )
    flat = g.reshape(weight, [g.size(weight, 0), g.count(weight, 1), 1, 1])
    return g.add(
        p.Conv(p.Window((1, 1), (1, 1), (0,) * 4), node.get("group", 1)), patches, flat, bias
    )


@operator("Det")
def determinant(g: Lowering, node: OnnxNode, x: Value) -> Value:
    """By elimination. The row with the largest first element changes places with the first."""
    if x.rank < 2:
        raise ValueError(f"its input has shape {x.shape}, but must be square matrices")
    size = g.known_size(x, -1, "the size of its matrices")
    if size > MAX_DETERMINANT_SIZE:
        raise UnsupportedError(f"matrices of over {MAX_DETERMINANT_SIZE} rows")
    x = g.require(x, g.map("equal", g.size(x, -2), size), "its matrices must be square")
    total = g.full([g.shape(x, 0, -2), 1, 1], 1, x.dtype)
    for left in range(size, 0, -1):
        best = g.reduce("argmax", g.map("abs", g.slice(x, -1, 0, 1)), [x.rank - 2])
        row = g.gather(x, -2, g.broadcast(best, [left]), elementwise=True)
        pivot = g.slice(row, -1, 0, 1)
        signed = g.map("where", g.map("equal", best, 0), pivot, g.map("negate", pivot))
        total = g.map("multiply", total, signed)
        swapped = g.map("where", g.map("equal", g.places(x, -2), best), g.slice(x, -2, 0, 1), x)
        rest = g.slice(swapped, -2, 1)
        divisor = g.map("where", g.map("equal", pivot, 0), 1, pivot)
        factors = g.map("divide", g.slice(rest, -1, 0, 1), divisor)
        x = g.slice(g.map("subtract", rest, g.map("multiply", factors, row)), -1, 1)
    return g.squeeze(total, [-2, -1])
