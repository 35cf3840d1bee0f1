"""Turns an ONNX graph into primitives, node by node."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from ..._core import ELEMENTS
from ...interface import Array, DType, Port
from ..builder import Builder
from ..graph import FLOAT, HALF, INT64, Graph, Label, Value
from ..inference import MAX_PARTIAL_ELEMENTS, UnsupportedError
from ..primitives import ShapeOf
from .fixing import Fixed, Needs
from .forks import with_forks
from .nodes import OnnxGraph, OnnxNode, ValueList
from .reading import read_body
from .refusals import NO_RULE, Problem, refusal
from .registry import OPERATORS, SEQUENCE_OPERATORS, Operator


class Tensor(NamedTuple):
    """One of the file's. Those of float16 and bfloat16 are computed in float32."""

    value: Value
    dtype: DType  # in the file


class Scope(dict[str, Tensor | None]):
    """A graph's tensors by name, and through `outer` those of the graphs around it."""

    def __init__(self, outer: "Scope | None" = None) -> None:
        self.outer = outer
        self.depth: int = 1 if outer is None else outer.depth + 1
        # What its nodes gave, by all that this depends on. Exporters repeat many of them.
        self.results: dict[Hashable, list[Tensor | None]] = {}

    def __missing__(self, name: str) -> Tensor | None:
        if self.outer is None:
            raise KeyError(name)
        return self.outer[name]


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
        self.tensors = Scope()
        self.input_names: dict[Value, str] = {}
        self.problems: dict[Problem, None] = {}
        self.first_refused: OnnxNode | None = None  # of the model's own graph
        self.expanded: Label | None = None  # the node whose body is being lowered
        # The file's types of the current node's inputs, and of the outputs of its latest graph.
        self.input_types: list[DType | None] = []
        self.output_types: list[DType] = []
        self.unrolled_trips = 0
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

    def apply(self, op: str, node: OnnxNode, *inputs: Value | None, **attributes: Any) -> Any:
        """The rule of another operator, with the node's attributes and these."""
        types = [x.dtype if x else None for x in inputs]
        other = replace(node, op=op, attributes=node.attributes | attributes, types=types)
        OPERATORS[op].check_attributes(other)
        return OPERATORS[op].rule(self, other, *inputs)

    def inline(
        self, graph: OnnxGraph, inputs: Sequence[Value], gives_sequences: bool = False
    ) -> list[Value]:
        """Lowers a graph that is an attribute, and returns its outputs."""
        if len(inputs) != len(graph.inputs):
            raise ValueError(f"its graph takes {len(graph.inputs)} inputs, and not {len(inputs)}")
        types = self.input_types
        try:
            tensors = self.lower_nested(graph, typed_from_end(inputs, types))
        finally:
            self.input_types = types
        self.output_types = [tensor.dtype for tensor in tensors]
        outputs = [tensor.value for tensor in tensors]
        if not gives_sequences and any(isinstance(y, ValueList) for y in outputs):
            raise UnsupportedError("a sequence as the result of its graph")
        return outputs

    def expand(self, node: OnnxNode, inputs: Sequence[Tensor | None]) -> list[Tensor | None]:
        """Lowers the body by which onnx defines an operator. Unwanted outputs are None."""
        body = read_body(node, [x and (x.dtype, x.value.shape) for x in inputs])
        outer, self.expanded = self.expanded, self.label
        try:
            results = iter(self.lower_nested(body, [x for x in inputs if x]))
        finally:
            self.expanded = outer
        return [next(results, None) if name else None for name in node.outputs]

    def lower_nested(self, graph: OnnxGraph, inputs: Sequence[Tensor]) -> list[Tensor]:
        names = [port.name for port in graph.inputs]
        label, outer = self.label, self.tensors
        self.tensors = Scope(outer)
        self.tensors.update(zip(names, inputs, strict=True))
        try:
            outputs = self.lower_graph(graph)
        finally:
            self.label, self.tensors = label, outer
        if None in outputs:
            raise PostponedError
        return [tensor for tensor in outputs if tensor]

    # ---- Nodes

    def tensor(self, value: Value) -> Tensor:
        if not is_short(value.dtype):
            return Tensor(value, value.dtype)
        if value.constant is not None:
            self.has_float16 |= value.dtype == HALF and value.rank > 1
            return Tensor(self.constant(value.constant.astype(FLOAT)), value.dtype)
        return Tensor(self.cast(value, FLOAT), value.dtype)

    def apply_rule(
        self, operator: Operator, node: OnnxNode, inputs: list[Tensor | None]
    ) -> list[Tensor | None]:
        values = [tensor and tensor.value for tensor in inputs]
        operator.check_inputs(values)
        node.types = [tensor and tensor.dtype for tensor in inputs]
        self.input_types, self.output_types = node.types, []
        made = operator.rule(self, node, *values)
        results = made if isinstance(made, list) else [made]
        if self.output_types and node.graphs():
            return list(typed_from_end(results, self.output_types))
        reals = (tensor.dtype for tensor in inputs if tensor and tensor.value.dtype == FLOAT)
        real = FLOAT if operator.sets_types else next(reals, FLOAT)
        return [
            y if isinstance(y, Tensor) else Tensor(y, real) if y.dtype == FLOAT else self.tensor(y)
            for y in results
        ]

    def results_of(self, node: OnnxNode) -> list[Tensor | None]:
        inputs = [self.tensors[name] if name else None for name in node.inputs]
        key = node.form, *inputs, *map(bool, node.outputs)
        if earlier := self.tensors.results.get(key):
            return earlier
        has_sequences = ValueList in [type(tensor.value) for tensor in inputs if tensor]
        operator = None if has_sequences else OPERATORS.get(node.op)
        operator = operator or SEQUENCE_OPERATORS.get(node.op)
        if operator:
            operator.check_attributes(node)
        elif has_sequences and (node.op in OPERATORS or node.message):
            raise TypeError("an input is a sequence, but must be a tensor")
        elif not node.message:
            raise UnsupportedError(NO_RULE)
        if inputs.count(None) > node.inputs.count(""):
            raise PostponedError
        results = self.apply_rule(operator, node, inputs) if operator else self.expand(node, inputs)
        for index, name in enumerate(node.outputs):
            if name and (index >= len(results) or not results[index]):
                made = sum(map(bool, results))
                raise ValueError(f"it has {len(node.outputs)} outputs, but makes {made}")
        if node.form and not (operator and operator.is_random):
            self.tensors.results[key] = results
        return results

    def lower_node(self, node: OnnxNode) -> None:
        self.label = label = self.expanded or node.label
        results: list[Tensor | None] = []
        try:
            results = self.results_of(node)
        except PostponedError:
            pass
        except UnsupportedError as error:
            within = f"it is made with {node.op}: " if self.expanded else ""
            self.problems[Problem(label, f"{within}{error}")] = None
        except NodeError:
            raise
        except (ValueError, TypeError, LookupError, ArithmeticError) as error:
            raise NodeError(f"node {label}: {error}") from error
        if self.problems and not self.first_refused and self.tensors.outer is None:
            self.first_refused = node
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
            self.problems[Problem(self.label, WRONG_TYPE)] = None
        if port.dtype not in ELEMENTS or shape is None:
            return None
        value = Value(port.dtype, shape)
        self.input_names[value] = port.name
        given = self.fixed.values.get(port.name)
        self.tensors[port.name] = self.tensor(value if given is None else self.constant(given))
        return value

    def add_output(self, port: Port, tensor: Tensor | None) -> Value | None:
        self.label = Label(port.name, "output")
        if tensor and (tensor.dtype not in ELEMENTS or isinstance(tensor.value, ValueList)):
            self.problems[Problem(self.label, WRONG_TYPE)] = None
            return None
        return tensor and self.cast(tensor.value, tensor.dtype)

    def cut(self, model: OnnxGraph) -> list[str]:
        """The tensors that the first refused node reads, of those that other nodes compute."""
        computed = {name for node in model.nodes for name in node.outputs}
        names = computed.intersection(self.first_refused.reads() if self.first_refused else ())
        return sorted(name for name in names if (x := self.tensors[name]) and x.value.producer)


