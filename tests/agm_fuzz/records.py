"""An .agm file as plain data that can be changed at will. It shares no code with the package."""

import struct
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

MAGIC = b"\x89AGM\r\n\x1a\n"
HEADER_BYTES = ALIGNMENT = 64
OPEN = ABSENT = -1
MAX_RANK = 8


@dataclass(eq=False)
class Constant:
    """The file holds `stored`, which has size 1 along each axis that the constant repeats on."""

    type: str
    shape: list[int]
    stored: np.ndarray

    def repeats(self):
        pairs = zip(self.shape, self.stored.shape, strict=True)
        return sum((size != stored) << axis for axis, (size, stored) in enumerate(pairs))


@dataclass(eq=False)
class Value:
    type: str
    shape: list[int]
    constant: Constant | None = None
    example: np.ndarray | None = None  # for an input: what to run it with; no part of the file


@dataclass(eq=False)
class Node:
    """Each attribute is a list of int, of float or of str. An absent input is None."""

    primitive: str
    attributes: dict[str, list]
    inputs: list[Value | None]
    results: list[Value]
    may_round: int = 0


@dataclass(eq=False)
class Graph:
    inputs: list[Value]
    nodes: list[Node]
    outputs: list[Value]


@dataclass(eq=False)
class Model:
    graphs: list[Graph]  # the last is the model's own
    precision: str = "float32"
    frames: dict[Value, dict[str, list]] = field(default_factory=dict)  # by input

    def nodes(self):
        return [node for graph in self.graphs for node in graph.nodes]

    def values(self):
        found = []
        for graph in self.graphs:
            found += graph.inputs + graph.outputs
            for node in graph.nodes:
                found += node.inputs + node.results
        return [value for value in dict.fromkeys(found) if value]


def constant(array, shape=None):
    """A value that holds the array, repeated to `shape` if that is given."""
    array = np.asarray(array)
    held = Constant(array.dtype.name, list(array.shape if shape is None else shape), array)
    return Value(held.type, held.shape, held)


# ---- Reading, of files that are valid


class Field(NamedTuple):
    """An int32 of the directory, and the range outside which a reader must refuse it."""

    offset: int
    low: int
    high: int


