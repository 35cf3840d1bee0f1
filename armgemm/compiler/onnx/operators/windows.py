"""ONNX's window attributes, as the primitives take them. A 1-D signal is an image of one row."""

from collections.abc import Sequence
from typing import NamedTuple

from ...builder import Builder
from ...graph import Value
from ...inference import UnsupportedError
from ...primitives import Window
from ..nodes import OnnxNode

MODES = {
    "NOTSET": "as_given",
    "VALID": "as_given",
    "SAME_UPPER": "same_upper",
    "SAME_LOWER": "same_lower",
}
PADDINGS = {"auto_pad": tuple(MODES)}
# The spatial axes that are the height and the width of a primitive's images, by the input's rank.
PLANES = {3: (None, 0), 4: (0, 1), 5: (1, 2)}


class AxisWindow(NamedTuple):
    """How a window slides along one axis."""

    taps: int = 1
    stride: int = 1
    dilation: int = 1
    before: int = 0
    after: int = 0
    mode: str = "as_given"
    output_padding: int = 0
    output_size: int = 0  # or 0 if there is none

    @property
    def span(self) -> int:
        return (self.taps - 1) * self.dilation + 1

    # The primitives pad by themselves. These two are for an axis that no primitive slides along.

    def padding(self, g: Builder, size: Value) -> tuple[Value, Value]:
        if self.mode == "as_given":
            return g.sizes([self.before]), g.sizes([self.after])
        unread = g.map("modulo", g.map("subtract", size, 1), self.stride)
        return self.halves(g, g.map("relu", g.map("subtract", self.span - 1, unread)))

    def transposed_padding(self, g: Builder, size: Value) -> tuple[Value, Value]:
        if self.mode == "as_given" and not self.output_size:
            return g.sizes([self.before]), g.sizes([self.after])
        stretched = g.map("multiply", size, self.stride)
        whole = g.map("add", stretched, self.span - self.stride + self.output_padding)
        return self.halves(g, g.map("subtract", whole, self.output_size or stretched))

    def halves(self, g: Builder, total: Value) -> tuple[Value, Value]:
        """What is short of a size, as a negative total is, goes at the end."""
        rounding = 0 if self.mode == "same_upper" else 1
        before = g.map("divide", g.map("add", g.map("relu", total), rounding), 2)
        return before, g.map("subtract", total, before)


def check_axes(node: OnnxNode, rank: int) -> None:
    """Each list of a window has a number for each spatial axis of an input of this rank."""
    if rank > max(PLANES):
        raise UnsupportedError(f"{rank - 2} spatial axes")
    if rank not in PLANES:
        raise ValueError(f"an input has {rank} axes, but must have 3, 4 or 5")
    for name in ("kernel_shape", "strides", "dilations", "output_padding", "pads"):
        listed, least = node.get(name), 0 if "pad" in name else 1
        if listed and (len(listed) != (rank - 2) * (1 + (name == "pads")) or min(listed) < least):
            raise ValueError(f"its {name} is {listed}, which does not suit {rank - 2} spatial axes")
    if (wanted := node.get("output_shape")) and (len(wanted) < rank - 2 or min(wanted) < 1):
        raise ValueError(f"its output_shape is {wanted}, for {rank - 2} spatial axes")


def axis_window(node: OnnxNode, axis: int | None, taps: int = 0, axes: int = 3) -> AxisWindow:
    """Along one of so many spatial `axes`. For None it is a window that changes nothing."""
    if axis is None:
        return AxisWindow()

    def own(name: str, default: int) -> int:
        listed: Sequence[int] = node.get(name) or [default] * axes
        return listed[axis - axes]

    mode = node.get("auto_pad", "NOTSET")
    pads = (mode == "NOTSET" and node.get("pads")) or [0] * 2 * axes
    return AxisWindow(
        taps=taps or own("kernel_shape", 1),
        stride=own("strides", 1),
        dilation=own("dilations", 1),
        before=pads[axis],
        after=pads[axes + axis],
        mode=MODES[mode],
        output_padding=own("output_padding", 0),
        output_size=own("output_shape", 0),
    )


def keeping_axes(
    node: OnnxNode, plane: tuple[int | None, int | None], axes: int = 3
) -> tuple[tuple[int, ...], Window]:
    """The size and the window over two spatial axes."""
    y, x = (axis_window(node, axis, axes=axes) for axis in plane)
    window = Window(
        stride=(y.stride, x.stride),
        dilation=(y.dilation, x.dilation),
        padding=(y.before, x.before, y.after, x.after),
        padding_mode=MODES[node.get("auto_pad", "NOTSET")],
    )
    if node.op == "ConvTranspose":
        window = window._replace(
            output_padding=(y.output_padding, x.output_padding),
            output_size=(y.output_size, x.output_size),
        )
    return (y.taps, x.taps), window


def window_of(node: OnnxNode, rank: int) -> tuple[tuple[int, ...], Window]:
    """The same over the images of an input of this rank, or over the slices of its volumes."""
    check_axes(node, rank)
    return keeping_axes(node, PLANES[rank], rank - 2)
