"""Turns an ONNX graph into primitives, node by node."""

from collections import ChainMap
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from ..._core import ELEMENTS
from ...interface import Array, DType, Port, UnsupportedModelError
from ..builder import Builder
from ..graph import FLOAT, HALF, INT64, Graph, Label, Value
from ..inference import MAX_PARTIAL_ELEMENTS, UnsupportedError
from ..primitives import ShapeOf
from .fixing import Fixed, Needs
from .nodes import OnnxGraph, OnnxNode
from .registry import OPERATORS


class Tensor(NamedTuple):
    """One of the file's. Those of float16 and bfloat16 are computed in float32."""

    value: Value
    dtype: DType  # in the file


class Lowered(NamedTuple):
    graph: Graph | None  # None if more must be fixed
    outputs: list[Value | None]
    needs: Needs
    has_float16: bool


class PostponedError(Exception):
    """The node cannot be lowered, for a reason that has been recorded already."""


class NodeError(ValueError):
    """Its message names the node."""


class Lowering(Builder):
    """A node that cannot be lowered leaves its results as None, and so do those that read them. The
    rest goes on, so that one error can list all that is missing."""

    def __init__(self, fixed: Fixed) -> None:
        super().__init__()
        self.fixed = fixed
        self.tensors: ChainMap[str, Tensor | None] = ChainMap()
        self.input_names: dict[Value, str] = {}
        self.problems: dict[tuple[Label, str], None] = {}
        self.needs = Needs()
        self.has_float16 = False

    # ---- For the operators' rules

    def known(self, value: Value, what: str) -> Array:
        """The values of a parameter that must be constant. If they follow from the model's inputs,
        it is compiled when it is called."""
        if value.constant is not None:
            return value.constant
        needs, seen, waiting = Needs(), {value}, [value]
        while waiting:
            each = waiting.pop()
            if each.producer and isinstance(each.producer.op, ShapeOf):
                needs |= Needs(sizes=True)
            elif each.producer and not each.producer.op.graphs():
                waiting += [x for x in each.producer.given if x not in seen and x.constant is None]
                seen.update(each.producer.given)
            elif each in self.input_names and is_parameter(each):
                needs |= Needs(frozenset([self.input_names[each]]))
            else:
                needs = Needs()
                break
        raise self.postpone(needs, f"its {what} must not depend on computed values")

    def known_size(self, x: Value, axis: int, what: str) -> int:
        size = x.shape[axis]
        if size is None:
            raise self.postpone(Needs(sizes=True), f"{what} must not depend on computed values")
        return size

    def postpone(self, needs: Needs, reason: str) -> Exception:
        """What to raise for a node that `needs` more, or that is unsupported if that is there."""
        has_sizes = all(None not in x.shape for x in self.input_names)
        if not needs.values and (has_sizes or not needs.sizes):
            return UnsupportedError(reason)
        self.needs |= needs
        return PostponedError()

    def integers(self, node: OnnxNode, name: str, given: Value | None) -> Value | None:
        """A list of int64, from an input, or from the attribute that older opsets have for it."""
        if given is None:
            listed = node.get(name)
            return None if listed is None else self.sizes(list(listed))
        if given.dtype.kind not in "iu":
            raise TypeError(f"its {name} is {given.dtype}, but must be integers")
        values = self.cast(given, INT64)
        return values if values.rank == 1 else self.reshape(values, [-1])

    def known_integers(self, node: OnnxNode, name: str, given: Value | None) -> list[int]:
        """The same as numbers. It is empty if there is neither."""
        values = self.integers(node, name, given)
        return [] if values is None or values.size == 0 else self.known(values, name).tolist()

    def inline(self, graph: OnnxGraph, inputs: Sequence[Value]) -> list[Value]:
        """Lowers a graph that is an attribute, and returns its outputs."""
        if len(inputs) != len(graph.inputs):
            raise ValueError(f"its graph takes {len(graph.inputs)} inputs, and not {len(inputs)}")
        label, self.tensors = self.label, self.tensors.new_child()
        try:
            for port, value in zip(graph.inputs, inputs, strict=True):
                stands_for = port.dtype if value.dtype == FLOAT and is_short(port.dtype) else None
                self.tensors[port.name] = Tensor(value, stands_for or value.dtype)
            outputs = self.lower_graph(graph)
        finally:
            self.label, self.tensors = label, self.tensors.parents
        if None in outputs:
            raise PostponedError
        return [tensor.value for tensor in outputs if tensor]

    # ---- Nodes

    def tensor(self, value: Value) -> Tensor:
        if not is_short(value.dtype):
            return Tensor(value, value.dtype)
        if value.constant is not None:
            self.has_float16 |= value.dtype == HALF and value.rank > 1
            return Tensor(self.constant(value.constant.astype(FLOAT)), value.dtype)
        return Tensor(self.cast(value, FLOAT), value.dtype)

    def apply_rule(self, node: OnnxNode) -> list[Tensor]:
        operator = OPERATORS.get(node.op)
        if operator is None:
            raise UnsupportedError("no such operator")
        for attribute, choices in operator.choices.items():
            if node.get(attribute, choices[0]) not in choices:
                raise UnsupportedError(f"{attribute}={node.get(attribute)!r}")
        inputs = [self.tensors[name] if name else None for name in node.inputs]
        if any(name and not tensor for name, tensor in zip(node.inputs, inputs, strict=True)):
            raise PostponedError
        typed = replace(node, types=[tensor and tensor.dtype for tensor in inputs])
        made = operator.rule(self, typed, *[tensor and tensor.value for tensor in inputs])
        results = [self.tensor(value) for value in (made if isinstance(made, list) else [made])]
        if any(node.outputs[len(results) :]):
            raise ValueError(f"it has {len(node.outputs)} outputs, but makes {len(results)}")
        reals = (tensor.dtype for tensor in inputs if tensor and tensor.value.dtype == FLOAT)
        real = FLOAT if operator.sets_types else next(reals, FLOAT)
        return [Tensor(x, real if dtype == FLOAT else dtype) for x, dtype in results]

    def lower_node(self, node: OnnxNode) -> None:
        self.label = node.label
        results: list[Tensor] = []
        try:
            results = self.apply_rule(node)
        except PostponedError:
            pass
        except UnsupportedError as error:
            self.problems[node.label, str(error)] = None
        except NodeError:
            raise
        except (ValueError, TypeError, LookupError, ArithmeticError) as error:
            raise NodeError(f"node {node.label}: {error}") from error
        for index, name in enumerate(node.outputs):
            if name:
                self.tensors[name] = results[index] if results else None

    def lower_graph(self, graph: OnnxGraph) -> list[Tensor | None]:
        for name, array in graph.constants.items():
            self.tensors[name] = self.tensor(self.constant(array))
        for node in graph.nodes:
            self.lower_node(node)
        return [self.tensors[port.name] for port in graph.outputs]

    # ---- The model's inputs and outputs

    def add_input(self, port: Port) -> Value | None:
        self.label, self.tensors[port.name] = Label(port.name, "input"), None
        declared = tuple(None if isinstance(size, str) else size for size in port.shape or ())
        shape = self.fixed.shapes.get(port.name, None if port.shape is None else declared)
        if port.dtype not in ELEMENTS:
            self.problems[self.label, f"its type must be one of {TYPE_NAMES}"] = None
        if port.dtype not in ELEMENTS or shape is None:
            return None
        value = Value(port.dtype, shape)
        self.input_names[value] = port.name
        given = self.fixed.values.get(port.name)
        self.tensors[port.name] = self.tensor(value if given is None else self.constant(given))
        return value

    def add_output(self, port: Port, tensor: Tensor | None) -> Value | None:
        self.label = Label(port.name, "output")
        if tensor and tensor.dtype not in ELEMENTS:
            self.problems[self.label, f"its type must be one of {TYPE_NAMES}"] = None
            return None
        return tensor and self.cast(tensor.value, tensor.dtype)


TYPE_NAMES = ", ".join(map(str, ELEMENTS))


def is_short(dtype: DType) -> bool:
    return dtype == HALF or (dtype.kind == "V" and dtype.name == "bfloat16")


def is_parameter(value: Value) -> bool:
    """Whether an input may be one, as opposed to data that would be new on each call."""
    return (
        value.dtype.kind != "f" or (value.size or MAX_PARTIAL_ELEMENTS + 1) <= MAX_PARTIAL_ELEMENTS
    )


def lower_model(model: OnnxGraph, fixed: Fixed) -> Lowered:
    g = Lowering(fixed)
    try:
        inputs = [g.add_input(port) for port in model.inputs]
        outputs = list(map(g.add_output, model.outputs, g.lower_graph(model)))
    except NodeError as error:
        raise ValueError(str(error)) from error.__cause__
    if g.problems:
        lines = [f"{label}: {reason}" for label, reason in g.problems]
        raise UnsupportedModelError("\n  ".join(["armgemm does not support:", *lines]))
    graph = Graph([x for x in inputs if x], g.nodes, [y for y in outputs if y])
    is_whole = None not in inputs and None not in outputs
    return Lowered(graph if is_whole else None, outputs, g.needs, g.has_float16)
