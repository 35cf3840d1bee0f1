"""Pooling."""

from math import prod

from ... import primitives as p
from ...graph import FLOAT, Value
from ...inference import UnsupportedError
from ..lowering import Lowering
from ..nodes import OnnxNode
from ..registry import operator
from .volumes import pool_volume
from .windows import PADDINGS, axis_window, window_of


def slide(g: Lowering, node: OnnxNode, x: Value, function: str, sums: bool = False) -> Value:
    op = p.Pool(
        function,
        *window_of(node, x.rank),
        rounds_up=bool(node.get("ceil_mode")),
        counts_padding=bool(node.get("count_include_pad")),
        sums=sums,
    )
    return pool_volume(g, node, op, x) if x.rank == 5 else g.add(op, x)


def maxima_places(g: Lowering, node: OnnxNode, x: Value, y: Value) -> Value:
    """Where in all of `x` the first maximum of each window is. `y` has the maxima."""
    count = x.rank - 2
    windows = [axis_window(node, axis, axes=count) for axis in range(count)]
    # Each list is shaped to broadcast to (the results' axes..., the taps' axes...).
    starts, places, is_inside = [], [], g.constant(True)
    for axis, along in enumerate(windows):
        size = g.size(x, 2 + axis)
        first = g.map("multiply", g.arange(g.size(y, 2 + axis)), along.stride)
        starts.append(g.map("subtract", first, along.padding(g, size)[0]))
        offsets = g.along(
            g.map("multiply", g.arange(along.taps), along.dilation), count + axis, 2 * count
        )
        place = g.map("add", g.along(starts[-1], axis, 2 * count), offsets)
        places.append(g.map("clip", place, 0, g.map("subtract", size, 1)))
        is_inside = g.map("minimum", is_inside, g.map("equal", place, places[-1]))
    taps = g.gather(x, 2, *places)
    is_best = g.map("equal", taps, g.unsqueeze(y, list(range(x.rank, x.rank + count))))
    is_best = g.map("minimum", is_inside, g.map("maximum", is_best, g.map("not_equal", taps, taps)))
    flags = g.reshape(g.cast(is_best, FLOAT), [g.shape(y), prod(along.taps for along in windows)])
    tap = g.squeeze(g.reduce("argmax", flags, [x.rank]), [x.rank])

    planes = g.reshape(g.arange(g.count(x, 0, 2)), [g.shape(x, 0, 2), *[1] * count])
    for axis in range(count)[:: -1 if node.get("storage_order") else 1]:
        along, later = windows[axis], prod(each.taps for each in windows[axis + 1 :])
        own = g.map("modulo", g.map("divide", tap, later), along.taps)
        place = g.map("multiply_add", own, along.dilation, g.along(starts[axis], axis, count))
        planes = g.map("multiply_add", planes, g.size(x, 2 + axis), place)
    return planes


@operator("MaxPool", choices=PADDINGS | {"storage_order": (0, 1)})
def max_pool(g: Lowering, node: OnnxNode, x: Value) -> list[Value]:
    y = slide(g, node, x, "max")
    return [y, maxima_places(g, node, x, y)] if node.wants(1) else [y]


@operator("AveragePool", choices=PADDINGS)
def average_pool(g: Lowering, node: OnnxNode, x: Value) -> Value:
    counts_overhang = node.get("ceil_mode") and node.get("count_include_pad")
    if x.rank == 5 and counts_overhang and set(node.get("dilations", ())) - {1}:
        # ONNX's test of this counts the taps that overhang the padding, and onnxruntime does not.
        raise UnsupportedError(
            "dilations with ceil_mode and count_include_pad, over 3 spatial axes"
        )
    return slide(g, node, x, "avg")


@operator("LpPool", "GlobalLpPool", choices=PADDINGS)
def lp_pool(g: Lowering, node: OnnxNode, x: Value) -> Value:
    order = node.get("p", 2)
    if node.op == "LpPool" and order == 2:
        return slide(g, node, x, "l2", sums=True)
    powers = g.map("multiply", x, x) if order == 2 else g.map("power", g.map("abs", x), order)
    if node.op == "LpPool":
        total = slide(g, node, powers, "avg", sums=True)
    else:
        total = g.reduce("sum", powers, range(2, x.rank))
    return g.map("power", total, 1 / order)


@operator("GlobalAveragePool", "GlobalMaxPool")
def global_pool(g: Lowering, node: OnnxNode, x: Value) -> Value:
    return g.reduce("max" if node.op == "GlobalMaxPool" else "mean", x, range(2, x.rank))
