"""If and Loop."""

from ...builder import END
from ...control import RanksDifferError, choose, repeat
from ...graph import INT64, Value
from ..fixing import Needs
from ..lowering import Lowering
from ..nodes import OnnxGraph, OnnxNode
from ..registry import operator


def graph_of(node: OnnxNode, name: str) -> OnnxGraph:
    graph = node.get(name)
    if not isinstance(graph, OnnxGraph):
        raise ValueError(f"its {name} must be a graph")
    return graph


@operator("If")
def branch(g: Lowering, node: OnnxNode, condition: Value) -> list[Value]:
    if_true, if_false = graph_of(node, "then_branch"), graph_of(node, "else_branch")
    try:
        return choose(g, condition, lambda: g.inline(if_true, []), lambda: g.inline(if_false, []))
    except RanksDifferError:
        g.known(condition, "results' rank")
        raise AssertionError("a known condition makes no branches") from None


@operator("Loop")
def loop(
    g: Lowering, node: OnnxNode, trips: Value | None, condition: Value | None, *carried: Value
) -> list[Value]:
    body = graph_of(node, "body")
    if not all(carried) or (trips and trips.dtype != INT64):
        raise ValueError("its count of trips must be int64, and no carried value may be absent")

    def trip(*inputs: Value) -> list[Value]:
        goes_on, *others = g.inline(body, inputs)
        return [goes_on if condition else inputs[1], *others]

    try:
        return repeat(
            g, trips or g.constant(END, INT64), condition or g.constant(True), carried, trip
        )
    except RanksDifferError:
        raise g.postpone(Needs(), "a carried value whose rank changes") from None
