"""Has a convolution that only mixes a few channels of a model's input run as a map.

ONNX's inputs are planar, and a layer would first transpose all of one. A map reads it in place,
and if it makes fewer channels, leaves less for the next layer to transpose.
"""

from ..graph import Node, Value
from ..primitives import Conv
from .layers import packed_layer_of
from .rewriting import Rewriter, matches

MAX_TERMS = 4  # each is a pass over a block of the result


@matches("conv")
def mixed_channels(g: Rewriter, node: Node) -> Value | None:
    layer = packed_layer_of(node.result)
    if not layer or not isinstance(layer.op, Conv) or layer.x.producer or not layer.weight.size:
        return None
    x, groups = layer.x, layer.op.groups
    filters, channels, *taps = (size or 0 for size in layer.weight.shape)
    if not layer.is_pointwise or channels > MAX_TERMS or filters >= channels * groups:
        return None
    spread = [1] * len(taps)
    grouped = g.reshape(x, [g.size(x, 0), groups, channels, g.shape(x, 2)])
    weights = g.reshape(layer.weight, [groups, -1, channels, *spread])
    total = layer.bias and g.reshape(layer.bias, [groups, -1, *spread])
    for channel in range(channels):
        factors = (
            g.slice(grouped, 2, channel, channel + 1),
            g.gather(weights, 2, g.constant(channel)),
        )
        total = g.map("multiply_add", *factors, total) if total else g.map("multiply", *factors)
    assert total
    return g.reshape(total, [g.size(x, 0), filters, g.shape(x, 2)])
