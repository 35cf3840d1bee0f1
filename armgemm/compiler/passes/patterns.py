"""Recognises functions that exporters spell out in small nodes.

A match replaces only the pattern's last node. The rest go as unused, unless others read them.
"""

from collections.abc import Iterator
from math import isclose, sqrt

from ..graph import FLOAT, Node, Value
from ..primitives import Normalize, Reduce
from .rewriting import Rewriter, either_way, function_of, made_by, matches, operands_of


def near(a: float | None, b: float) -> bool:
    return a is not None and isclose(a, b, rel_tol=1e-5)


def products(value: Value, depth: int = 3) -> Iterator[tuple[float, list[Value]]]:
    """Each way to write a value as a number times other values, however they are grouped."""
    if (number := value.number()) is not None:
        yield number, []
        return
    yield 1.0, [value]
    if depth and (operands := operands_of(value, "multiply", "divide")):
        for a, left in products(operands[0], depth - 1):
            for b, right in products(operands[1], depth - 1):
                if function_of(value) == "multiply":
                    yield a * b, left + right
                elif b and not right:
                    yield a / b, left


def is_multiple(value: Value, factor: float, *of: Value) -> bool:
    return any(near(a, factor) and rest == list(of) for a, rest in products(value))


def plus_number(value: Value) -> tuple[Value, float]:
    """A value as another plus a number, which may be 0."""
    for term, other in either_way(operands_of(value, "add")):
        if (number := other.number()) is not None:
            return term, number
    return value, 0


def gated(x: Value, gate: Value, factor: float) -> str | None:
    """The activation that factor * x * gate is."""
    if operands := operands_of(gate, "sigmoid"):
        return "silu" if operands == [x] and near(factor, 1) else None
    if operands := operands_of(gate, "clip"):
        term, shift = plus_number(operands[0])
        height = operands[2].number() or 0
        is_ramp = operands[1].number() == 0 and near(shift, height / 2) and height > 0
        is_usual = is_ramp and near(factor * height, 1) and is_multiple(term, height / 6, x)
        return "hardswish" if is_usual else None
    term, shift = plus_number(gate)
    if (operands := operands_of(term, "erf")) and shift == 1 and near(factor, 0.5):
        return "gelu" if is_multiple(operands[0], sqrt(0.5), x) else None
    return None


@matches("multiply", "divide")
def gated_activation(g: Rewriter, node: Node) -> Value | None:
    """SiLU, hard-swish and GELU are each x times a gate of x."""
    result = node.result
    if result.dtype != FLOAT:
        return None
    for factor, terms in products(result):
        for x, gate in either_way(terms):
            if x.rank == result.rank and (function := gated(x, gate, factor)):
                return g.map(function, x)
    return None


def mean_of(value: Value) -> tuple[Value, tuple[int, ...]] | None:
    """What a value is the mean of, and over which axes."""
    found = made_by(value, Reduce)
    return (found[0].given[0], found[1].axes) if found and found[1].function == "mean" else None


def quotient(value: Value) -> list[Value]:
    """The dividend and the divisor, or nothing."""
    for term, other in either_way(operands_of(value, "multiply")):
        if (inverse := operands_of(other, "divide")) and inverse[0].number() == 1:
            return [term, inverse[1]]
    return operands_of(value, "divide")


@matches("multiply", "divide")
def normalization(g: Rewriter, node: Node) -> Value | None:
    """(x - mean) / sqrt(mean((x - mean)^2) + epsilon), which LayerNorm then scales and shifts."""
    if node.result.dtype != FLOAT or not (parts := quotient(node.result)):
        return None
    centred, deviation = parts
    difference, root = operands_of(centred, "subtract"), operands_of(deviation, "sqrt")
    if not difference or not root:
        return None
    variance, epsilon = plus_number(root[0])
    x, mean, spread = difference[0], mean_of(difference[1]), mean_of(variance)
    if not mean or not spread or mean != (x, spread[1]) or x.rank != node.result.rank:
        return None
    return (
        g.add(Normalize(mean[1], float(epsilon)), x)
        if is_multiple(spread[0], 1, centred, centred)
        else None
    )
