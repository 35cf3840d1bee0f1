"""If, Loop and Scan."""

from collections.abc import Sequence
from dataclasses import replace

from ...builder import END
from ...control import BranchError, RanksDifferError, choose, repeat, scan
from ...graph import INT64, Value
from ...inference import UnsupportedError
from ..fixing import Needs
from ..forks import MAY_FORK, ForkError, with_forks
from ..lowering import Lowering, NodeError
from ..nodes import OnnxGraph, OnnxNode
from ..registry import operator

MAX_FORK_DEPTH = 8  # of graphs within graphs. A fork nests one deeper, and may double the work.


def graph_of(node: OnnxNode, name: str) -> OnnxGraph:
    graph = node.get(name)
    if not isinstance(graph, OnnxGraph):
        raise ValueError(f"its {name} must be a graph")
    return graph


def inline(g: Lowering, graph: OnnxGraph, inputs: Sequence[Value]) -> list[Value]:
    """As `g.inline`, but an If in the graph may fork."""
    return with_forks(graph, lambda each: g.inline(each, inputs))


@operator("If")
def branch(g: Lowering, node: OnnxNode, condition: Value) -> list[Value]:
    if_true, if_false = graph_of(node, "then_branch"), graph_of(node, "else_branch")

    def lower(graph: OnnxGraph) -> list[Value]:
        other_types = g.output_types
        try:
            return inline(g, graph, [])
        except NodeError as error:
            g.output_types = other_types
            raise BranchError(str(error)) from error

    try:
        return choose(g, condition, lambda: lower(if_true), lambda: lower(if_false))
    except BranchError as error:
        raise NodeError(str(error)) from error
    except RanksDifferError:
        if node.get(MAY_FORK) and g.tensors.depth <= MAX_FORK_DEPTH:
            raise ForkError(node.outputs) from None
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
        goes_on, *others = inline(g, body, inputs)
        return [goes_on if condition else inputs[1], *others]

    try:
        return repeat(
            g, trips or g.constant(END, INT64), condition or g.constant(True), carried, trip
        )
    except RanksDifferError:
        raise g.postpone(Needs(), "a carried value whose rank changes") from None


def axes_and_directions(node: OnnxNode, kind: str, count: int) -> list[tuple[int, int]]:
    """Of a Scan's inputs or of its outputs."""
    axes, directions = (
        node.get(f"scan_{kind}_{name}") or [0] * count for name in ("axes", "directions")
    )
    if not len(axes) == len(directions) == count:
        raise ValueError(f"it must have an axis and a direction for each of {count} scan {kind}s")
    return list(zip(axes, directions, strict=True))


def scan_sequences(g: Lowering, node: OnnxNode, inputs: Sequence[Value]) -> list[Value]:
    body, carried = graph_of(node, "body"), len(inputs) - node.get("num_scan_inputs")
    ways = axes_and_directions(node, "input", len(inputs) - carried)
    sequences = [
        g.move_axis(g.flip(x, axis) if is_reversed else x, axis, 0)
        for x, (axis, is_reversed) in zip(inputs[carried:], ways, strict=True)
    ]
    steps = g.size(sequences[0], 0)
    for x in sequences[1:]:
        steps = g.require(steps, g.map("equal", g.size(x, 0), steps), "its inputs differ in length")

    def step(number: Value, *states: Value) -> list[Value]:
        return inline(g, body, [*states, *(g.gather(x, 0, number) for x in sequences)])

    results = scan(g, steps, inputs[:carried], step)
    ways = axes_and_directions(node, "output", len(results) - carried)
    return results[:carried] + [
        g.move_axis(g.flip(stack, 0) if is_reversed else stack, 0, axis)
        for stack, (axis, is_reversed) in zip(results[carried:], ways, strict=True)
    ]


def scan_batch(g: Lowering, node: OnnxNode, inputs: Sequence[Value]) -> list[Value]:
    """In opset 8, every tensor has a first axis more, along which the scans are separate."""
    each = replace(
        node, attributes=node.attributes | {"scan_input_directions": node.get("directions")}
    )

    def one_of_batch(number: Value) -> list[Value]:
        return scan_sequences(g, each, [g.gather(x, 0, number) for x in inputs])

    return scan(g, g.size(inputs[0], 0), [], one_of_batch)


@operator("Scan")
def scanning(g: Lowering, node: OnnxNode, *inputs: Value) -> list[Value]:
    is_batched = node.opset < 9
    if is_batched and inputs[0]:
        raise UnsupportedError("sequence_lens, which only opset 8 has")
    given = inputs[is_batched:]
    if not all(given) or not 0 < node.get("num_scan_inputs") <= len(given):
        raise ValueError(f"num_scan_inputs must be from 1 to {len(given)}, and no input absent")
    try:
        return scan_batch(g, node, given) if is_batched else scan_sequences(g, node, given)
    except RanksDifferError:
        raise g.postpone(Needs(), "a state whose rank changes") from None
