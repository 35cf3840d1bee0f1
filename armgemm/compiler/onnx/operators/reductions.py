"""Reductions."""

from collections.abc import Callable, Sequence

from ...builder import Builder, to_axes, to_axis
from ...graph import BOOL, UINT8, Value
from ..lowering import Lowering
from ..nodes import OnnxNode
from ..registry import operator

Reduction = Callable[[Builder, Value, Sequence[int]], Value]


def plain(function: str) -> Reduction:
    """Over no axes, it gives its input."""

    def reduce(g: Builder, x: Value, axes: Sequence[int]) -> Value:
        if x.dtype == BOOL:
            return g.cast(reduce(g, g.cast(x, UINT8), axes), BOOL)
        return g.reduce(function, x, axes) if axes else x

    return reduce


total = plain("sum")


def sum_of_squares(g: Builder, x: Value, axes: Sequence[int]) -> Value:
    return total(g, g.map("multiply", x, x), axes)


def log_sum_exp(g: Builder, x: Value, axes: Sequence[int]) -> Value:
    """The maximum is taken out, so that no exponential overflows, unless it is infinite itself."""
    largest = plain("max")(g, x, axes)
    shift = g.map("where", g.map("less", g.map("abs", largest), float("inf")), largest, 0)
    powers = g.map("exp", g.map("subtract", x, shift))
    return g.map("add", g.map("log", total(g, powers, axes)), shift)


REDUCTIONS: dict[str, Reduction] = {
    "ReduceSum": total,
    "ReduceMean": plain("mean"),
    "ReduceProd": plain("product"),
    "ReduceMax": plain("max"),
    "ReduceMin": plain("min"),
    "ReduceSumSquare": sum_of_squares,
    "ReduceL1": lambda g, x, axes: total(g, g.map("abs", x), axes),
    "ReduceL2": lambda g, x, axes: g.map("sqrt", sum_of_squares(g, x, axes)),
    "ReduceLogSum": lambda g, x, axes: g.map("log", total(g, x, axes)),
    "ReduceLogSumExp": log_sum_exp,
}


def drop_axes(g: Lowering, node: OnnxNode, x: Value, axes: Sequence[int]) -> Value:
    return x if node.get("keepdims", 1) else g.squeeze(x, axes)


@operator(*REDUCTIONS)
def reduction(g: Lowering, node: OnnxNode, x: Value, given: Value | None = None) -> Value:
    listed = g.known_integers(node, "axes", given)
    axes = sorted(to_axes(listed, x.rank))
    if not listed and not node.get("noop_with_empty_axes"):
        axes = list(range(x.rank))
    return drop_axes(g, node, REDUCTIONS[node.op](g, x, axes), axes)


@operator("ArgMax", "ArgMin")
def index_of_extreme(g: Lowering, node: OnnxNode, x: Value) -> Value:
    axes = [to_axis(node.get("axis", 0), x.rank)]
    function = ("last_" if node.get("select_last_index") else "") + node.op.lower()
    return drop_axes(g, node, g.reduce(function, x, axes), axes)
