"""Builds the nodes that run other graphs. Their results' types are those graphs', and not C's."""

from collections.abc import Callable, Sequence

from .builder import Builder
from .graph import BOOL, INT64, Graph, Node, Shape, Value
from .primitives import If, Loop


class RanksDifferError(Exception):
    """A value has one rank in one branch or trip, and another in the next."""


def build_graph(g: Builder, inputs: list[Value], make: Callable[[], list[Value]]) -> Graph:
    """Of the nodes that `make` adds. They may read any value that there is already."""
    outer, label, g.nodes = g.nodes, g.label, []
    try:
        outputs = make()
        graph = Graph(inputs, g.nodes, outputs)
    finally:
        g.nodes, g.label = outer, label
    graph.remove_unused()
    return graph


def capture(graphs: Sequence[Graph]) -> list[Value]:
    """Gives each graph an input for every value from outside that any reads, and lists those."""
    outside: dict[Value, None] = {}
    for graph in graphs:
        own = {*graph.inputs, *(value for node in graph.nodes for value in node.outputs)}
        outside |= {x: None for x in graph.readers() if x not in own and x.constant is None}
    for graph in graphs:
        inputs = {value: Value(value.dtype, value.shape) for value in outside}
        graph.inputs += inputs.values()
        graph.outputs = [inputs.get(value, value) for value in graph.outputs]
        for node in graph.nodes:
            node.inputs = [value and inputs.get(value, value) for value in node.inputs]
    return list(outside)


def either(a: Value, b: Value) -> Value:
    """A value that may be like either."""
    if a.dtype != b.dtype:
        raise ValueError(f"a value is both {a.dtype} and {b.dtype}")
    if a.rank != b.rank:
        raise RanksDifferError
    shape: Shape = tuple(m if m == n else None for m, n in zip(a.shape, b.shape, strict=True))
    return Value(a.dtype, shape)


def as_condition(g: Builder, condition: Value) -> Value:
    if condition.dtype != BOOL:
        raise ValueError(f"a condition is {condition.dtype}, but must be bool")
    return g.scalar(condition)


def choose(
    g: Builder,
    condition: Value,
    if_true: Callable[[], list[Value]],
    if_false: Callable[[], list[Value]],
) -> list[Value]:
    condition = as_condition(g, condition)
    if condition.constant is not None:
        return if_true() if condition.constant else if_false()
    branches = build_graph(g, [], if_false), build_graph(g, [], if_true)
    if len(branches[0].outputs) != len(branches[1].outputs):
        raise ValueError("its branches have different numbers of outputs")
    results = list(map(either, branches[0].outputs, branches[1].outputs))
    g.nodes.append(Node(If(branches), [condition, *capture(branches)], results, g.label))
    return results


def repeat(
    g: Builder,
    trips: Value,
    condition: Value,
    carried: Sequence[Value],
    trip: Callable[..., list[Value]],
) -> list[Value]:
    """`trip` takes its number, the condition and the carried values. It returns the next condition,
    the next carried values, and any values to stack. The results are the last two kinds."""

    def make_trip() -> list[Value]:
        goes_on, *others = trip(*inputs)
        return [as_condition(g, goes_on), *others]

    # A size that a trip changes is open, and the body is then made again.
    likes = [Value(value.dtype, value.shape) for value in carried]
    while True:
        inputs = [Value(INT64, ()), Value(BOOL, ()), *likes]
        body = build_graph(g, inputs, make_trip)
        if len(body.outputs) <= len(carried):
            raise ValueError("its body has fewer outputs than it has values to carry")
        results = list(map(either, likes, body.outputs[1:]))
        if [value.shape for value in results] == [value.shape for value in likes]:
            break
        likes = results
    results += [Value(x.dtype, (None, *x.shape)) for x in body.outputs[1 + len(carried) :]]
    given = [g.scalar(trips), as_condition(g, condition), *carried, *capture([body])]
    g.nodes.append(Node(Loop(body, len(carried)), list(given), results, g.label))
    return results
