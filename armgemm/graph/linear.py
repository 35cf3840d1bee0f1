"""A convolution or product with constant weights, which passes may change until it is packed."""

from dataclasses import dataclass
from typing import Any

from .._core import Conv2d, ConvTranspose2d, Dense
from .ir import HALF, Array, DType, Shape

CLASSES: dict[str, Any] = {
    "Conv": Conv2d,
    "ConvTranspose": ConvTranspose2d,
    "Dense": Dense,
}


def rebuilt(layer: Any, dtype: DType | None = None, **changes: Any) -> Any:
    """A packed layer's twin, with other keywords or with its weights as another `dtype`."""
    _, (kind, arrays, keywords) = layer.__reduce__()
    arrays = [x if x is None or dtype is None else x.astype(dtype) for x in arrays]
    return kind(*arrays, **keywords | changes)


@dataclass
class Linear:
    """A layer before packing. Its gain is kept apart, so that the weights are scaled only once."""

    kind: str
    weight: Array
    bias: Array | None
    options: dict[str, Any]
    rank: int | None  # of the input and the result, where the operator fixes it
    gain: Array | None = None
    half: bool = False  # its weights, input and sums are to be float16

    @classmethod
    def convolution(
        cls, kind: str, weight: Array, bias: Array | None, options: dict[str, Any]
    ) -> "Linear":
        planar = weight if weight.ndim == 4 else weight[:, :, None]
        linear = cls(kind, planar, bias, options, rank=weight.ndim)
        if bias is not None and bias.shape != (linear.filters,):
            raise ValueError(f"the bias has shape {bias.shape}, for {linear.filters} filters")
        return linear

    @property
    def filters(self) -> int:
        if self.kind == "Conv":
            return int(self.weight.shape[0])
        return int(self.weight.shape[1] * self.options.get("groups", 1))

    def filter_shape(self, filters: int) -> Shape:
        """The shape that broadcasts along the result's filters."""
        return (filters,) + (1,) * ((self.rank or 2) - 2)

    def per_filter(self, value: Array) -> Array | None:
        """One number for each filter, if `value` varies along no other axis of the result."""
        shape = self.filter_shape(self.filters)
        along = value.size == 1 or (
            value.size == self.filters and value.shape[-len(shape) :] == shape
        )
        if not along or value.ndim > (self.rank or 1):
            return None
        return value.ravel() if value.size > 1 else value.ravel().repeat(self.filters)

    def scale_and_shift(self, scale: Array, shift: Array) -> None:
        self.bias = shift if self.bias is None else self.bias * scale + shift
        if (scale != 1).any():
            self.gain = scale if self.gain is None else self.gain * scale

    def apply_gain(self) -> None:
        gain = self.gain
        if gain is None:
            return
        if self.kind == "Conv":
            gain = gain[:, None, None, None]
        elif self.kind == "ConvTranspose":
            groups = self.options["groups"]
            gain = gain.reshape(groups, -1, 1, 1).repeat(len(self.weight) // groups, 0)
        self.weight, self.gain = self.weight * gain, None

    def packed(self, result: DType, activation: Any = None) -> dict[str, Any]:
        """The attributes of a node that runs the layer, into which nothing more fuses."""
        self.apply_gain()
        weight, bias = self.weight, self.bias
        if result == HALF:
            weight, bias = weight.astype(HALF), None if bias is None else bias.astype(HALF)
        layout = {} if self.kind == "Dense" else {"layout": "NCHW"}
        options = {
            "layer": CLASSES[self.kind](
                weight, bias, activation=activation, **self.options, **layout
            ),
            "activation": activation,
            # For `strips.cut`.
            "weight_bytes": weight.nbytes,
            "tall_window": self.kind != "Dense" and weight.shape[2] > 1,
        }
        return {"options": options, "rank": self.rank, "dtype": result}
