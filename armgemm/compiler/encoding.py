"""Writes graphs as the tables that `src_c/model/tables.c` reads. See docs/format.md."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from struct import pack

import numpy as np

from ..interface import Array
from ..records import attributes, listed, numbers, repeated_axes, text, type_name
from .graph import Graph, Node, Primitive, Value
from .primitives import Layer


def encode_control(op: Primitive, graphs: Mapping[Graph, int]) -> bytes:
    """Its first attribute is the graphs that it runs, which are written as their indices."""
    given = op.attributes()
    given[next(iter(given))] = tuple(graphs[each] for each in op.graphs())
    return text(op.name) + attributes(given)


@lru_cache(256)  # a graph has few different primitives, and each is inferred many times
def encode_primitive(op: Primitive) -> bytes:
    """Of one that runs no graphs."""
    return text(op.name) + attributes(op.attributes())


def as_stored(constant: Array, is_weight: bool) -> Array:
    """Steps read a constant fastest if it is row-major, but a layer packs its weights anyway, and
    a broadcast one would only grow."""
    is_broadcast = any(repeated_axes(constant.shape, constant.strides))
    return constant if is_weight or is_broadcast else np.asarray(constant, order="C")


class Encoder:
    def __init__(self, model: Graph) -> None:
        self.graphs = {graph: index for index, graph in enumerate(model.nested())}
        self.values: dict[Value, int] = {}
        self.weights: set[Value | None] = set()

    def indices(self, values: Sequence[Value | None]) -> bytes:
        known = self.values
        return numbers("i", [known.setdefault(each, len(known)) if each else -1 for each in values])

    def node(self, node: Node) -> bytes:
        is_control = node.op.graphs()
        op = encode_control(node.op, self.graphs) if is_control else encode_primitive(node.op)
        if isinstance(node.op, Layer):
            self.weights.add(node.inputs[1])
        label = text(node.label.name) + text(node.label.origin)
        wiring = self.indices(node.inputs) + self.indices(node.outputs)
        return label + op + pack("<i", node.may_round) + wiring

    def graph(self, graph: Graph) -> bytes:
        nodes = listed([self.node(node) for node in graph.nodes])
        return self.indices(graph.inputs) + nodes + self.indices(graph.outputs)


def encode_model(model: Graph) -> tuple[bytes, list[Array]]:
    """The tables and the constants. The graph gives those up, so that the list alone holds them."""
    encoder = Encoder(model)
    graphs = listed([encoder.graph(graph) for graph in encoder.graphs])
    values = []
    constants: list[Array] = []
    for value in encoder.values:
        index = -1 if value.constant is None else len(constants)
        if value.constant is not None:
            constants.append(as_stored(value.constant, value in encoder.weights))
            value.constant = None
        shape = numbers("q", [-1 if size is None else size for size in value.shape])
        values.append(type_name(value.dtype) + shape + pack("<i", index))
    return listed(values) + graphs, constants
