"""Recognises attention in its products and its softmax."""

from math import isfinite

from ..graph import Node, Value
from ..primitives import Attention, MatMul, Softmax, Transpose
from .rewriting import Rewriter, either_way, function_of, made_by, matches, operands_of

MIN_SCALE = 1e-9  # further from 1, moving it to the keys could take those out of float32's range


def unscaled(g: Rewriter, value: Value) -> tuple[Value, float]:
    """A value as another times a number. Exporters scale the scores, the queries or the keys."""
    operands = operands_of(value, "multiply", "divide") if g.is_read_once(value) else []
    divides = function_of(value) == "divide"
    for x, other in either_way(operands)[: 1 if divides else 2]:
        number = other.number()
        if number and isfinite(number) and x.rank == value.rank:
            inner, scale = unscaled(g, x)
            return inner, scale / number if divides else scale * number
    return value, 1.0


def factors_of(g: Rewriter, value: Value) -> list[Value]:
    """Those of a plain product of two batches of matrices, if only one node reads it."""
    found = made_by(value, MatMul) if g.is_read_once(value) else None
    factors = found[0].given if found and found[1].alpha == 1 else []
    return factors if len(factors) == 2 and min(x.rank for x in factors) >= 2 else []


def attend(g: Rewriter, weights: Value, values: Value) -> Value | None:
    """weights @ values, if the weights are the softmax of scores."""
    found = made_by(weights, Softmax) if g.is_read_once(weights) else None
    if not found or found[1].axes != (weights.rank - 1,):
        return None
    logits = found[0].given[0]
    terms = operands_of(logits, "add") if g.is_read_once(logits) else []
    for scores, mask in [(logits, None), *either_way(terms)]:
        product, scale = unscaled(g, scores)
        if factors := factors_of(g, product):
            (queries, query_scale), (keys, key_scale) = (unscaled(g, x) for x in factors)
            op = Attention(scale * query_scale * key_scale)
            if MIN_SCALE < abs(op.scale) < 1 / MIN_SCALE:
                return g.redo(found[0], op, queries, keys, values, mask)
    return None


@matches("matmul")
def attention(g: Rewriter, node: Node) -> Value | None:
    if node.op != MatMul() or len(node.given) != 2 or min(x.rank for x in node.given) < 2:
        return None
    left, right = node.given
    # Some models multiply the other way round, with everything transposed.
    found = made_by(right, Transpose) if g.is_read_once(right) else None
    if found and found[1].axes == (*range(right.rank - 2), right.rank - 1, right.rank - 2):
        attended = attend(g, found[0].given[0], g.swap_last(left))
        return attended and g.swap_last(attended)
    return attend(g, left, right)
