"""Pooling."""

from ... import primitives as p
from ...graph import Value
from ...inference import UnsupportedError
from ..lowering import Lowering
from ..nodes import OnnxNode
from ..registry import operator
from .windows import PADDINGS, pair, window_of


def slide(g: Lowering, node: OnnxNode, x: Value, function: str, sums: bool = False) -> Value:
    op = p.Pool(
        function,
        pair(node.get("kernel_shape")),
        window_of(node, x.rank),
        rounds_up=bool(node.get("ceil_mode")),
        counts_padding=bool(node.get("count_include_pad")),
        sums=sums,
    )
    return g.add(op, x)


@operator("MaxPool", "AveragePool", choices=PADDINGS)
def pool(g: Lowering, node: OnnxNode, x: Value) -> Value:
    if node.wants(1):
        raise UnsupportedError("the Indices output")
    return slide(g, node, x, "max" if node.op == "MaxPool" else "avg")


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
