"""Resize and GridSample."""

from collections.abc import Callable
from fractions import Fraction
from math import floor, inf, prod
from typing import Any, NamedTuple

import numpy as np

from ..builder import Builder
from ..ir import FLOAT, Array, Node
from ..views import IMAGE_ORDER, Value, View, dense, narrow, to_axes
from .movement import interleave, resized
from .registry import operator
from .windows import beyond_two_dimensions


class Axis(NamedTuple):
    """How one axis is resized."""

    size: int
    new_size: int
    scale: Fraction
    inexact: bool = False  # the scale is a float32 that stands for a number such as 1/3 or 0.7

    def unscaled(self, x: Array) -> Array:
        """x / scale. The product is exact, so a quotient that is a tie comes out as one."""
        quotient = x * float(self.scale.denominator) / float(self.scale.numerator)
        return as_in_float32(quotient, 2**20) if self.inexact else quotient


def as_in_float32(x: Array | float, limit: int) -> Array:
    """Rounding hides most of a float32 scale's own error, as in onnxruntime: 1 / float32(1/3) is 3
    again. From `limit` on, rounding would lose more than it mends, and x stays as it is."""
    with np.errstate(over="ignore"):
        return np.where(np.abs(x) < limit, np.asarray(x, FLOAT), np.asarray(x))


# Where the results `i` lie in the input.
COORDINATES: dict[str, Callable[[Array, Axis], Any]] = {
    "half_pixel": lambda i, a: a.unscaled(i + 0.5) - 0.5,
    "half_pixel_symmetric": lambda i, a: a.unscaled(i - (a.new_size - 1) / 2) + (a.size - 1) / 2,
    "pytorch_half_pixel": lambda i, a: (a.unscaled(i + 0.5) - 0.5) * (a.new_size > 1),
    "tf_half_pixel_for_nn": lambda i, a: a.unscaled(i + 0.5),
    "align_corners": lambda i, a: i * (a.size - 1) / max(a.new_size - 1, 1),
    "asymmetric": lambda i, a: a.unscaled(i),
}
ROUNDINGS: dict[str, Callable[[Array], Any]] = {
    "round_prefer_floor": lambda x: np.ceil(x - 0.5),
    "round_prefer_ceil": lambda x: np.floor(x + 0.5),
    "floor": np.floor,
    "ceil": np.ceil,
}


def sample(b: Builder, x: Value, rows: Value, columns: Value, **how: Any) -> View:
    """`rows` and `columns` are float32 if they are normalized, and else float64."""
    if x.ndim != 4 or 0 in x.shape[2:]:
        raise ValueError(f"the input has shape {x.shape}, but must be images with pixels")
    shape = np.broadcast_shapes((x.shape[0], 1, 1), rows.shape, columns.shape)
    out = dense((*x.shape[:2], *shape[1:]), FLOAT, IMAGE_ORDER)
    places = [b.view(each).broadcast(shape) for each in (rows, columns)]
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
    rows, columns = b.floats(rows), b.floats(columns)
    return sample(b, x, rows, columns, border=border, normalized=True, align_corners=aligned)


def axes_by_sizes(old: list[int], sizes: list[int], policy: str) -> list[Axis]:
    pairs = zip(old, sizes, strict=True)
    if len(sizes) != len(old) or any(m < 0 or (m and not n) for n, m in pairs):
        raise ValueError(f"axes of sizes {old} cannot be resized to {sizes}")
    scales = [Fraction(m, n) if n else Fraction(1) for n, m in zip(old, sizes, strict=True)]
    if policy != "stretch":
        choose = min if policy == "not_larger" else max
        common = choose((scale for n, scale in zip(old, scales, strict=True) if n), default=1)
        scales = [Fraction(common)] * len(old)
    return [Axis(n, floor(s * n + Fraction(1, 2)), s) for n, s in zip(old, scales, strict=True)]


def axis_by_scale(size: int, scale: float) -> Axis:
    ratio = Fraction(scale)
    inexact = ratio.numerator > 2**16  # 1.5 or 0.25 has few bits, and a rounded number nearly 24
    new_size = floor(as_in_float32(scale * size, 2**24) if inexact else ratio * size)
    return Axis(size, new_size, ratio, inexact)


def targets(node: Node, x: Value) -> dict[int, Axis]:
    """The axes that the node lists."""
    axes = to_axes(node.get("axes", range(x.ndim)), x.ndim)
    old = [x.shape[axis] for axis in axes]
    if sizes := node.get("sizes"):  # exporters write an empty tensor for the one they do not use
        found = axes_by_sizes(old, sizes, node.get("keep_aspect_ratio_policy", "stretch"))
    else:
        # Before opset 11 there is no roi, and the scales come in its place.
        scales = node.get("roi" if node.opset < 11 else "scales", ())
        if len(scales) != len(axes) or not all(0 < scale < inf for scale in scales):
            raise ValueError(f"scales are {scales}, but must be {len(axes)} positive numbers")
        found = list(map(axis_by_scale, old, scales))
    return dict(zip(axes, found, strict=True))


def positions(node: Node, axis: Axis) -> Array:
    """Where along an axis each result is read, in float64."""
    old = node.opset < 11
    mode = node.get("coordinate_transformation_mode", "asymmetric" if old else "half_pixel")
    found = COORDINATES[mode](np.arange(axis.new_size, dtype=float), axis)
    if node.get("mode", "nearest") == "nearest":
        usual = "round_prefer_floor" if not old else "floor" if axis.scale >= 1 else "ceil"
        found = ROUNDINGS[node.get("nearest_mode", usual)](found)
    return np.asarray(found.clip(0, axis.size - 1))


def repeats(places: Array, size: int) -> int:
    """How many times over `places` take each element in turn, or 0 if they do something else."""
    times = len(places) // max(size, 1)
    return times if times and np.array_equal(places, np.arange(size).repeat(times)) else 0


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
    axes = targets(node, x)
    shape = tuple(axes[i].new_size if i in axes else size for i, size in enumerate(x.shape))
    if 0 in shape:
        return dense(shape, x.dtype)
    places = {i: positions(node, axis) for i, axis in axes.items() if axis.scale != 1}
    if x.ndim == 4 and set(places) <= {2, 3}:
        n, c, height, width = x.shape
        rows = places.get(2, np.arange(height, dtype=float))
        columns = places.get(3, np.arange(width, dtype=float))
        if (down := repeats(rows, height)) and (across := repeats(columns, width)):
            pixels = b.reshape(x, (n, c, height, 1, width, 1))
            return interleave(b, b.broadcast(pixels, (n, c, height, down, width, across)))
        return sample(b, x, rows[:, None], columns, border="border")
    for axis, along in places.items():
        lines = b.reshape(x, (prod(x.shape[:axis]), 1, x.shape[axis], prod(x.shape[axis + 1 :])))
        lines = sample(b, lines.transpose((0, 3, 1, 2)), np.zeros(1), along, border="border")
        x = b.reshape(lines.transpose((0, 2, 3, 1)), resized(x, axis, len(along)))
    return x
