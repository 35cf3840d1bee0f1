"""Operators that rearrange elements. Most make a view, and cost nothing."""

from itertools import chain, pairwise

from ... import primitives as p
from ...builder import Size, to_axes, to_axis
from ...graph import Value
from ..lowering import Lowering
from ..nodes import OnnxNode
from ..registry import operator
from .constants import shape_list


@operator("Identity")
def identity(g: Lowering, node: OnnxNode, x: Value) -> Value:
    return x


@operator("Reshape")
def reshape(g: Lowering, node: OnnxNode, x: Value, shape: Value) -> Value:
    return g.reshape(
        x, [shape_list(g, node, shape)], () if node.get("allowzero") else range(x.rank)
    )


@operator("Flatten")
def flatten(g: Lowering, node: OnnxNode, x: Value) -> Value:
    axis = node.get("axis", 1)
    axis = axis if axis == x.rank else to_axis(axis, x.rank)
    return g.reshape(x, [g.count(x, 0, axis), g.count(x, axis)])


@operator("Squeeze")
def squeeze(g: Lowering, node: OnnxNode, x: Value, axes: Value | None = None) -> Value:
    """An empty list of axes is none, as in onnxruntime."""
    listed = g.known_integers(node, "axes", axes)
    ones = (axis for axis in range(x.rank) if g.known_size(x, axis, "its result's rank") == 1)
    return g.squeeze(x, listed or ones)


@operator("Unsqueeze")
def unsqueeze(g: Lowering, node: OnnxNode, x: Value, axes: Value | None = None) -> Value:
    return g.unsqueeze(x, g.known_integers(node, "axes", axes))


@operator("Transpose")
def transpose(g: Lowering, node: OnnxNode, x: Value) -> Value:
    return g.transpose(x, node.get("perm", range(x.rank)[::-1]))


@operator("Expand")
def expand(g: Lowering, node: OnnxNode, x: Value, shape: Value) -> Value:
    return g.broadcast(x, [shape_list(g, node, shape)])


@operator("Tile")
def tile(g: Lowering, node: OnnxNode, x: Value, repeats: Value) -> Value:
    """Each axis that repeats is broadcast along a new one before it, and then joined with that."""
    counts = g.integers(node, "repeats", repeats)
    if counts is None or counts.shape[0] not in (x.rank, None):
        raise ValueError(f"it must have a count for each of {x.rank} axes")
    for axis in range(x.rank):
        times = g.slice(counts, 0, axis, axis + 1)
        if times.number() != 1:
            copies = g.broadcast(g.unsqueeze(x, [axis]), [times, *[1] * (x.rank - axis)])
            size = g.map("multiply", times, g.size(x, axis))
            x = g.reshape(copies, [g.shape(x, 0, axis), size, g.shape(x, axis + 1)])
    return x


@operator("Slice")
def sliced(g: Lowering, node: OnnxNode, x: Value, *bounds: Value | None) -> Value:
    given = dict(zip(("starts", "ends", "axes", "steps"), chain(bounds, [None] * 4), strict=False))
    starts, ends, steps = (
        g.integers(node, name, given[name]) for name in ("starts", "ends", "steps")
    )
    assert starts
    axes = g.known_integers(node, "axes", given["axes"])
    axes = axes or list(range(g.known_size(starts, 0, "the number of its axes")))
    return g.add(p.Slice(to_axes(axes, x.rank)), x, starts, ends, steps or g.sizes([1] * len(axes)))


def split_by_sizes(g: Lowering, x: Value, axis: int, sizes: list[Value]) -> list[Value]:
    """Each size is a list of one."""
    starts = [g.sizes([0])]
    for size in sizes:
        starts.append(g.map("add", starts[-1], size))
    adds_up = g.map("equal", starts[-1], g.size(x, axis))
    are_sizes = g.map("less_equal", 0, g.reduce("min", g.sizes(sizes), [0]))
    message = f"axis {axis} does not split into {len(sizes)} parts of its sizes"
    x = g.require(x, g.map("minimum", adds_up, are_sizes), message)
    return [g.slice(x, axis, start, end) for start, end in pairwise(starts)]


