"""Takes zero points out of integer sums that are cast to float32, and corrects the floats.

The corrections join the arithmetic that follows. They are exact while each term is below 2^24.
"""

from dataclasses import replace

import numpy as np

from ..graph import FLOAT, INT8, INT32, Node, Value
from ..primitives import Conv, Dense
from .layers import layer_of
from .rewriting import Rewriter, matches, operands_of

# One more filter and one more step for each result must cost less than the sums themselves.
MIN_TERMS, MIN_FILTERS = 64, 32
MAX_TERMS = 2**16  # of 255 * 128 each, which int32 holds


def cast_sums(g: Rewriter, node: Node) -> Value | None:
    """The int32 value that a node casts to float32, if nothing else reads it."""
    operands = operands_of(node.result, "cast") if node.result.dtype == FLOAT else []
    is_alone = operands and operands[0].dtype == INT32 and g.is_read_once(operands[0])
    return operands[0] if is_alone else None


@matches("cast")
def correct_in_floats(g: Rewriter, node: Node) -> Value | None:
    """A layer whose input's zero point is known only at run time has a correction after it."""
    corrected = cast_sums(g, node)
    terms = operands_of(corrected, "subtract")
    layer = layer_of(terms[0]) if terms else None
    # Only the correction that came with the layer is known not to wrap.
    if (
        not (layer and corrected and corrected.producer)
        or corrected.producer.label != layer.node.label
    ):
        return None
    return g.map("subtract", *(g.cast(term, FLOAT) for term in terms))


@matches("cast")
def centre_weights(g: Rewriter, node: Node) -> Value | None:
    """Weights that leave int8 once their zero point z is taken away would be multiplied twice.
    Their middle level m is taken instead: sum(x * (w - z)) = sum(x * (w - m)) + (m - z) * sum(x).
    """
    layer = layer_of(cast_sums(g, node))
    if not layer or not layer.op.quantization or (weights := layer.weight.constant) is None:
        return None
    if not isinstance(layer.op, Dense | Conv) or getattr(layer.op, "groups", 1) != 1:
        return None
    if layer.filters < MIN_FILTERS or not MIN_TERMS <= weights.size // layer.filters <= MAX_TERMS:
        return None
    zeros = np.array(layer.op.quantization.weight_zero_points or [0])
    others = tuple(axis for axis in range(weights.ndim) if axis != layer.weight_axis)
    lowest, highest = weights.min(others) - zeros, weights.max(others) - zeros
    if lowest.min() >= np.iinfo(INT8).min and highest.max() <= np.iinfo(INT8).max:
        return None

    def sums(weight: Value, zero_point: int, bias: Value | None = None) -> Value:
        assert layer and layer.op.quantization
        quantization = layer.op.quantization._replace(
            weight_scales=(), weight_zero_points=(zero_point,)
        )
        op = replace(layer.op, quantization=quantization)
        return g.cast(g.redo(layer.node, op, layer.x, weight, bias), FLOAT)

    middle = int(np.iinfo(weights.dtype).min) + 128
    ones = np.ones_like(weights.take([0], layer.weight_axis), INT8)
    shifts = g.constant(middle - (zeros[:1] if (zeros == zeros[0]).all() else zeros), FLOAT)
    by_filter = g.along(shifts, -1 - layer.axes_after_filters, node.result.rank)
    correction = g.map("multiply", sums(g.constant(ones), 0), by_filter)
    return g.map("add", sums(layer.weight, middle, layer.bias), correction)
