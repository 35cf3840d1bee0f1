"""An ONNX graph as it was read: operators, and tensors by name."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

from ...interface import Array, DType, Port
from ..graph import Label, Value


@dataclass(eq=False)
class ValueList(Value):
    """A sequence, which exists only while the model is lowered. It has its items' type."""

    items: list[Value] = field(default_factory=list)  # none if their number is open
    stacked: tuple[Value, int] | None = None  # a tensor that has the items along this axis


@dataclass(eq=False, slots=True)
class OnnxNode:
    op: str
    inputs: list[str]  # "" for an optional one that is absent
    outputs: list[str]  # likewise, and for one that nothing reads
    attributes: dict[str, Any]
    name: str
    opset: int
    message: bytes | None = None  # the node as it was in the file, if only onnx defines it
    # Equal for nodes that differ only in names. None if an attribute is a tensor or a graph.
    form: Hashable = None
    # The inputs' types in the file, which lowering sets. A rule gets float32 in place of float16.
    types: list[DType | None] = field(default_factory=list)

    @property
    def label(self) -> Label:
        return Label(self.name, self.op)

    def get(self, attribute: str, default: Any = None) -> Any:
        return self.attributes.get(attribute, default)

    def wants(self, output: int) -> bool:
        return output < len(self.outputs) and bool(self.outputs[output])

    def graphs(self) -> list[OnnxGraph]:
        return [value for value in self.attributes.values() if isinstance(value, OnnxGraph)]

    def reads(self) -> list[str]:
        """Its inputs, and what its graphs take from outside."""
        names = list(filter(None, self.inputs))
        for value in self.attributes.values():
            if isinstance(value, OnnxGraph):
                names += value.outside
        return names


@dataclass(eq=False)
class OnnxGraph:
    nodes: list[OnnxNode]  # each comes after those that make its inputs
    inputs: list[Port]
    outputs: list[Port]
    constants: dict[str, Array]
    outside: list[str] = field(default_factory=list)  # what it reads of the graphs around it

    def prune(self) -> None:
        """Removes what no output needs, and finds what is `outside`."""
        # The names that are read, of those that no node so far has made. A dict keeps their order.
        wanted, kept = {each.name: True for each in self.outputs}, []
        for node in reversed(self.nodes):
            outputs = [name if wanted.pop(name, False) else "" for name in node.outputs]
            if any(outputs):
                node.outputs = outputs
                for name in node.reads():
                    wanted[name] = True
                kept.append(node)
        self.nodes = kept[::-1]
        self.constants = {name: value for name, value in self.constants.items() if name in wanted}
        own = {*self.constants, *(each.name for each in self.inputs)}
        self.outside = [name for name in wanted if name not in own]
