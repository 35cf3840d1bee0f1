"""Builds the nodes that run other graphs. Their results' types are those graphs', and not C's."""

from collections.abc import Callable, Sequence

from .builder import Builder
from .graph import BOOL, FLOAT, INT64, Graph, Node, Shape, Value
from .primitives import If, Loop


class RanksDifferError(Exception):
    """A value has one rank in one branch or trip, and another in the next."""


class BranchError(Exception):
    """A branch makes no sense for the values that it would get."""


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
    """If one branch raises BranchError, that becomes an error of the runs that would take it."""
    condition = as_condition(g, condition)
    if condition.constant is not None:
        return if_true() if condition.constant else if_false()
    try:
        when_false = build_graph(g, [], if_false)
    except BranchError as error:
        return [g.require(x, condition, str(error)) for x in if_true()]
    try:
        branches = when_false, build_graph(g, [], if_true)
    except BranchError as error:
        g.nodes += when_false.nodes
        is_false = g.map("equal", condition, 0)
        return [g.require(x, is_false, str(error)) for x in when_false.outputs]
    if len(branches[0].outputs) != len(branches[1].outputs):
        raise ValueError("its branches have different numbers of outputs")
    results = list(map(either, branches[0].outputs, branches[1].outputs))
    g.nodes.append(Node(If(branches), [condition, *capture(branches)], results, g.label))
    return results


def at_run_time(g: Builder, number: float) -> Value:
    """A float32 that neither the compiler nor the planner knows, so that its readers run each time.

    It is the result of an `if`, which neither looks into.
    """
    constant = g.constant(number, FLOAT)
    branches = Graph([], [], [constant]), Graph([], [], [constant])
    g.nodes.append(Node(If(branches), [g.constant(True)], [Value(FLOAT, ())], g.label))
    return g.nodes[-1].result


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


def scan(
    g: Builder, steps: Value, carried: Sequence[Value], step: Callable[..., list[Value]]
) -> list[Value]:
    """A loop whose count of trips is the list `steps`. `step` takes its number and the carried
    values, and returns the next of those, and any values to stack."""
    count = len(carried)
    if steps.number() == 1:
        results = step(g.constant(0, INT64), *carried)
        return results[:count] + [g.unsqueeze(x, [0]) for x in results[count:]]

    def trip(number: Value, goes_on: Value, *values: Value) -> list[Value]:
        return [goes_on, *step(number, *values)]

    results = repeat(g, steps, g.constant(True), carried, trip)
    # A loop may end early, so the compiler has to be told that this one's stacks are full.
    stacks = [g.reshape(x, [steps, g.shape(x, 1)]) for x in results[count:]]
    return results[:count] + stacks
