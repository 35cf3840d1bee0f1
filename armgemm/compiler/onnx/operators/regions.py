"""Pooling of regions of interest."""

from ... import primitives as p
from ...graph import INT64, Value
from ..lowering import Lowering
from ..nodes import OnnxNode
from ..registry import operator


@operator(
    "RoiAlign",
    choices={
        "mode": ("avg", "max"),
        "coordinate_transformation_mode": ("half_pixel", "output_half_pixel"),
    },
)
def roi_align(g: Lowering, node: OnnxNode, x: Value, regions: Value, images: Value) -> Value:
    usual = "output_half_pixel" if node.opset < 16 else "half_pixel"
    op = p.RoiPool(
        function="max_of_terms" if node.get("mode") == "max" else "mean_of_samples",
        bins=(node.get("output_height", 1), node.get("output_width", 1)),
        scale=node.get("spatial_scale", 1.0),
        samples=node.get("sampling_ratio", 0),
        half_pixel=node.get("coordinate_transformation_mode", usual) == "half_pixel",
    )
    return g.add(op, x, regions, g.indices(images))


@operator("MaxRoiPool")
def max_roi_pool(g: Lowering, node: OnnxNode, x: Value, rows: Value) -> Value:
    """A row is an image's index, and then a region."""
    op = p.RoiPool("max_of_pixels", tuple(node.get("pooled_shape")), node.get("spatial_scale", 1.0))
    images = g.cast(g.gather(rows, 1, g.constant(0, INT64)), INT64)
    return g.add(op, x, g.slice(rows, 1, 1), images)
