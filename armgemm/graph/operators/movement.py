"""Operators that rearrange elements. Most make a view, and cost nothing."""

from functools import partial
from itertools import accumulate
from math import prod

import numpy as np

from ..builder import Builder
from ..ir import ELEMENTS, FLOAT, HALF, Array, Graph, Node
from ..views import IMAGE_ORDER, Value, dense, narrow, to_axes, to_axis
from .registry import operator

MOST_PIECES = 1 << 16  # each is a step of the plan

movement = partial(operator, moves=True, input_types=ELEMENTS)


@movement("Identity")
def identity(b: Builder, node: Node, x: Value) -> Value:
    return x


def in_training(node: Node, graph: Graph) -> str:
    mode = [*node.inputs, "", ""][2]
    return "training_mode must be a constant false" if mode and graph.scalar(mode) != 0 else ""


@operator("Dropout", objection=in_training)
def dropout(b: Builder, node: Node, x: Value, *_: Value | None) -> list[Value]:
    return [x, np.broadcast_to(np.ones((), FLOAT if node.opset < 10 else bool), x.shape)]


@movement("Reshape", parameters={1: "shape"})
def reshape(b: Builder, node: Node, x: Value) -> Value:
    shape = list(node.get("shape"))
    if not node.get("allowzero"):
        shape = [size or x.shape[axis] for axis, size in enumerate(shape)]
    if shape.count(-1) == 1 and (rest := -prod(shape)) and x.size % rest == 0:
        shape[shape.index(-1)] = x.size // rest
    return b.reshape(x, shape)


@movement("Flatten")
def flatten(b: Builder, node: Node, x: Value) -> Value:
    axis = node.get("axis", 1)
    axis = axis if axis == x.ndim else to_axis(axis, x.ndim)
    return b.reshape(x, (prod(x.shape[:axis]), prod(x.shape[axis:])))


@movement("Squeeze", parameters={1: "axes"})
def squeeze(b: Builder, node: Node, x: Value) -> Value:
    ones = [axis for axis, size in enumerate(x.shape) if size == 1]
    axes = to_axes(node.get("axes") or ones, x.ndim)  # an empty list is none, as in onnxruntime
    return b.reshape(x, [size for axis, size in enumerate(x.shape) if axis not in axes])


@movement("Unsqueeze", parameters={1: "axes"})
def unsqueeze(b: Builder, node: Node, x: Value) -> Value:
    shape, axes = list(x.shape), np.ravel(node.get("axes")).tolist()
    for axis in sorted(to_axes(axes, x.ndim + len(axes))):
        shape.insert(axis, 1)
    return b.reshape(x, shape)


@movement("Transpose")
def transpose(b: Builder, node: Node, x: Value) -> Value:
    axes = to_axes(node.get("perm", range(x.ndim)[::-1]), x.ndim)
    if len(axes) != x.ndim:
        raise ValueError(f"perm is {axes}, but the input has shape {x.shape}")
    return x.transpose(axes)


@movement("Expand", parameters={1: "shape"})
def expand(b: Builder, node: Node, x: Value) -> Value:
    return b.broadcast(x, np.broadcast_shapes(x.shape, node.get("shape")))


@movement("Slice", parameters={1: "starts", 2: "ends", 3: "axes", 4: "steps"})
def sliced(b: Builder, node: Node, x: Value) -> Value:
    starts = node.get("starts")
    axes = to_axes(node.get("axes", range(len(starts))), x.ndim)
    steps = node.get("steps", [1] * len(starts))
    for axis, start, end, step in zip(axes, starts, node.get("ends"), steps, strict=True):
        # Going backwards from before the first element, ONNX takes that element, and NumPy none.
        size = x.shape[axis]
        x = narrow(x, axis, range(size)[max(start, -size) : end : step])
    return x


