"""Finds, before any shape is known, every node that no plan could run."""

import numpy as np

from .folding import FOLDS
from .ir import CONVERSIONS, ELEMENTS, FLOAT, INT32, UINT8, DType, Graph, Node
from .operators import OPERATORS, can_fold

SHAPE_QUERIES = ("Shape", "Size")
COMPARISONS = ("Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual")
TYPE_ATTRIBUTES = dict.fromkeys(CONVERSIONS, "output_dtype") | {
    "Cast": "to",
    "IntegerLayer": "dtype",
}


class UnsupportedModelError(ValueError):
    """A model has nodes that armgemm cannot run. The message lists them all."""


def steering_inputs(graph: Graph) -> set[str]:
    """The inputs that a plan must know by value, as when one is a Reshape's shape."""
    needed: set[str] = set()
    for node in reversed(graph.nodes):
        if node.op in OPERATORS:
            needed.update(node.inputs[i] for i in OPERATORS[node.op].parameters_of(node))
        if can_fold(node) and node.op not in SHAPE_QUERIES and needed.intersection(node.outputs):
            needed.update(filter(None, node.inputs))
    return needed.intersection(each.name for each in graph.inputs)


def result_type(node: Node, types: dict[str, DType | None]) -> DType | None:
    """None if it cannot be told, so that one unsupported node does not condemn those after it."""
    if node.op in (*SHAPE_QUERIES, "ArgMax"):
        return np.dtype("int64")
    if node.op in ("ConvInteger", "MatMulInteger"):
        return INT32
    if node.op in TYPE_ATTRIBUTES and TYPE_ATTRIBUTES[node.op] in node.attributes:
        declared: DType = node.get(TYPE_ATTRIBUTES[node.op])
        return declared
    if node.op == "QuantizeLinear":
        return types.get(node.inputs[2]) if any(node.inputs[2:]) else UINT8
    if node.op in ("DequantizeLinear", "Where"):
        return types.get(node.inputs[1])
    if node.op in COMPARISONS:
        return np.dtype(bool)
    if node.op == "ConstantOfShape":
        return np.asarray(node.get("value", FLOAT.type(0))).dtype
    is_supported = node.op in OPERATORS or node.op in FOLDS
    return types.get(node.inputs[0]) if is_supported and node.inputs else None


def value_types(graph: Graph) -> dict[str, DType | None]:
    types: dict[str, DType | None] = {each.name: each.dtype for each in graph.inputs}
    types.update((name, value.dtype) for name, value in graph.constants.items())
    for node in graph.nodes:
        types.update(dict.fromkeys(filter(None, node.outputs), result_type(node, types)))
    return types


def objection(node: Node, graph: Graph, known: set[str], types: dict[str, DType | None]) -> str:
    operator = OPERATORS.get(node.op)
    if operator is None:
        return "only on constants and shapes" if node.op in FOLDS else "no such operator"
    parameters = operator.parameters_of(node)
    for index, parameter in parameters.items():
        if node.inputs[index] not in known:
            return f"its {parameter} must not depend on computed values"
    for attribute, choices in operator.choices.items():
        if node.get(attribute, choices[0]) not in choices:
            return f"{attribute}={node.get(attribute)!r}"
    for index, name in enumerate(node.inputs):
        dtype = types.get(name)
        if dtype is None or index in parameters or (index and name in known):
            continue
        if dtype not in operator.input_types:
            return f"an input of type {dtype}"
    if (dtype := types.get(node.outputs[0])) is not None and dtype not in operator.result_types:
        return f"a result of type {dtype}"
    return operator.objection(node, graph) if operator.objection else ""


def known_values(graph: Graph) -> set[str]:
    """The values that are worked out when a plan is made, and not when it runs."""
    known = {"", *graph.constants, *graph.steering}
    for node in graph.nodes:
        if node.op in SHAPE_QUERIES or (can_fold(node) and known.issuperset(node.inputs)):
            known.update(node.outputs)
    return known


def check_support(graph: Graph) -> None:
    known, types = known_values(graph), value_types(graph)
    problems = [
        f"input {name!r}: its type must be one of {', '.join(map(str, ELEMENTS))}"
        for name, dtype, _ in graph.inputs
        if dtype not in ELEMENTS
    ]
    for node in graph.nodes:
        if not known.issuperset(node.outputs) and (reason := objection(node, graph, known, types)):
            problems.append(f"{node}: {reason}")
    if problems:
        raise UnsupportedModelError("\n  ".join(["armgemm does not support:", *problems]))
