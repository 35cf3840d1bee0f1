"""ONNX's window attributes, as the primitives take them. A 1-D signal is an image of one row."""

from collections.abc import Sequence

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


def pair(sizes: Sequence[int] | None, neutral: int = 1) -> tuple[int, ...]:
    return (neutral,) * (2 - len(sizes or ())) + tuple(sizes or ())


def window_of(node: OnnxNode, rank: int) -> Window:
    if rank > 4:
        raise UnsupportedError(f"{rank - 2} spatial axes")
    mode = node.get("auto_pad", "NOTSET")
    pads = node.get("pads", ()) if mode == "NOTSET" else ()
    padding = pair(pads[: len(pads) // 2], 0) + pair(pads[len(pads) // 2 :], 0)
    return Window(pair(node.get("strides")), pair(node.get("dilations")), padding, MODES[mode])