@movement("Split", parameters={1: "split"})
def split(b: Builder, node: Node, x: Value) -> list[Value]:
    axis, parts = to_axis(node.get("axis", 0), x.ndim), len(node.outputs)
    if node.get("num_outputs", parts) != parts:
        raise ValueError(f"num_outputs is {node.get('num_outputs')}, but it has {parts} outputs")
    size = x.shape[axis]
    share = -(-size // parts)
    sizes = node.get("split") or [share] * (parts - 1) + [size - share * (parts - 1)]
    if len(sizes) != parts or sum(sizes) != size or min(sizes) < 0:
        raise ValueError(f"{size} elements do not split into {parts} parts of sizes {sizes}")
    ends = accumulate(sizes)
    return [narrow(x, axis, range(end - n, end)) for n, end in zip(sizes, ends, strict=True)]


@movement("Concat")
def concat(b: Builder, node: Node, *parts: Value) -> Value:
    return b.concat(parts, to_axis(node.get("axis"), parts[0].ndim))


def resized(x: Value, axis: int, size: int) -> tuple[int, ...]:
    return (*x.shape[:axis], size, *x.shape[axis + 1 :])


def take(b: Builder, x: Value, axis: int, indices: Array) -> Value:
    """Joins one view for each evenly spaced run of `indices`."""
    turns = np.flatnonzero(np.diff(indices, 2)) + 1  # where the spacing changes
    if len(turns) > MOST_PIECES:
        raise ValueError(f"it joins {len(turns)} pieces of its input, but may join {MOST_PIECES}")
    parts, first = [], 0
    for last in [*turns.tolist(), len(indices) - 1]:
        if last < first or last == first < len(indices) - 1:
            continue
        start, stop = int(indices[first]), int(indices[last])
        step = (stop - start) // max(last - first, 1)
        run = range(start, stop + step, step) if step else range(start, start + 1)
        parts.append(b.broadcast(narrow(x, axis, run), resized(x, axis, last + 1 - first)))
        first = last + 1
    return b.concat(parts or [narrow(x, axis, range(0))], axis)


@movement("Gather", parameters={1: "indices"}, as_arrays=True)
def gather(b: Builder, node: Node, x: Value) -> Value:
    axis, indices = to_axis(node.get("axis", 0), x.ndim), node.get("indices")
    taken = take(b, x, axis, np.arange(x.shape[axis])[indices.ravel()])
    return b.reshape(taken, x.shape[:axis] + indices.shape + x.shape[axis + 1 :])


@movement(
    "Pad",
    parameters={1: "pads", 3: "axes"},
    choices={"mode": ("constant", "reflect", "edge", "wrap")},
)
def pad(b: Builder, node: Node, x: Value, value: Value | None = None) -> Value:
    axes, pads = to_axes(node.get("axes", range(x.ndim)), x.ndim), node.get("pads")
    if value is None or not value.size:
        value = np.array(node.get("value", 0), FLOAT if x.dtype == HALF else x.dtype)
    for axis, before, after in zip(axes, pads[: len(axes)], pads[len(axes) :], strict=True):
        total = before + x.shape[axis] + after
        if total < 0:
            raise ValueError(f"pads {pads} take away more than there is of shape {x.shape}")
        # A negative pad crops, and may reach on into the padding of the other end.
        x = narrow(x, axis, range(max(-before, 0), x.shape[axis] - max(-after, 0)))
        before, size = min(max(before, 0), total), x.shape[axis]
        after = total - before - size
        if not before and not after:
            continue
        if node.get("mode", "constant") == "constant":
            ends = [b.broadcast(b.reshape(value, ()), resized(x, axis, n)) for n in (before, after)]
        else:
            source = np.pad(np.arange(size), (before, after), node.get("mode"))
            ends = [take(b, x, axis, part) for part in (source[:before], source[before + size :])]
        x = b.concat([ends[0], x, ends[1]], axis)
    return x


def interleave(b: Builder, blocks: Value) -> Value:
    """An image made of (N, C, H, rows of a block, W, columns of a block)."""
    n, c, height, rows, width, columns = blocks.shape
    out = dense((n, c, height * rows, width * columns), blocks.dtype, IMAGE_ORDER)
    b.copy(b.reshape(out, blocks.shape), blocks)
    return out


@operator("DepthToSpace", input_types=ELEMENTS, choices={"mode": ("DCR", "CRD")})
def depth_to_space(b: Builder, node: Node, x: Value) -> Value:
    (n, depth, height, width), side = x.shape, node.get("blocksize")
    c = depth // side**2
    if node.get("mode", "DCR") == "DCR":
        blocks = b.reshape(x, (n, side, side, c, height, width)).transpose((0, 3, 4, 1, 5, 2))
    else:
        blocks = b.reshape(x, (n, c, side, side, height, width)).transpose((0, 1, 4, 2, 5, 3))
    return interleave(b, blocks)
