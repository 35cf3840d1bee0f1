"""Operators that depend on the order of elements: rankings, and running totals."""

from ... import primitives as p
from ...builder import to_axis
from ...control import scan
from ...graph import BOOL, FLOAT, INT64, Value
from ..lowering import Lowering
from ..nodes import OnnxNode
from ..registry import operator
from .constants import integer
from .indexing import along_axis, true_places


@operator("TopK")
def top_k(g: Lowering, node: OnnxNode, x: Value, k: Value | None = None) -> list[Value]:
    """It sorts even if it need not."""
    axis, count = node.get("axis", -1), integer(g, k) if k else g.sizes([node.get("k")])
    rows = g.move_axis(x, axis, -1)
    op = p.TopK(smallest=not node.get("largest", 1))
    if count.number() == 1 and not op.smallest and x.dtype == FLOAT:
        indices = g.reduce("argmax", rows, [x.rank - 1])  # which has a faster kernel
    else:
        indices = g.add(op, g.widened(rows), count)
    values = g.gather(rows, -1, indices, elementwise=True)
    return [g.move_axis(each, -1, axis) for each in (values, indices)]


def corners(g: Lowering, boxes: Value) -> Value:
    """Of boxes that are a centre and a size."""
    centre, reach = g.slice(boxes, -1, 0, 2), g.map("multiply", g.slice(boxes, -1, 2), 0.5)
    return g.concat([g.map("subtract", centre, reach), g.map("add", centre, reach)], -1)


@operator("NonMaxSuppression", choices={"center_point_box": (0, 1)})
def suppress(
    g: Lowering,
    node: OnnxNode,
    boxes: Value,
    scores: Value,
    limit: Value | None = None,
    max_overlap: Value | None = None,
    min_score: Value | None = None,
) -> Value:
    return g.counted_rows(
        p.Nms(),
        corners(g, boxes) if node.get("center_point_box") else boxes,
        scores,
        integer(g, limit) if limit else g.sizes([0]),
        g.scalar(max_overlap) if max_overlap else g.constant(0, FLOAT),
        min_score and g.scalar(min_score),
    )


# ---- Unique


def sorting_order(g: Lowering, keys: Value) -> Value:
    """Of a list. Equal keys keep their order."""
    return g.add(p.TopK(smallest=True), g.widened(keys), g.size(keys, 0))


def order_of_rows(g: Lowering, rows: Value) -> Value:
    """As in a dictionary, by sorting on each column in turn from the last."""
    columns = g.flip(rows, 1)

    def sort_by(column: Value, order: Value) -> list[Value]:
        keys = g.gather(g.gather(columns, 1, column), 0, order)
        return [g.gather(order, 0, sorting_order(g, keys))]

    return scan(g, g.size(rows, 1), [g.arange(g.size(rows, 0))], sort_by)[0]


def inverse_of(g: Lowering, permutation: Value) -> Value:
    return g.scatter(permutation, 0, g.places(permutation, 0), permutation)


@operator("Unique")
def unique(g: Lowering, node: OnnxNode, x: Value) -> list[Value]:
    """Sorting puts equal items into groups, each of which starts with its first in `x`."""
    x, axis = along_axis(g, node, x)
    items, count = g.move_axis(x, axis, 0), g.size(x, axis)
    rows = g.reshape(items, [count, g.count(items, 1)])
    order = order_of_rows(g, rows)
    places = g.arange(count)
    previous = g.gather(order, 0, g.map("subtract", places, 1))
    differs = g.map("not_equal", g.gather(rows, 0, order), g.gather(rows, 0, previous))
    differences = g.squeeze(g.reduce("sum", g.cast(differs, INT64), [1]), [1])
    is_start = g.map("maximum", g.cast(differences, BOOL), g.map("equal", places, 0))

    starts = true_places(g, is_start)
    firsts = g.gather(order, 0, starts)
    counts = g.map("subtract", g.slice(g.concat([starts, count], 0), 0, 1), starts)
    groups = g.map("subtract", g.add(p.CumSum(), g.cast(is_start, INT64)), 1)
    if not node.get("sorted", 1):
        by_first = sorting_order(g, firsts)
        firsts, counts = g.gather(firsts, 0, by_first), g.gather(counts, 0, by_first)
        groups = g.gather(inverse_of(g, by_first), 0, groups)
    return [g.gather(x, axis, firsts), firsts, g.scatter(groups, 0, groups, order), counts]


# ---- Running totals, each with its function and its result for no elements

TOTALS = {
    "CumSum": ("sum", 0),
    "CumProd": ("product", 1),
    "LogCumSumExp": ("log_sum_exp", float("-inf")),
}


@operator(*TOTALS)
def running_total(g: Lowering, node: OnnxNode, x: Value, given: Value | None = None) -> Value:
    function, empty = TOTALS[node.op]
    listed = g.known_integers(node, "axis", given) if given else [node.get("axis", 0)]
    if len(listed) != 1:
        raise ValueError(f"its axis is {listed}, but must be one number")
    axis = to_axis(listed[0], x.rank)
    rows = g.move_axis(g.flip(x, axis) if node.get("reverse") else x, axis, -1)
    if node.get("exclusive"):
        rows = g.add(p.Pad((x.rank - 1,)), rows, g.sizes([1, -1]), g.constant(empty, x.dtype))
    totals = g.move_axis(g.add(p.CumSum(function), g.widened(rows)), -1, axis)
    return g.cast(g.flip(totals, axis) if node.get("reverse") else totals, x.dtype)
