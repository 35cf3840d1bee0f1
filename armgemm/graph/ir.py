"""The graph that the passes rewrite. It owes nothing to the onnx package."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
DType: TypeAlias = np.dtype[Any]
Shape: TypeAlias = tuple[int, ...]
FLOAT, HALF, INT32 = np.dtype("float32"), np.dtype("float16"), np.dtype("int32")
INT8, UINT8 = np.dtype("int8"), np.dtype("uint8")
BYTES: tuple[DType, ...] = (INT8, UINT8)
ELEMENTS: tuple[DType, ...] = (FLOAT, np.dtype("f8"), *BYTES, INT32, np.dtype("i8"), np.dtype(bool))
CONVERSIONS = ("QuantizeLinear", "DequantizeLinear")


class Input(NamedTuple):
    """A model's input. A size that is a string may be anything; so may a shape that is None."""

    name: str
    dtype: DType
    shape: tuple[int | str, ...] | None


class Scaling(NamedTuple):
    """What the bytes of a whole tensor stand for."""

    scale: float
    zero_point: int
    dtype: DType


@dataclass(eq=False)
class Node:
    op: str
    inputs: list[str]  # "" for an optional one that is absent
    outputs: list[str]
    attributes: dict[str, Any]
    name: str
    opset: int
    least_rank: int = 0  # of its result: that of the constants which a rewrite took away
    half: bool = False  # its result may be float16

    def __str__(self) -> str:
        return f"{self.op} {self.name!r}"

    def get(self, attribute: str, default: Any = None) -> Any:
        return self.attributes.get(attribute, default)

    def derive(self, op: str, inputs: list[str], output: str, /, **attributes: Any) -> "Node":
        """A node that does part of this one's work, under its name."""
        return Node(op, inputs, [output], attributes, self.name, self.opset)

    def other_input(self, name: str) -> str:
        return self.inputs[self.inputs[0] == name]


class Blame(NamedTuple):
    """Names a node in whatever error its attributes or its inputs' shapes lead to."""

    node: Node

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if error and isinstance(error, ValueError | TypeError | LookupError | ArithmeticError):
            raise ValueError(f"node {self.node}: {error}") from error


@dataclass
class Graph:
    nodes: list[Node]  # each comes after those that make its inputs
    inputs: list[Input]
    outputs: list[str]
    constants: dict[str, Array]
    steering: set[str] = field(default_factory=set)  # inputs whose values decide shapes

    def producers(self) -> dict[str, Node]:
        return {name: node for node in self.nodes for name in node.outputs if name}

    def readers(self) -> Counter[str]:
        """How often each value is read. Being an output counts."""
        return Counter([*self.outputs, *(name for node in self.nodes for name in node.inputs)])

    def declared_shape(self, name: str) -> tuple[int | str, ...] | None:
        """That of a constant or an input."""
        if name in self.constants:
            return self.constants[name].shape
        return next((each.shape for each in self.inputs if each.name == name), None)

    def scalar(self, name: str) -> float | None:
        """The value of a constant that is one number."""
        value = self.constants.get(name)
        return float(value.item()) if value is not None and value.shape in ((), (1,)) else None
