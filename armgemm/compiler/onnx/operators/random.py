"""Random numbers. They are drawn in float32, with 24 random bits each."""

from math import tau

import numpy as np

from ....interface import DType
from ... import primitives as p
from ...builder import Size
from ...control import at_run_time
from ...graph import BOOL, FLOAT, INT32, INT64, Value
from ..lowering import Lowering
from ..nodes import OnnxNode
from ..registry import operator
from .constants import result_type


def uniform(g: Lowering, node: OnnxNode, sizes: list[Size]) -> Value:
    """From 0 up to 1."""
    seed = node.get("seed")
    op = p.Random(seed is not None, np.float32(seed or 0).view(np.uint32).item())
    like = g.broadcast(at_run_time(g, 0), sizes)
    return g.reshape(g.add(op, g.reshape(like, [g.count(like)])), sizes)


def shape_and_type(g: Lowering, node: OnnxNode, like: Value | None) -> tuple[Value, DType]:
    dtype = result_type(node, node.types[0] if like else FLOAT)
    return g.shape(like) if like else g.sizes(list(node.get("shape"))), dtype


@operator("RandomUniform", "RandomUniformLike", sets_types=True, is_random=True)
def random_uniform(g: Lowering, node: OnnxNode, like: Value | None = None) -> Value:
    shape, dtype = shape_and_type(g, node, like)
    low, high = node.get("low", 0.0), node.get("high", 1.0)
    return g.cast(g.map("multiply_add", uniform(g, node, [shape]), high - low, low), dtype)


@operator("RandomNormal", "RandomNormalLike", sets_types=True, is_random=True)
def random_normal(g: Lowering, node: OnnxNode, like: Value | None = None) -> Value:
    """By the Box-Muller transform."""
    shape, dtype = shape_and_type(g, node, like)
    pairs = uniform(g, node, [2, shape])
    first, second = (g.gather(pairs, 0, g.constant(place, INT64)) for place in range(2))
    radius = g.map("sqrt", g.map("multiply", g.map("log", g.map("subtract", 1, first)), -2))
    normal = g.map("multiply", radius, g.map("cos", g.map("multiply", second, tau)))
    scale, mean = node.get("scale", 1.0), node.get("mean", 0.0)
    return g.cast(g.map("multiply_add", normal, scale, mean), dtype)


@operator("Bernoulli", sets_types=True, is_random=True)
def bernoulli(g: Lowering, node: OnnxNode, chances: Value) -> Value:
    shape, dtype = shape_and_type(g, node, chances)
    return g.cast(g.map("less", g.cast(uniform(g, node, [shape]), chances.dtype), chances), dtype)


@operator("Dropout", is_random=True)
def dropout(
    g: Lowering, node: OnnxNode, x: Value, ratio: Value | None = None, training: Value | None = None
) -> list[Value]:
    """Some models keep it on after training, as Tacotron does."""
    if not training or training.number() == 0:
        return [x, g.full([g.shape(x)], 1, FLOAT if node.opset < 10 else BOOL)]
    given = g.cast(g.scalar(ratio), FLOAT) if ratio else g.constant(0.5, FLOAT)
    share = g.map("where", g.scalar(training), given, 0)
    is_share = g.map("minimum", g.map("less_equal", 0, share), g.map("less", share, 1))
    share = g.require(share, is_share, "its ratio must be at least 0, and less than 1")
    is_kept = g.map("less_equal", share, uniform(g, node, [g.shape(x)]))
    scaled = g.map("divide", x, g.cast(g.map("subtract", 1, share), x.dtype))
    return [g.map("where", is_kept, scaled, 0), is_kept]


@operator("Multinomial", sets_types=True, is_random=True)
def multinomial(g: Lowering, node: OnnxNode, logits: Value) -> Value:
    """A sample is the number of classes whose running total its draw reaches."""
    if logits.rank != 2:
        raise ValueError(f"its input has shape {logits.shape}, but must be a matrix")
    weights = g.map("exp", g.map("subtract", logits, g.reduce("max", logits, [1])))
    totals = g.unsqueeze(g.add(p.CumSum(), weights), [1])
    draws = uniform(g, node, [g.size(logits, 0), node.get("sample_size", 1), 1])
    targets = g.map("multiply", g.cast(draws, logits.dtype), g.slice(totals, 2, -1))
    reached = g.cast(g.map("less_equal", g.slice(totals, 2, 0, -1), targets), INT64)
    return g.cast(g.squeeze(g.reduce("sum", reached, [2]), [2]), result_type(node, INT32))
