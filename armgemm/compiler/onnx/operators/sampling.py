"""Resize and GridSample."""

from ... import primitives as p
from ...builder import to_axes
from ...graph import FLOAT, Value
from ...inference import UnsupportedError
from ..lowering import Lowering
from ..nodes import OnnxNode
from ..registry import operator


@operator(
    "GridSample",
    choices={"mode": ("linear", "bilinear"), "padding_mode": ("zeros", "border", "reflection")},
)
def grid_sample(g: Lowering, node: OnnxNode, x: Value, grid: Value) -> Value:
    if x.rank > 4:
        raise UnsupportedError(f"{x.rank - 2} spatial axes")
    op = p.Sample(node.get("padding_mode", "zeros"), bool(node.get("align_corners")))
    return g.add(op, x, grid)


def target_of(g: Lowering, node: OnnxNode, inputs: tuple[Value | None, ...]) -> Value:
    """The sizes or the scales. Exporters write an empty tensor for the one that they do not use."""
    # Before opset 11 there is no roi, and before 9 the scales are an attribute.
    scales, sizes, *_ = (*inputs[node.opset >= 11 :], None, None)
    listed = g.integers(node, "sizes", sizes) if sizes and sizes.size != 0 else None
    if listed:
        return listed
    scales = scales or g.constant(node.get("scales", ()), FLOAT)
    if scales.dtype != FLOAT:
        raise TypeError(f"its scales are {scales.dtype}, but must be float32")
    return scales if scales.rank == 1 else g.reshape(scales, [-1])


@operator(
    "Resize",
    "Upsample",
    choices={
        "mode": ("nearest", "linear"),
        "antialias": (0,),
        "coordinate_transformation_mode": (
            *("half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "tf_half_pixel_for_nn"),
            *("align_corners", "asymmetric"),
        ),
        "nearest_mode": ("round_prefer_floor", "round_prefer_ceil", "floor", "ceil"),
        "keep_aspect_ratio_policy": ("stretch", "not_larger", "not_smaller"),
    },
)
def resize(g: Lowering, node: OnnxNode, x: Value, *inputs: Value | None) -> Value:
    is_old = node.opset < 11
    op = p.Resize(
        axes=to_axes(node.get("axes", range(x.rank)), x.rank),
        interpolation=node.get("mode", "nearest"),
        coordinates=node.get(
            "coordinate_transformation_mode", "asymmetric" if is_old else "half_pixel"
        ),
        nearness=node.get("nearest_mode", "by_direction" if is_old else "round_prefer_floor"),
        fitting=node.get("keep_aspect_ratio_policy", "stretch"),
    )
    return g.add(op, x, target_of(g, node, inputs))
