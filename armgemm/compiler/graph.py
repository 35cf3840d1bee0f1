"""The typed graph of primitives, which the passes rewrite. It owes nothing to ONNX."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from math import prod
from typing import Any, ClassVar, NamedTuple, TypeAlias

import numpy as np

from ..interface import Array, DType

Shape: TypeAlias = tuple[int | None, ...]  # None is a size that is open until the model runs

FLOAT, HALF, DOUBLE = np.dtype("float32"), np.dtype("float16"), np.dtype("float64")
INT8, UINT8, INT32, INT64 = (np.dtype(name) for name in ("int8", "uint8", "int32", "int64"))
BOOL = np.dtype("bool")
BYTES: tuple[DType, ...] = (INT8, UINT8)


@dataclass(frozen=True)
class Primitive:
    """What a node does. Its fields are the attributes that C knows under the same names."""

    name: ClassVar[str]

    @property
    def kind(self) -> str:
        """What the passes tell nodes apart by."""
        return self.name

    def attributes(self) -> dict[str, Any]:
        """By name. Those of a named tuple count as its own, and None leaves one at its default."""
        found: dict[str, Any] = {}
        for name, value in vars(self).items():
            found |= value._asdict() if hasattr(value, "_asdict") else {name: value}
        return found

    def moved_inputs(self, count: int) -> int:
        """If each result is an element of one of its first few inputs, how many those are."""
        return 0

    def graphs(self) -> tuple[Graph, ...]:
        """Those that it runs."""
        return ()


class Stage(IntEnum):
    """What a value depends on."""

    CONSTANTS = 0
    SHAPES = 1
    DATA = 2


class Partial(NamedTuple):
    """A short list of which some elements are known, such as a shape with an open size."""

    values: Array
    is_known: Array


@dataclass(eq=False, slots=True)
class Value:
    dtype: DType
    shape: Shape
    stage: Stage = Stage.DATA
    constant: Array | None = None
    partial: Partial | None = None
    producer: Node | None = field(default=None, repr=False)

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int | None:
        sizes = [size for size in self.shape if size is not None]
        return prod(sizes) if len(sizes) == self.rank else None

    def number(self) -> float | None:
        """Its value, if it is a constant of one element."""
        is_number = self.constant is not None and self.constant.size == 1
        return float(self.constant.item()) if is_number and self.constant is not None else None


class Label(NamedTuple):
    """What a node is called in the file that it came from, and its operator there."""

    name: str
    origin: str

    def __str__(self) -> str:
        return f"{self.origin} {self.name!r}"


@dataclass(eq=False, slots=True)
class Node:
    op: Primitive
    inputs: list[Value | None]  # None for an optional one that is absent
    outputs: list[Value]
    label: Label
    may_round: bool = False  # its result may be stored as float16

    def __post_init__(self) -> None:
        for value in self.outputs:
            value.producer = self

    @property
    def given(self) -> list[Value]:
        """The inputs that are not absent."""
        return [value for value in self.inputs if value]

    @property
    def result(self) -> Value:
        return self.outputs[0]


@dataclass(eq=False)
class Graph:
    """It reads only its own values, and constants."""

    inputs: list[Value]
    nodes: list[Node]  # each comes after those that make its inputs
    outputs: list[Value]

    def readers(self) -> Counter[Value]:
        """How often each value is read. Being an output counts."""
        return Counter([*self.outputs, *(value for node in self.nodes for value in node.given)])

    def nested(self) -> Iterator[Graph]:
        """The graphs that it runs, each after its own, and then itself."""
        for node in self.nodes:
            for graph in node.op.graphs():
                yield from graph.nested()
        yield self

    def remove_unused(self) -> None:
        used, kept = set(self.outputs), []
        for node in reversed(self.nodes):
            if not used.isdisjoint(node.outputs):
                used.update(node.given)
                kept.append(node)
        self.nodes = kept[::-1]