WRONG_TYPE = f"it must be a tensor of one of the types {', '.join(map(str, ELEMENTS))}"


def is_short(dtype: DType) -> bool:
    return dtype == HALF or (dtype.kind == "V" and dtype.name == "bfloat16")


def typed_from_end(values: Sequence[Value], types: Sequence[DType | None]) -> list[Tensor]:
    """A node's last inputs and outputs are its graph's last ones, and have the same types."""
    aligned = [*[None] * len(values), *types][len(types) :]
    return [
        Tensor(x, dtype if x.dtype == FLOAT and dtype is not None and is_short(dtype) else x.dtype)
        for x, dtype in zip(values, aligned, strict=True)
    ]


def is_parameter(value: Value) -> bool:
    """Whether an input may be one, as opposed to data that would be new on each call."""
    return (
        value.dtype.kind != "f" or (value.size or MAX_PARTIAL_ELEMENTS + 1) <= MAX_PARTIAL_ELEMENTS
    )


def lower_model(model: OnnxGraph, fixed: Fixed) -> Lowered:
    g = Lowering(fixed)
    try:
        inputs = [g.add_input(port) for port in model.inputs]
        outputs = list(map(g.add_output, model.outputs, with_forks(model, g.lower_graph)))
    except NodeError as error:
        raise ValueError(str(error)) from error.__cause__
    if g.problems:
        raise refusal(g.problems, g.cut(model))
    graph = Graph([x for x in inputs if x], g.nodes, [y for y in outputs if y])
    is_whole = None not in inputs and None not in outputs
    return Lowered(graph if is_whole else None, outputs, g.needs, g.has_float16)
