"""Writes graphs as the tables that `src_c/model/tables.c` reads. See docs/architecture.md."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from struct import pack
from typing import Any

import numpy as np

from ..interface import Array, DType
from .graph import Graph, Node, Primitive, Value
from .primitives import Layer


def text(words: str) -> bytes:
    # Protobuf gives bytes for a name that is not UTF-8.
    data = words.encode(errors="backslashreplace") if isinstance(words, str) else words
    return pack("<i", len(data)) + data


def listed(items: Sequence[bytes]) -> bytes:
    return pack("<i", len(items)) + b"".join(items)


def numbers(code: str, values: Sequence[Any]) -> bytes:
    return pack(f"<i{len(values)}{code}", len(values), *values)


def attribute(name: str, values: Sequence[Any]) -> bytes:
    if isinstance(values[0], str):
        return text(name) + b"c" + listed([text(value) for value in values])
    if isinstance(values[0], float):
        return text(name) + b"r" + numbers("f", values)
    return text(name) + b"i" + numbers("q", values)


def primitive(op: Primitive, graphs: Mapping[Graph, int]) -> bytes:
    attributes = []
    for name, given in op.attributes().items():
        values = given if isinstance(given, tuple) else (given,)
        if values and given is not None:
            plain = [graphs[value] if isinstance(value, Graph) else value for value in values]
            attributes.append(attribute(name, plain))
    return text(op.name) + listed(attributes)


@lru_cache(256)  # a graph has few different primitives, and each is inferred many times
def encode_primitive(op: Primitive) -> bytes:
    """Of one that runs no graphs."""
    return primitive(op, {})


def as_stored(constant: Array, is_weight: bool) -> Array:
    """Steps read a constant fastest if it is row-major, but a layer packs its weights anyway, and
    a broadcast one would only grow."""
    is_broadcast = any(
        n > 1 and not s for n, s in zip(constant.shape, constant.strides, strict=True)
    )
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
        op = primitive(node.op, self.graphs) if node.op.graphs() else encode_primitive(node.op)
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


@lru_cache  # NumPy works out a type's name anew each time
def type_name(dtype: DType) -> bytes:
    return text(dtype.name)
