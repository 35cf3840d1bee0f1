"""What the passes share: a walk that replaces nodes, and ways to look at what made a value."""

from collections.abc import Callable
from typing import TypeVar

from ..builder import Builder
from ..graph import Graph, Node, Primitive, Value
from ..primitives import Map

P = TypeVar("P", bound=Primitive)


class Rewriter(Builder):
    def __init__(self, graph: Graph, folds_dequantizing: bool) -> None:
        super().__init__(folds_dequantizing)
        self.readers = graph.readers()

    def is_read_once(self, value: Value) -> bool:
        """If so, its producer can be merged into its reader, and then goes as unused."""
        return self.readers[value] == 1

    def redo(self, node: Node, op: Primitive, *inputs: Value | None) -> Value:
        """Adds a changed form of an earlier node, under that one's name."""
        self.label = node.label
        return self.add(op, *inputs)


# Looks at a node and at those before it. Returns a value to stand for its result, or None.
Rule = Callable[[Rewriter, Node], Value | None]


# For some rules, the only kinds of node that they need to see.
KINDS: dict[Rule, frozenset[str]] = {}


def matches(*kinds: str) -> Callable[[Rule], Rule]:
    """Offers a rule only the maps of these functions, and the primitives of these names."""

    def register(rule: Rule) -> Rule:
        KINDS[rule] = frozenset(kinds)
        return rule

    return register


def rewrite(graph: Graph, *rules: Rule, folds_dequantizing: bool = False) -> None:
    """Offers each node with one result to the rules, until one takes it."""
    kinds = [node.op.kind for node in graph.nodes]
    offered = {
        kind: [rule for rule in rules if rule not in KINDS or kind in KINDS[rule]]
        for kind in set(kinds)
    }
    if not any(offered.values()):
        return
    g = Rewriter(graph, folds_dequantizing)
    replaced: dict[Value, Value] = {}
    for node, kind in zip(graph.nodes, kinds, strict=True):
        if replaced:
            node.inputs = [value and replaced.get(value, value) for value in node.inputs]
        made = None
        for rule in offered[kind] if len(node.outputs) == 1 and not node.op.graphs() else ():
            g.label = node.label
            try:
                made = made or rule(g, node)
            except ValueError as error:
                raise ValueError(f"node {g.label}: {error}") from error
        if made is None:
            g.nodes.append(node)
        else:
            replaced[node.result] = made
            g.readers[made] += g.readers[node.result]
    if replaced:
        graph.nodes, graph.outputs = g.nodes, [replaced.get(x, x) for x in graph.outputs]
        graph.remove_unused()


def function_of(value: Value | None) -> str | None:
    """That of the map that makes a value."""
    op = value and value.producer and value.producer.op
    return op.function if isinstance(op, Map) else None


def operands_of(value: Value | None, *functions: str) -> list[Value]:
    """Those of the map that makes a value, if it has one of these functions, and else none."""
    return (
        value.producer.given if value and value.producer and function_of(value) in functions else []
    )


def made_by(value: Value | None, kind: type[P]) -> tuple[Node, P] | None:
    node = value and value.producer
    return (node, node.op) if node and isinstance(node.op, kind) else None


def either_way(operands: list[Value]) -> list[tuple[Value, Value]]:
    """Two operands in both orders, or nothing if there are not two."""
    return [(operands[0], operands[1]), (operands[1], operands[0])] if len(operands) == 2 else []
