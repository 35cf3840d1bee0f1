"""Operators that go element by element."""

from math import pi, sqrt

import numpy as np

from ..builder import Builder
from ..ir import ELEMENTS, FLOAT, HALF, Node
from ..views import Value, View
from .registry import operator

DIRECT = {
    "Activation": "activate",
    "Abs": "abs",
    "Sqrt": "sqrt",
    "Exp": "exp",
    "Erf": "erf",
    "Tanh": "tanh",
    "Add": "add",
    "Sub": "subtract",
    "Mul": "multiply",
    "Div": "divide",
    "MultiplyAdd": "multiply_add",
    "PRelu": "prelu",
}
CHAINED = {"Sum": "add", "Min": "minimum", "Max": "maximum"}
FLOAT_MAX = float(np.finfo(FLOAT).max)  # an absent bound of Clip, which makes infinity finite


# Relu, Sigmoid and HardSwish are listed only to count as supported: a pass makes them Activations.
@operator(*DIRECT, "Relu", "Sigmoid", "HardSwish")
def direct(b: Builder, node: Node, *inputs: Value) -> View:
    return b.compute(DIRECT[node.op], *inputs, activation=node.get("activation"))


@operator("Scaled")
def scaled(b: Builder, node: Node, *inputs: Value) -> View:
    """One of the above, where the result or an input is bytes if it has a scaling."""
    options = node.get("options")
    result, *sources = options["scalings"]
    views = [b.view(x) if how else b.reals(x) for x, how in zip(inputs, sources, strict=True)]
    return b.map(node.get("operation"), views, result.dtype if result else FLOAT, options)


@operator(*CHAINED)
def chained(b: Builder, node: Node, result: Value, *others: Value) -> Value:
    for other in others:
        result = b.compute(CHAINED[node.op], result, other)
    return result


@operator("Neg")
def negate(b: Builder, node: Node, x: Value) -> View:
    return b.compute("multiply", x, -1)


@operator("Reciprocal")
def reciprocal(b: Builder, node: Node, x: Value) -> View:
    return b.compute("divide", 1, x)


@operator("Pow")
def power(b: Builder, node: Node, x: Value, exponent: Value) -> View:
    if not isinstance(exponent, View) and exponent.size == 1 and exponent.ndim <= x.ndim:
        if exponent.item() == 2:
            return b.compute("multiply", x, x)
        if exponent.item() == 3:
            return b.compute("multiply", b.compute("multiply", x, x), x)
    return b.compute("power", x, exponent)


@operator("LeakyRelu")
def leaky_relu(b: Builder, node: Node, x: Value) -> View:
    return b.compute("prelu", x, node.get("alpha"))


@operator("Clip")
def clip(
    b: Builder, node: Node, x: Value, low: Value | None = None, high: Value | None = None
) -> View:
    low, high = (None if bound is None else b.reshape(bound, ()) for bound in (low, high))
    raised = b.compute("maximum", x, node.get("min", -FLOAT_MAX) if low is None else low)
    return b.compute("minimum", raised, node.get("max", FLOAT_MAX) if high is None else high)


@operator("HardSigmoid")
def hard_sigmoid(b: Builder, node: Node, x: Value) -> View:
    alpha, beta = node.get("alpha", 0.2), node.get("beta", 0.5)
    return b.compute("multiply_add", x, alpha, beta, activation=("clip", 0, 1))


@operator("Swish")
def swish(b: Builder, node: Node, x: Value) -> View:
    gate = b.compute("multiply", x, node.get("alpha"), activation="sigmoid")
    return b.compute("multiply", x, gate)


@operator("Gelu", choices={"approximate": ("none", "tanh")})
def tanh_gelu(b: Builder, node: Node, x: Value) -> View:
    """(1 + tanh(u)) / 2 is sigmoid(2u)."""
    slope = 2 * sqrt(2 / pi)
    factor = b.compute("multiply_add", b.compute("multiply", x, x), 0.044715 * slope, slope)
    return b.compute("multiply", x, b.compute("multiply", x, factor, activation="sigmoid"))


@operator("Cast", input_types=ELEMENTS)
def cast(b: Builder, node: Node, x: View) -> View:
    return b.cast(b.floats(x) if x.dtype == HALF else x, node.get("to"))
