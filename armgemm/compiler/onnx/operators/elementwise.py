"""Operators that go element by element."""

from functools import reduce
from math import inf, pi, sqrt

import numpy as np

from ...._core import ELEMENTS
from ...graph import BOOL, DOUBLE, Value
from ...inference import UnsupportedError
from ..lowering import Lowering
from ..nodes import OnnxNode
from ..registry import operator

SAME_NAMES = (
    *("Abs", "Sign", "Floor", "Ceil", "Round", "Sqrt", "Exp", "Expm1", "Log", "Erf"),
    *("Sin", "Cos", "Tan", "Asin", "Acos", "Atan", "Sinh", "Cosh", "Tanh"),
    *("Asinh", "Acosh", "Atanh", "Relu", "Sigmoid", "HardSwish", "Softplus"),
    *("Add", "PRelu", "Equal", "Less", "Where"),
)
FUNCTIONS = {name: name.lower() for name in SAME_NAMES} | {
    "Neg": "negate",
    "Sub": "subtract",
    "Mul": "multiply",
    "Div": "divide",
    "LessOrEqual": "less_equal",
    "And": "minimum",
    "Or": "maximum",
    "Xor": "not_equal",
    "BitwiseAnd": "bitwise_and",
    "BitwiseOr": "bitwise_or",
    "BitwiseXor": "bitwise_xor",
}
MIRRORED = {"Greater": "less", "GreaterOrEqual": "less_equal"}
CHAINED = {"Sum": "add", "Min": "minimum", "Max": "maximum"}


@operator(*FUNCTIONS)
def direct(g: Lowering, node: OnnxNode, *inputs: Value) -> Value:
    return g.map(FUNCTIONS[node.op], *inputs)


@operator(*MIRRORED)
def mirrored(g: Lowering, node: OnnxNode, a: Value, b: Value) -> Value:
    return g.map(MIRRORED[node.op], b, a)


@operator(*CHAINED)
def chained(g: Lowering, node: OnnxNode, *inputs: Value) -> Value:
    return reduce(lambda a, b: g.map(CHAINED[node.op], a, b), inputs)


@operator("Mean")
def mean(g: Lowering, node: OnnxNode, *inputs: Value) -> Value:
    return g.map("divide", reduce(lambda a, b: g.map("add", a, b), inputs), len(inputs))


@operator("Reciprocal")
def reciprocal(g: Lowering, node: OnnxNode, x: Value) -> Value:
    return g.map("divide", 1, x)


@operator("Log1p")
def log_of_one_plus(g: Lowering, node: OnnxNode, x: Value) -> Value:
    """The ratio of x to what is left of it in 1 + x undoes the rounding of that sum."""
    total = g.map("add", x, 1)
    y = g.map("multiply", g.map("log", total), g.map("divide", x, g.map("subtract", total, 1)))
    is_itself = g.map("maximum", g.map("equal", total, 1), g.map("equal", x, inf))
    return g.map("where", is_itself, x, y)


@operator("Mod")
def modulo(g: Lowering, node: OnnxNode, a: Value, b: Value) -> Value:
    return g.map("remainder" if node.get("fmod") else "modulo", a, b)


@operator("Pow")
def power(g: Lowering, node: OnnxNode, x: Value, exponent: Value) -> Value:
    if exponent.number() in (2, 3) and exponent.rank <= x.rank:
        square = g.map("multiply", x, x)
        return square if exponent.number() == 2 else g.map("multiply", square, x)
    if x.dtype.kind in "iu" and exponent.dtype.kind == "f":
        return g.cast(g.map("power", g.cast(x, DOUBLE), g.cast(exponent, DOUBLE)), x.dtype)
    return g.map("power", x, g.cast(exponent, x.dtype))


# ---- Logic and bits


@operator("Not")
def logical_not(g: Lowering, node: OnnxNode, x: Value) -> Value:
    return g.map("equal", x, 0)


@operator("BitwiseNot")
def bitwise_not(g: Lowering, node: OnnxNode, x: Value) -> Value:
    return g.map("bitwise_xor", x, g.constant(~np.zeros((), x.dtype)))


@operator("BitShift", choices={"direction": ("LEFT", "RIGHT")})
def shift(g: Lowering, node: OnnxNode, x: Value, bits: Value) -> Value:
    return g.map(f"shift_{node.get('direction').lower()}", x, bits)


