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


def changes_nothing(mask: Value, x: Value) -> bool:
    """Whether it is all zeros, and leaves the shape of x. ONNX's Attention has such by default."""
    sizes = zip(mask.shape[::-1], x.shape[::-1], strict=False)
    fits = mask.rank <= x.rank and all(m in (1, n) for m, n in sizes)
    return fits and mask.constant is not None and not mask.constant.any()


def fuse(g: Rewriter, weights: Value, values: Value, zeroes_nan: bool = False) -> Value | None:
    """weights @ values, if the weights are the softmax of scores."""
    found = made_by(weights, Softmax)
    if not found or found[1].axes != (weights.rank - 1,):
        return None
    logits = found[0].given[0]
    terms = operands_of(logits, "add") if g.is_read_once(logits) else []
    for scores, mask in [(logits, None), *either_way(terms)]:
        product, scale = unscaled(g, scores)
        if factors := factors_of(g, product):
            (queries, query_scale), (keys, key_scale) = (unscaled(g, x) for x in factors)
            op = Attention(scale * query_scale * key_scale, zeroes_nan)
            if MIN_SCALE < abs(op.scale) < 1 / MIN_SCALE:
                needed = None if mask and changes_nothing(mask, scores) else mask
                return g.redo(found[0], op, queries, keys, values, needed)
    return None


def attend(g: Rewriter, weights: Value, values: Value) -> Value | None:
    """The same, if rows may be zeroed after the softmax, which is NaN where a mask hides every key.
    PyTorch looks for the NaN, and ONNX's Attention looks at the mask."""
    if not g.is_read_once(weights):
        return None
    if not (choice := operands_of(weights, "where")):
        return fuse(g, weights, values)
    is_zeroed, zero, softmax = choice
    if zero.number() != 0 or softmax.rank != weights.rank:
        return None
    if operands_of(is_zeroed, "not_equal") == [softmax, softmax]:
        is_alone = g.is_read_once(is_zeroed) and g.readers[softmax] == 3
        return fuse(g, softmax, values, zeroes_nan=True) if is_alone else None
    is_by_row = is_zeroed.shape[-1:] == (1,) and g.is_read_once(softmax)
    attended = fuse(g, softmax, values) if is_by_row else None
    if attended is None or changes_nothing(is_zeroed, attended):
        return attended
    return g.map("where", is_zeroed, zero, attended)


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
