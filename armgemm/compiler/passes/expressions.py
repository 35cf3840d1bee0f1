"""Joins maps into expressions, whose intermediate values never leave the cache."""

from collections import defaultdict
from dataclasses import dataclass, replace

from ..._core import MAX_MAPPED, MAX_TERMS
from ..graph import Graph, Node, Value
from ..primitives import Expression, Map, ShapeOf
from .conversions import scaling_of
from .fusion import may_broadcast
from .rewriting import operands_of


@dataclass(eq=False)
class Group:
    """Maps of which only the first has a reader outside. They are in reverse order."""

    nodes: list[Node]
    inputs: set[Value]

    def take(self, node: Node) -> bool:
        """Adds a map that only this group reads, unless that would compute it more often."""
        result, last = node.result, self.nodes[0].result
        inputs = self.inputs - {result} | set(node.given)
        is_cheap = scaling_of(result, "dequantize") is not None
        if result.stage != last.stage or (may_broadcast(result, last) and not is_cheap):
            return False
        if len(self.nodes) == MAX_TERMS or len(inputs) > MAX_MAPPED:
            return False
        self.nodes.append(node)
        self.inputs = inputs
        return True

    def joined(self) -> Node:
        terms = self.nodes[::-1]
        inputs = list(dict.fromkeys(x for node in terms for x in node.given if x in self.inputs))
        places = {x: i for i, x in enumerate([*inputs, *(node.result for node in terms)])}
        maps = [node.op for node in terms if isinstance(node.op, Map)]
        op = Expression(
            functions=tuple(each.function for each in maps),
            operands=tuple(places[x] for node in terms for x in node.given),
            types=tuple(each.dtype.name for each in maps if each.dtype is not None),
        )
        named = next(
            (node for node in terms if not scaling_of(node.result, "dequantize")), terms[0]
        )
        return Node(op, list(inputs), terms[-1].outputs, named.label, terms[-1].may_round)


def repeat_dequantizing(graph: Graph) -> None:
    """Gives each map its own copy of a conversion that it reads: bytes are cheaper to read again
    than floats are to store. A shape is taken of the bytes too."""
    nodes = []
    for node in graph.nodes:
        if isinstance(node.op, ShapeOf) and scaling_of(node.inputs[0], "dequantize"):
            node.inputs = [operands_of(node.inputs[0], "dequantize")[0]]
        for place, x in enumerate(node.inputs if isinstance(node.op, Map) else ()):
            if x and x.producer and scaling_of(x, "dequantize"):
                copy = Value(x.dtype, x.shape, x.stage)
                nodes.append(replace(x.producer, inputs=list(x.producer.inputs), outputs=[copy]))
                node.inputs[place] = copy
        nodes.append(node)
    graph.nodes = nodes
    graph.remove_unused()


def fuse_maps(graph: Graph) -> None:
    if any(node.op.kind == "dequantize" for node in graph.nodes):
        repeat_dequantizing(graph)
    # For each value, the groups that read it. None stands for any other reader.
    readers: defaultdict[Value, set[Group | None]] = defaultdict(set)
    for value in graph.outputs:
        readers[value].add(None)
    parts: list[Node | Group] = []
    for node in reversed(graph.nodes):
        group = None
        if isinstance(node.op, Map):
            group, *others = readers[node.result]
            if others or not group or not group.take(node):
                group = Group([node], set(node.given))
                parts.append(group)
        else:
            parts.append(node)
        for value in node.given:
            readers[value].add(group)
    graph.nodes = [
        part if isinstance(part, Node) else part.joined() if part.nodes[1:] else part.nodes[0]
        for part in reversed(parts)
    ]
