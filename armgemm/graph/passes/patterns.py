"""Recognises functions that exporters spell out in small nodes.

A match replaces only the pattern's last node. The rest go as unused, unless others read them.
"""

from collections.abc import Iterator
from math import isclose, isfinite, sqrt
from typing import Any

from ..ir import Graph, Node
from ..operators.elementwise import FLOAT_MAX

PLAIN_ACTIVATIONS = {"Relu": "relu", "Sigmoid": "sigmoid", "HardSwish": "hardswish"}


def near(a: float | None, b: float) -> bool:
    return a is not None and isclose(a, b, rel_tol=1e-5)


def clip_bounds(node: Node, graph: Graph) -> tuple[float, float] | None:
    """None unless they are constant, and in order."""
    low, high = (
        graph.scalar(name) if name else node.get(attribute, default)
        for name, attribute, default in zip(
            [*node.inputs, "", ""][1:3], ("min", "max"), (-FLOAT_MAX, FLOAT_MAX), strict=True
        )
    )
    return (low, high) if low is not None and high is not None and low <= high else None


class Algebra:
    """Reads values as expressions, whatever the order and grouping of their terms."""

    def __init__(self, graph: Graph) -> None:
        self.graph, self.producers = graph, graph.producers()

    def made_by(self, name: str, *ops: str) -> Node | None:
        node = self.producers.get(name)
        return node if node and node.op in ops else None

    def products(self, name: str, depth: int = 3) -> Iterator[tuple[float, list[str]]]:
        """Each way to write a value as a number times other values."""
        if (number := self.graph.scalar(name)) is not None:
            yield number, []
            return
        yield 1.0, [name]
        if depth and (node := self.made_by(name, "Mul", "Div")):
            for a, left in self.products(node.inputs[0], depth - 1):
                for b, right in self.products(node.inputs[1], depth - 1):
                    if node.op == "Mul":
                        yield a * b, left + right
                    elif b and not right:
                        yield a / b, left

    def is_multiple(self, name: str, factor: float, *of: str) -> bool:
        return any(near(a, factor) and rest == list(of) for a, rest in self.products(name))

    def plus_number(self, name: str) -> tuple[str, float | None]:
        """A value as another plus a number, or ("", None)."""
        if node := self.made_by(name, "Add"):
            for term in node.inputs:
                if (number := self.graph.scalar(term)) is not None:
                    return node.other_input(term), number
        return "", None

    def gated(self, x: str, gate: str, factor: float) -> str | None:
        """The activation that factor * x * gate is."""
        if node := self.made_by(gate, "Sigmoid"):
            return "silu" if node.inputs == [x] and near(factor, 1) else None
        if node := self.made_by(gate, "HardSigmoid"):
            usual = near(node.get("alpha", 0.2), 1 / 6) and near(node.get("beta", 0.5), 0.5)
            return "hardswish" if usual and node.inputs == [x] and near(factor, 1) else None
        if node := self.made_by(gate, "Clip"):
            usual = clip_bounds(node, self.graph) == (0, 6) and near(factor, 1 / 6)
            return "hardswish" if usual and self.plus_number(node.inputs[0]) == (x, 3) else None
        term, number = self.plus_number(gate)
        if (node := self.made_by(term, "Erf")) and number == 1 and near(factor, 0.5):
            return "gelu" if self.is_multiple(node.inputs[0], sqrt(0.5), x) else None
        return None

    def constant_rank(self, name: str, x: str) -> int:
        """The highest rank among the constants that broadcast with `x` on its way to `name`."""
        if name == x:
            return 0
        if name in self.graph.constants:
            return self.graph.constants[name].ndim
        node = self.producers[name]
        operands = node.inputs[:1] if node.op == "Clip" else node.inputs
        return max(self.constant_rank(operand, x) for operand in operands)

    def become_activation(self, node: Node, x: str, activation: Any) -> None:
        node.least_rank = self.constant_rank(node.outputs[0], x)
        become(node, "Activation", x, activation=activation)

    def mean(self, name: str) -> tuple[str, list[int]]:
        """What a value is the mean of, and over which axes, or ("", [])."""
        node = self.made_by(name, "ReduceMean")
        if not node or not node.get("keepdims", 1):
            return "", []
        given = self.graph.constants.get(node.inputs[-1]) if len(node.inputs) > 1 else None
        return node.inputs[0], node.get("axes", []) if given is None else given.ravel().tolist()

    def is_square(self, name: str, of: str) -> bool:
        if node := self.made_by(name, "Pow"):
            return node.inputs[0] == of and self.graph.scalar(node.inputs[1]) == 2
        return self.is_multiple(name, 1, of, of)

    def quotient(self, node: Node) -> tuple[str, str]:
        if node.op == "Div":
            return node.inputs[0], node.inputs[1]
        for name in node.inputs if node.op == "Mul" else ():
            if inverse := self.made_by(name, "Reciprocal"):
                return node.other_input(name), inverse.inputs[0]
        return "", ""


def become(node: Node, op: str, x: str, **attributes: Any) -> None:
    node.op, node.inputs, node.attributes = op, [x], attributes


def recognise_gated_activations(graph: Graph) -> None:
    """SiLU, hard-swish and GELU are each x times a gate of x."""
    algebra = Algebra(graph)
    for node in graph.nodes:
        matches = [
            (x, activation)
            for factor, terms in algebra.products(node.outputs[0])
            if len(terms) == 2
            for x, gate in (terms, terms[::-1])
            if (activation := algebra.gated(x, gate, factor))
        ]
        if matches:
            algebra.become_activation(node, *matches[0])


def recognise_normalizations(graph: Graph) -> None:
    """(x - mean) / sqrt(mean((x - mean)^2) + epsilon), which LayerNorm then scales and shifts."""
    algebra = Algebra(graph)
    for node in graph.nodes:
        centred, deviation = algebra.quotient(node)
        difference, root = algebra.made_by(centred, "Sub"), algebra.made_by(deviation, "Sqrt")
        if not (difference and root):
            continue
        x, axes = algebra.mean(difference.inputs[1])
        variance, epsilon = algebra.plus_number(root.inputs[0])
        square, variance_axes = algebra.mean(variance)
        if (
            axes
            and (x, axes) == (difference.inputs[0], variance_axes)
            and algebra.is_square(square, centred)
        ):
            become(node, "Normalization", x, axes=axes, epsilon=epsilon)


def activation_of(node: Node, graph: Graph) -> Any:
    if node.op == "Clip" and (bounds := clip_bounds(node, graph)):
        return ("clip", *bounds)
    if node.op in ("LeakyRelu", "PRelu"):
        slope = graph.scalar(node.inputs[1]) if node.op == "PRelu" else node.get("alpha", 0.01)
        return ("leaky_relu", slope) if slope is not None and isfinite(slope) else None
    if node.op == "Gelu" and node.get("approximate", "none") == "none":
        return "gelu"
    if node.op == "Swish" and node.get("alpha", 1) == 1:
        return "silu"
    return PLAIN_ACTIVATIONS.get(node.op)


def name_activations(graph: Graph) -> None:
    """Gives one form to every node that a kernel's epilogue can apply."""
    algebra = Algebra(graph)
    for node in graph.nodes:
        if activation := activation_of(node, graph):
            algebra.become_activation(node, node.inputs[0], activation)