class Reader:
    def __init__(self, data):
        self.data, self.at = data, HEADER_BYTES
        self.end = HEADER_BYTES + struct.unpack_from("<Q", data, 16)[0]  # of the part being read
        self.fields = defaultdict(list)  # by kind

    def numbers(self, code, count):
        values = struct.unpack_from(f"<{count}{code}", self.data, self.at)
        self.at += count * struct.calcsize(f"<{code}")
        return list(values)

    def integer(self, kind, low, high):
        self.fields[kind].append(Field(self.at, low, high))
        return self.numbers("i", 1)[0]

    def count(self, kind, item_bytes=1):
        return self.integer(f"count of {kind}", 0, (self.end - self.at - 4) // item_bytes)

    def listed(self, read_item):
        return [read_item() for _ in range(self.count(read_item.__name__))]

    def shape(self):
        return self.numbers("q", self.integer("count of axes", 0, MAX_RANK))

    def text(self):
        return bytes(self.numbers("B", self.count("characters"))).decode()

    def attribute(self):
        name, kind = self.text(), chr(self.numbers("B", 1)[0])
        if kind == "c":
            return name, self.listed(self.text)
        return name, self.numbers({"i": "q", "r": "f"}[kind], self.count("numbers", 4))

    def attributes(self):
        return dict(self.listed(self.attribute))


def aligned(size):
    return size + -size % ALIGNMENT


def read_constants(reader, offset):
    constants = []
    for _ in range(reader.count("constants")):
        name, shape = reader.text(), reader.shape()
        repeats = reader.integer("repeats", 0, 2 ** len(shape) - 1)
        reader.numbers("Q", 2)
        sizes = [1 if repeats >> axis & 1 else size for axis, size in enumerate(shape)]
        stored = np.frombuffer(reader.data, name, int(np.prod(sizes)), offset)
        constants.append(Constant(name, shape, stored.reshape(sizes)))
        offset += aligned(stored.nbytes)
    return constants


def read_graphs(reader, constants):
    def read_value():
        name, shape = reader.text(), reader.shape()
        index = reader.integer("constant", ABSENT, len(constants) - 1)
        return Value(name, shape, None if index == ABSENT else constants[index])

    def read_wires(kind, low=0):
        count = reader.count("wires", 4)
        indices = [reader.integer(kind, low, len(values) - 1) for _ in range(count)]
        return [None if index == ABSENT else values[index] for index in indices]

    def read_node():
        _name, _origin, primitive = reader.text(), reader.text(), reader.text()
        attributes, may_round = reader.attributes(), reader.integer("may_round", 0, 1)
        return Node(
            primitive, attributes, read_wires("operand", ABSENT), read_wires("result"), may_round
        )

    def read_graph():
        return Graph(read_wires("input"), reader.listed(read_node), read_wires("output"))

    values = reader.listed(read_value)
    return reader.listed(read_graph)


def read(data):
    """It drops the names and the metadata."""
    return read_model(Reader(data))


def read_model(reader):
    directory_end = reader.end
    precision = reader.text()
    constants = read_constants(reader, aligned(directory_end))
    reader.end = reader.count("tables") + reader.at
    model = Model(read_graphs(reader, constants), precision)
    reader.end = directory_end
    for _ in "inputs", "outputs":
        reader.listed(lambda: (reader.text(), reader.listed(reader.text)))
    for value in model.graphs[-1].inputs:
        for options in reader.listed(reader.attributes):
            model.frames[value] = options
    return model


# ---- Writing, of whatever it is given


def integer(value):
    return struct.pack("<i", value)


def counted(code, values):
    return struct.pack(f"<i{len(values)}{code}", len(values), *values)


def listed(items):
    return integer(len(items)) + b"".join(items)


def text(words):
    return integer(len(words.encode())) + words.encode()


def attribute(name, values):
    if values and isinstance(values[0], str):
        return text(name) + b"c" + listed([*map(text, values)])
    if values and isinstance(values[0], float):
        return text(name) + b"r" + counted("f", values)
    return text(name) + b"i" + counted("q", values)


def attributes(given):
    return listed([attribute(*each) for each in given.items()])


def checksum(data):
    words = np.frombuffer(data + bytes(-len(data) % 4), "<u4")
    sums = np.cumsum(words, dtype=np.uint64) + np.uint64(1)
    return struct.pack("<2Q", sums[-1] if words.size else 1, sums.sum())


def tables(model, values, constants):
    """Each node is named by its place in `model.nodes()`."""
    indices = {None: ABSENT} | {
        each: i for listing in (values, constants) for i, each in enumerate(listing)
    }
    names = {node: f"#{i}#" for i, node in enumerate(model.nodes())}

    def wires(ends):
        return counted("i", [indices[each] for each in ends])

    def node_record(node):
        label = text(names[node]) + text("")
        operation = text(node.primitive) + attributes(node.attributes) + integer(node.may_round)
        return label + operation + wires(node.inputs) + wires(node.results)

    def graph_record(graph):
        return wires(graph.inputs) + listed([*map(node_record, graph.nodes)]) + wires(graph.outputs)

    def value_record(value):
        kind = value.constant or value
        return text(kind.type) + counted("q", kind.shape) + integer(indices[value.constant])

    return listed([*map(value_record, values)]) + listed([*map(graph_record, model.graphs)])


def interface(model):
    graph = model.graphs[-1]
    records = []
    for prefix, values in ("x", graph.inputs), ("y", graph.outputs):
        sizes = [listed([text("n")] * len((each.constant or each).shape)) for each in values]
        records.append(listed([text(f"{prefix}{i}") + each for i, each in enumerate(sizes)]))
    for value in graph.inputs:
        records.append(listed([attributes(model.frames[value])] if value in model.frames else []))
    return b"".join(records) + listed([text("key") + text("value")])


def write(model, damage=lambda directory: directory):
    """The checksums are right, even after `damage` has changed the bytes of the directory."""
    values = model.values()
    constants = [*dict.fromkeys(value.constant for value in values if value.constant)]
    blocks = [each.stored.tobytes() for each in constants]
    outlines = [
        text(each.type) + counted("q", each.shape) + integer(each.repeats()) + checksum(block)
        for each, block in zip(constants, blocks, strict=True)
    ]
    body = tables(model, values, constants)
    directory = damage(
        text(model.precision) + listed(outlines) + integer(len(body)) + body + interface(model)
    )
    header = MAGIC + struct.pack("<2Q", 1, len(directory)) + checksum(directory)
    return b"".join(each.ljust(aligned(len(each)), b"\0") for each in [header, directory, *blocks])