@operator("BitCast", sets_types=True)
def reinterpret(g: Lowering, node: OnnxNode, x: Value) -> Value:
    given, to = node.types[0], node.get("to")
    assert given is not None
    if given.itemsize != to.itemsize or given.hasobject or to.hasobject:
        raise ValueError(f"{given} and {to} must be numbers with as many bits")
    if given not in ELEMENTS or to not in ELEMENTS:
        raise UnsupportedError(f"a result of type {to} from {given}")
    if given == to or (given.kind in "biu" and to.kind in "iu"):
        return g.cast(x, to)  # which wraps
    if x.constant is None or to == BOOL:
        raise UnsupportedError(f"a result of type {to} from {given}")
    return g.constant(x.constant.astype(given).view(to))


@operator("IsNaN")
def is_nan(g: Lowering, node: OnnxNode, x: Value) -> Value:
    return g.map("not_equal", x, x)


@operator("IsInf")
def is_inf(g: Lowering, node: OnnxNode, x: Value) -> Value:
    # Nothing equals NaN, which so stands for an infinity that is not looked for.
    high = inf if node.get("detect_positive", 1) else np.nan
    low = -inf if node.get("detect_negative", 1) else np.nan
    return g.map("maximum", g.map("equal", x, high), g.map("equal", x, low))


# ---- Activations


@operator("LeakyRelu")
def leaky_relu(g: Lowering, node: OnnxNode, x: Value) -> Value:
    return g.map("prelu", x, node.get("alpha", 0.01))


@operator("Clip")
def clip(
    g: Lowering, node: OnnxNode, x: Value, low: Value | None = None, high: Value | None = None
) -> Value:
    """An absent bound is the type's own, which makes infinity finite."""
    limits = np.iinfo(x.dtype) if x.dtype.kind in "iu" else np.finfo(x.dtype)
    lowest = g.scalar(low) if low else node.get("min", limits.min)
    highest = g.scalar(high) if high else node.get("max", limits.max)
    return g.map("clip", x, lowest, highest)


@operator("HardSigmoid")
def hard_sigmoid(g: Lowering, node: OnnxNode, x: Value) -> Value:
    line = g.map("add", g.map("multiply", x, node.get("alpha", 0.2)), node.get("beta", 0.5))
    return g.map("clip", line, 0, 1)


@operator("Swish")
def swish(g: Lowering, node: OnnxNode, x: Value) -> Value:
    if node.get("alpha", 1) == 1:
        return g.map("silu", x)
    return g.map("multiply", x, g.map("sigmoid", g.map("multiply", x, node.get("alpha"))))


@operator("Gelu", choices={"approximate": ("none", "tanh")})
def gelu(g: Lowering, node: OnnxNode, x: Value) -> Value:
    if node.get("approximate", "none") == "none":
        return g.map("gelu", x)
    slope = 2 * sqrt(2 / pi)  # (1 + tanh(u)) / 2 is sigmoid(2u)
    factor = g.map("multiply_add", g.map("multiply", x, x), 0.044715 * slope, slope)
    return g.map("multiply", x, g.map("sigmoid", g.map("multiply", x, factor)))


@operator("Mish")
def mish(g: Lowering, node: OnnxNode, x: Value) -> Value:
    return g.map("multiply", x, g.map("tanh", g.map("softplus", x)))


@operator("Softsign")
def softsign(g: Lowering, node: OnnxNode, x: Value) -> Value:
    return g.map("divide", x, g.map("add", g.map("abs", x), 1))


def exponential_below_zero(g: Lowering, x: Value, exponent: Value, alpha: float) -> Value:
    return g.map(
        "where", g.map("less", x, 0), g.map("multiply", g.map("expm1", exponent), alpha), x
    )


@operator("Elu")
def elu(g: Lowering, node: OnnxNode, x: Value) -> Value:
    return exponential_below_zero(g, x, x, node.get("alpha", 1.0))


@operator("Celu")
def celu(g: Lowering, node: OnnxNode, x: Value) -> Value:
    alpha = node.get("alpha", 1.0)
    return exponential_below_zero(g, x, g.map("divide", x, alpha), alpha)


@operator("Selu")
def selu(g: Lowering, node: OnnxNode, x: Value) -> Value:
    unscaled = exponential_below_zero(g, x, x, node.get("alpha", 1.6732632))
    return g.map("multiply", unscaled, node.get("gamma", 1.050701))


@operator("ThresholdedRelu")
def thresholded_relu(g: Lowering, node: OnnxNode, x: Value) -> Value:
    return g.map("where", g.map("less", node.get("alpha", 1.0), x), x, 0)
