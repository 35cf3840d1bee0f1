"""Pooling and reductions."""

from collections.abc import Sequence
from functools import partial
from math import inf, nan, prod

import numpy as np

from ..._core import Pool2dAttributes, PoolingType, infer_plane
from ..builder import Builder
from ..ir import BYTES, FLOAT, Array, DType, Graph, Node
from ..views import IMAGE_ORDER, Value, View, dense, to_axes, to_axis
from . import windows
from .registry import operator

WHOLE = {kind: Pool2dAttributes(pool_size=1, pool_type=kind) for kind in PoolingType}


def unsupported_pool(node: Node, graph: Graph) -> str:
    if any(node.outputs[1:]):
        return "the Indices output"
    return windows.beyond_two_dimensions(node, graph)


window_operator = partial(operator, choices=windows.PADDINGS, objection=unsupported_pool)


def slide(b: Builder, node: Node, x: Value, kind: PoolingType, exclude_padding: bool) -> Value:
    image, kernel = windows.as_image(b, x), windows.pair(node.get("kernel_shape"))
    sliding = windows.sliding(node)
    padding = windows.forward_padding(node, image.shape[2:], kernel)
    ceil = bool(node.get("ceil_mode"))
    attrs = Pool2dAttributes(
        pool_size=kernel,
        pool_type=kind,
        pad=padding,
        exclude_padding=exclude_padding,
        ceil_mode=ceil,
        **sliding,
    )
    plane = infer_plane(
        image.shape[2:], kernel, padding=padding, rounding="ceil" if ceil else "floor", **sliding
    )
    keeps_bytes = kind == PoolingType.MAX and x.dtype in BYTES
    source = image if keeps_bytes else b.floats(image, b.result_type([image]))
    out = dense((*x.shape[:2], *plane), source.dtype, IMAGE_ORDER)
    return windows.with_rank(b, b.emit("pool", out, source, pooling=attrs), x.ndim)


@window_operator("MaxPool", input_types=(FLOAT, *BYTES))
@window_operator("AveragePool")
def pool(b: Builder, node: Node, x: Value) -> Value:
    kind = PoolingType.MAX if node.op == "MaxPool" else PoolingType.AVG
    return slide(b, node, x, kind, not node.get("count_include_pad"))


def window_counts(node: Node, plane: Sequence[int], results: Sequence[int]) -> Array:
    """The real elements in each window."""
    kernel, counts = windows.pair(node.get("kernel_shape")), []
    stride, dilation = windows.sliding(node).values()
    for axis, before in enumerate(windows.forward_padding(node, plane, kernel)[:2]):
        starts = np.arange(results[axis])[:, None] * stride[axis] - before
        taps = starts + np.arange(kernel[axis]) * dilation[axis]
        counts.append(((taps >= 0) & (taps < plane[axis])).sum(1))
    return np.asarray(np.outer(*counts))


@window_operator("LpPool", "GlobalLpPool")
def lp_pool(b: Builder, node: Node, x: Value) -> Value:
    """The library's pools divide by the count of elements, which ONNX's does not."""
    p = node.get("p", 2)
    kind = PoolingType.L2 if p == 2 else PoolingType.AVG
    if p != 2:
        x = b.compute("power", b.compute("abs", x), p)
    if node.op == "LpPool":
        mean = slide(b, node, x, kind, exclude_padding=True)
        planes = [windows.pair(each.shape[2:]) for each in (x, mean)]
        counts = window_counts(node, *planes).reshape(mean.shape[2:])
    else:
        mean, counts = reduce(b, x, range(2, x.ndim), kind), np.array(prod(x.shape[2:]))
    root = mean if p == 2 else b.compute("power", mean, 1 / p)
    return b.compute("multiply", root, counts ** (1 / p))


def reduced_shape(x: Value, axes: Sequence[int]) -> list[int]:
    return [1 if axis in axes else size for axis, size in enumerate(x.shape)]


def gathered(x: Value, axes: Sequence[int]) -> tuple[Value, Sequence[int], Sequence[int]]:
    """`x` with `axes` moved to its end, the sizes of the other axes, and the sizes of those."""
    kept = [axis for axis in range(x.ndim) if axis not in axes]
    moved = x.transpose([*kept, *sorted(axes)])
    return moved, moved.shape[: len(kept)], moved.shape[len(kept) :]


def reduce(b: Builder, x: Value, axes: Sequence[int], kind: PoolingType) -> Value:
    """A global pool over any axes, which stay, with size 1."""
    if not x.size:
        return np.full(reduced_shape(x, axes), -inf if kind == PoolingType.MAX else nan, FLOAT)
    if len(x.shape) == 4 and tuple(axes) == (2, 3):
        source = b.floats(x, b.result_type([x]))
        out = dense((*x.shape[:2], 1, 1), source.dtype, IMAGE_ORDER)
        return b.emit("global_pool", out, source, pooling=WHOLE[kind])
    moved, kept, pooled = gathered(x, axes)
    shape = [prod(part) for sizes in (kept, pooled) for part in (sizes[:-1], sizes[-1:])]
    return b.reshape(reduce(b, b.reshape(moved, shape), (2, 3), kind), reduced_shape(x, axes))


def reduce_rows(b: Builder, x: Value, axes: Sequence[int], operation: str, dtype: DType) -> Value:
    moved, kept, pooled = gathered(x, axes)
    rows, out = b.reals(b.reshape(moved, (*kept, prod(pooled)))), dense((*kept, 1), dtype)
    b.emit(operation, out.broadcast(rows.shape), rows)
    return b.reshape(out, reduced_shape(x, axes))


def drop_axes(b: Builder, node: Node, x: Value, axes: Sequence[int]) -> Value:
    if node.get("keepdims", 1):
        return x
    return b.reshape(x, [size for axis, size in enumerate(x.shape) if axis not in axes])


@operator("GlobalAveragePool", "GlobalMaxPool")
def global_pool(b: Builder, node: Node, x: Value) -> Value:
    kind = PoolingType.MAX if node.op == "GlobalMaxPool" else PoolingType.AVG
    return reduce(b, x, range(2, x.ndim), kind)


@operator("ReduceMean", "ReduceMax", "ReduceSum", parameters={1: "axes"})
def reduction(b: Builder, node: Node, x: Value) -> Value:
    if not node.get("axes") and node.get("noop_with_empty_axes"):
        return x
    axes = to_axes(node.get("axes") or range(x.ndim), x.ndim)
    if node.op != "ReduceSum":
        result = reduce(b, x, axes, PoolingType.MAX if node.op == "ReduceMax" else PoolingType.AVG)
    elif x.size:
        result = reduce_rows(b, x, axes, "sum", FLOAT)
    else:
        result = np.zeros(reduced_shape(x, axes), FLOAT)
    return drop_axes(b, node, result, axes)


@operator("ArgMax")
def argmax(b: Builder, node: Node, x: View) -> Value:
    axis = to_axis(node.get("axis", 0), x.ndim)
    if not x.shape[axis]:
        raise ValueError(f"axis {axis} of shape {x.shape} is empty")
    operation = "last_argmax" if node.get("select_last_index") else "argmax"
    return drop_axes(b, node, reduce_rows(b, x, [axis], operation, np.dtype("int64")), [axis])
