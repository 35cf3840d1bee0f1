"""ONNX's window attributes, in the library's terms. A 1-D signal is an image of one row."""

from collections.abc import Sequence
from typing import Any

from ..builder import Builder
from ..ir import CONVERSIONS, Graph, Node
from ..views import Value

PADDINGS = {"auto_pad": ("NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")}


def beyond_two_dimensions(node: Node, graph: Graph) -> str:
    ranks = [len(node.get(name, ())) for name in ("kernel_shape", "strides", "dilations")]
    producers = {} if any(ranks) else graph.producers()
    for name in node.inputs[:2]:
        while name in producers and producers[name].op in CONVERSIONS:
            name = producers[name].inputs[0]
        ranks.append(len(graph.declared_shape(name) or ()) - 2)
    return f"{max(ranks)} spatial axes" if max(ranks) > 2 else ""


def as_image(b: Builder, x: Value) -> Value:
    if x.ndim not in (3, 4):
        raise ValueError(f"an input has shape {x.shape}, but must have 3 or 4 axes")
    return x if x.ndim == 4 else b.reshape(x, (*x.shape[:2], 1, x.shape[2]))


def with_rank(b: Builder, image: Value, rank: int) -> Value:
    return image if rank == 4 else b.reshape(image, image.shape[:2] + image.shape[3:])


def pair(sizes: Sequence[int] | None, neutral: int = 1) -> tuple[int, ...]:
    return (neutral,) * (2 - len(sizes or ())) + tuple(sizes or ())


def declared_padding(node: Node) -> tuple[int, ...]:
    pads = node.get("pads", ()) if node.get("auto_pad", "NOTSET") == "NOTSET" else ()
    return pair(pads[: len(pads) // 2], 0) + pair(pads[len(pads) // 2 :], 0)


def shared_out(node: Node, totals: Sequence[int]) -> tuple[int, ...]:
    """Each axis's padding in two halves. Only SAME_UPPER has the larger one at the end."""
    halves = [total // 2 for total in totals], [total - total // 2 for total in totals]
    first, last = halves if node.get("auto_pad") == "SAME_UPPER" else halves[::-1]
    return (*first, *last)


def sliding(node: Node) -> dict[str, Any]:
    return {"stride": pair(node.get("strides")), "dilation": pair(node.get("dilations"))}


def axes_of(node: Node, plane: Sequence[int], kernel: Sequence[int]) -> list[tuple[int, int, int]]:
    """The input's size, the stride and the window's span, along each axis."""
    sizes = zip(plane, kernel, *sliding(node).values(), strict=True)
    return [(size, stride, (taps - 1) * dilation + 1) for size, taps, stride, dilation in sizes]


def forward_padding(node: Node, plane: Sequence[int], kernel: Sequence[int]) -> tuple[int, ...]:
    if not node.get("auto_pad", "").startswith("SAME"):
        return declared_padding(node)
    axes = axes_of(node, plane, kernel)
    return shared_out(node, [max((n - 1) // s * s + span - n, 0) for n, s, span in axes])
