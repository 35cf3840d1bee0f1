"""Resize and GridSample."""

from collections.abc import Callable
from math import floor, inf, prod
from typing import Any

import numpy as np

from ..builder import Builder
from ..ir import FLOAT, Array, Node
from ..views import IMAGE_ORDER, Value, View, dense, narrow, to_axes
from .movement import interleave, resized
from .registry import operator
from .windows import beyond_two_dimensions

# Where result `i` lies in the input, given the scale, and the input's and the result's size.
COORDINATES: dict[str, Callable[[Array, float, int, int], Any]] = {
    "half_pixel": lambda i, scale, n, m: (i + 0.5) / scale - 0.5,
    "half_pixel_symmetric": lambda i, scale, n, m: (n - m / scale) / 2 + (i + 0.5) / scale - 0.5,
    "pytorch_half_pixel": lambda i, scale, n, m: ((i + 0.5) / scale - 0.5) * (m > 1),
    "tf_half_pixel_for_nn": lambda i, scale, n, m: (i + 0.5) / scale,
    "align_corners": lambda i, scale, n, m: i * (n - 1) / max(m - 1, 1),
    "asymmetric": lambda i, scale, n, m: i / scale,
}
ROUNDINGS: dict[str, Callable[[Array], Any]] = {
    "round_prefer_floor": lambda x: np.ceil(x - 0.5),
    "round_prefer_ceil": lambda x: np.floor(x + 0.5),
    "floor": np.floor,
    "ceil": np.ceil,
}


def sample(b: Builder, x: Value, rows: Value, columns: Value, **how: Any) -> View:
    if x.ndim != 4 or 0 in x.shape[2:]:
        raise ValueError(f"the input has shape {x.shape}, but must be images with pixels")
    shape = np.broadcast_shapes((x.shape[0], 1, 1), rows.shape, columns.shape)
    out = dense((*x.shape[:2], *shape[1:]), FLOAT, IMAGE_ORDER)
    places = [b.floats(each).broadcast(shape) for each in (rows, columns)]
    return b.emit("sample", out, b.floats(x), *places, **how)


@operator(
    "GridSample",
    choices={"mode": ("linear", "bilinear"), "padding_mode": ("zeros", "border", "reflection")},
    objection=beyond_two_dimensions,
)
def grid_sample(b: Builder, node: Node, x: Value, grid: Value) -> View:
    if grid.ndim != 4 or (grid.shape[0], grid.shape[3]) != (x.shape[0], 2):
        raise ValueError(f"grid has shape {grid.shape}, but must be ({x.shape[0]}, H, W, 2)")
    columns, rows = (b.reshape(narrow(grid, 3, range(i, i + 1)), grid.shape[:3]) for i in (0, 1))
    border, aligned = node.get("padding_mode", "zeros"), bool(node.get("align_corners"))
    return sample(b, x, rows, columns, border=border, normalized=True, align_corners=aligned)


def targets(node: Node, x: Value) -> dict[int, tuple[float, int]]:
    """The scale and the new size of each axis that the node lists."""
    axes = to_axes(node.get("axes", range(x.ndim)), x.ndim)
    old, sizes = [x.shape[axis] for axis in axes], node.get("sizes")
    if sizes:
        scales = [m / n for n, m in zip(old, sizes, strict=True)]
        if (policy := node.get("keep_aspect_ratio_policy", "stretch")) != "stretch":
            scales = [min(scales) if policy == "not_larger" else max(scales)] * len(axes)
            sizes = [floor(scales[0] * n + 0.5) for n in old]
    else:
        # Before opset 11 there is no roi, and the scales come in its place.
        scales = node.get("roi" if node.opset < 11 else "scales", ())
        if len(scales) != len(axes) or not all(0 < scale < inf for scale in scales):
            raise ValueError(f"scales are {scales}, but must be {len(axes)} positive numbers")
        sizes = [floor(FLOAT.type(scale * n)) for n, scale in zip(old, scales, strict=True)]
    return dict(zip(axes, zip(scales, sizes, strict=True), strict=True))


def positions(node: Node, size: int, scale: float, count: int) -> Array:
    """Where along an axis each result is read. Ties fall as they do in float32."""
    old = node.opset < 11
    mode = node.get("coordinate_transformation_mode", "asymmetric" if old else "half_pixel")
    found = COORDINATES[mode](np.arange(count, dtype=FLOAT), scale, size, count)
    if node.get("mode", "nearest") == "nearest":
        usual = "round_prefer_floor" if not old else "floor" if scale >= 1 else "ceil"
        found = ROUNDINGS[node.get("nearest_mode", usual)](found)
    return np.asarray(found.clip(0, size - 1), FLOAT)


def repeats(places: Array, size: int) -> int:
    """How many times over `places` take each element in turn, or 0 if they do something else."""
    times = len(places) // max(size, 1)
    return times if np.array_equal(places, np.arange(size).repeat(times)) else 0


@operator(
    "Resize",
    "Upsample",
    parameters={1: "roi", 2: "scales", 3: "sizes"},
    choices={
        "mode": ("nearest", "linear"),
        "antialias": (0,),
        "coordinate_transformation_mode": tuple(COORDINATES),
        "nearest_mode": tuple(ROUNDINGS),
        "keep_aspect_ratio_policy": ("stretch", "not_larger", "not_smaller"),
    },
)
def resize(b: Builder, node: Node, x: Value) -> Value:
    places = {
        axis: positions(node, x.shape[axis], *target)
        for axis, target in targets(node, x).items()
        if target != (1, x.shape[axis])
    }
    if x.ndim == 4 and set(places) <= {2, 3}:
        n, c, height, width = x.shape
        rows, columns = places.get(2, np.arange(height)), places.get(3, np.arange(width))
        if (down := repeats(rows, height)) and (across := repeats(columns, width)):
            pixels = b.reshape(x, (n, c, height, 1, width, 1))
            return interleave(b, b.broadcast(pixels, (n, c, height, down, width, across)))
        return sample(b, x, rows[:, None], columns, border="border")
    for axis, along in places.items():
        lines = b.reshape(x, (prod(x.shape[:axis]), 1, x.shape[axis], prod(x.shape[axis + 1 :])))
        lines = sample(b, lines.transpose((0, 3, 1, 2)), np.zeros(1), along, border="border")
        x = b.reshape(lines.transpose((0, 2, 3, 1)), resized(x, axis, len(along)))
    return x