@operator("Split")
def split(g: Lowering, node: OnnxNode, x: Value, given: Value | None = None) -> list[Value]:
    axis, parts = to_axis(node.get("axis", 0), x.rank), len(node.outputs)
    if node.get("num_outputs", parts) != parts:
        raise ValueError(f"num_outputs is {node.get('num_outputs')}, but it has {parts} outputs")
    listed = g.integers(node, "split", given)
    if listed and listed.shape != (0,):
        listed = g.reshape(listed, [parts])
        return split_by_sizes(g, x, axis, [g.slice(listed, 0, i, i + 1) for i in range(parts)])
    size = g.size(x, axis)
    share = g.map("divide", g.map("add", size, parts - 1), parts)
    rest = g.map("subtract", size, g.map("multiply", share, parts - 1))
    return split_by_sizes(g, x, axis, [share] * (parts - 1) + [rest])


@operator("Concat")
def concat(g: Lowering, node: OnnxNode, *parts: Value) -> Value:
    return g.concat(parts, node.get("axis"))


@operator("Pad", choices={"mode": ("constant", "reflect", "edge", "wrap")})
def pad(
    g: Lowering,
    node: OnnxNode,
    x: Value,
    pads: Value | None = None,
    value: Value | None = None,
    axes: Value | None = None,
) -> Value:
    listed = to_axes(g.known_integers(node, "axes", axes) if axes else range(x.rank), x.rank)
    op = p.Pad(listed, node.get("mode", "constant"))
    if op.mode != "constant":
        return g.add(op, x, g.integers(node, "pads", pads))
    filler = (
        g.scalar(value) if value and value.size != 0 else g.constant(node.get("value", 0), x.dtype)
    )
    return g.add(op, x, g.integers(node, "pads", pads), filler)


@operator("CenterCropPad")
def center_crop_pad(g: Lowering, node: OnnxNode, x: Value, shape: Value) -> Value:
    """Of an odd difference, the larger half is at the end."""
    axes = to_axes(node.get("axes", range(x.rank)), x.rank)
    wanted = g.reshape(g.indices(shape), [len(axes)])
    growth = g.map("subtract", wanted, g.sizes([g.size(x, axis) for axis in axes]))
    before = g.map("divide", growth, 2)
    pads = g.sizes([before, g.map("subtract", growth, before)])
    return g.add(p.Pad(axes), x, pads, g.constant(0, x.dtype))


def check_blocks(node: OnnxNode, x: Value) -> int:
    side: int = node.get("blocksize")
    if x.rank != 4 or side < 1:
        raise ValueError(f"the input of shape {x.shape} is no images with blocks of size {side}")
    return side


def joined_blocks(g: Lowering, blocks: Value, sizes: list[Value]) -> Value:
    """Images of `blocks`, which are channels-last, so that the copy makes them that too."""
    return g.transpose(g.reshape(blocks, sizes), (0, 3, 1, 2))


@operator("DepthToSpace", choices={"mode": ("DCR", "CRD")})
def depth_to_space(g: Lowering, node: OnnxNode, x: Value) -> Value:
    side = check_blocks(node, x)
    images, depth, height, width = (g.size(x, axis) for axis in range(4))
    channels = g.map("divide", depth, side**2)
    sizes: list[Size]
    if node.get("mode", "DCR") == "DCR":
        sizes, order = [side, side, channels], (0, 4, 1, 5, 2, 3)
    else:
        sizes, order = [channels, side, side], (0, 4, 2, 5, 3, 1)
    blocks = g.transpose(g.reshape(x, [images, *sizes, height, width]), order)
    plane = g.map("multiply", g.shape(x, 2), side)
    return joined_blocks(g, blocks, [images, plane, channels])


@operator("SpaceToDepth", choices={"mode": ("DCR", "CRD")})
def space_to_depth(g: Lowering, node: OnnxNode, x: Value) -> Value:
    side = check_blocks(node, x)
    height, width = (g.map("divide", g.size(x, axis), side) for axis in (2, 3))
    order = (0, 2, 4, 3, 5, 1) if node.get("mode", "DCR") == "DCR" else (0, 2, 4, 1, 3, 5)
    blocks = g.transpose(g.reshape(x, [g.shape(x, 0, 2), height, side, width, side]), order)
    depth = g.map("multiply", g.size(x, 1), side**2)
    return joined_blocks(g, blocks, [g.size(x, 0), height, width, depth])
