"""Operators that take or give indices."""

from ... import primitives as p
from ...graph import BOOL, Value
from ..lowering import Lowering
from ..nodes import OnnxNode
from ..registry import operator


@operator("Gather")
def gather(g: Lowering, node: OnnxNode, x: Value, indices: Value) -> Value:
    return g.gather(x, node.get("axis", 0), indices)


def true_places(g: Lowering, mask: Value) -> Value:
    """A row of indices for each true element."""
    rows, count = g.add_all(p.NonZero(), mask)
    return g.slice(rows, 0, 0, count)


@operator("NonZero")
def nonzero(g: Lowering, node: OnnxNode, x: Value) -> Value:
    mask = g.cast(x if x.rank else g.unsqueeze(x, [0]), BOOL)
    return g.swap_last(true_places(g, mask))
