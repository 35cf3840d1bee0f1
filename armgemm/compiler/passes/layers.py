"""How a layer's weights and results are laid out, for the passes that change them."""

from typing import NamedTuple

from ...interface import Array
from ..graph import FLOAT, Node, Value
from ..primitives import Conv, ConvTranspose, Dense, Layer
from .rewriting import made_by


class LayerNode(NamedTuple):
    node: Node
    op: Layer
    x: Value
    weight: Value
    bias: Value | None
    residual: Value | None

    @property
    def weight_axis(self) -> int:
        """The axis of the weights along which the filters lie, or those of a group."""
        return 0 if isinstance(self.op, Conv) else 1

    @property
    def groups_along_channels(self) -> int:
        """A transposed convolution has its groups along the first axis of its weights."""
        return self.op.groups if isinstance(self.op, ConvTranspose) else 1

    @property
    def filters(self) -> int:
        return (self.weight.shape[self.weight_axis] or 0) * self.groups_along_channels

    @property
    def axes_after_filters(self) -> int:
        """In the result."""
        return 0 if isinstance(self.op, Dense) else self.x.rank - 2

    @property
    def is_pointwise(self) -> bool:
        """Whether it is a convolution each of whose outputs reads just the pixel at its place."""
        if not isinstance(self.op, Conv):
            return False
        window = self.op.window
        return set(self.weight.shape[2:]) == set(window.stride) == {1} and not any(window.padding)

    def is_per_filter(self, value: Value) -> bool:
        """Whether it is a constant that broadcasts with the result, and only along the filters."""
        return value.constant is not None and self.runs_along_filters(value)

    def runs_along_filters(self, value: Value) -> bool:
        if value.rank > self.x.rank:
            return False
        along = (self.filters,) + (1,) * self.axes_after_filters
        return value.size == 1 or (
            value.size == self.filters and value.shape[-len(along) :] == along
        )

    def filter_weights(self, weights: Array, index: int) -> Array:
        if isinstance(self.op, Conv):
            return weights[index, ...]
        group, column = divmod(index, weights.shape[1])
        channels = len(weights) // self.groups_along_channels
        return weights[group * channels : (group + 1) * channels, column]


def layer_of(value: Value | None) -> LayerNode | None:
    """The layer that makes a value."""
    if not (found := made_by(value, Layer)):
        return None
    x, weight, bias, residual = [*found[0].inputs, None, None][:4]
    assert x and weight
    return LayerNode(*found, x, weight, bias, residual)


def packed_layer_of(value: Value | None) -> LayerNode | None:
    """The same, if its weights and any bias are float32 constants."""
    layer = layer_of(value)
    if not layer or layer.weight.constant is None or layer.weight.dtype != FLOAT:
        return None
    return layer if layer.bias is None or layer.bias.constant is not None else None
