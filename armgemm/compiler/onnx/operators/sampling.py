"""Resize, GridSample and AffineGrid."""

from collections.abc import Callable

import numpy as np

from ... import primitives as p
from ...builder import to_axes
from ...graph import FLOAT, Value
from ...inference import UnsupportedError
from ..lowering import Lowering
from ..nodes import OnnxNode
from ..registry import operator

MAX_GRID_AXES = 3


def in_float32(g: Lowering, x: Value, interpolate: Callable[[Value], Value]) -> Value:
    """Integers are rounded to the nearest, and saturate, as a cubic may overshoot."""
    if x.dtype == FLOAT:
        return interpolate(x)
    if x.dtype.kind not in "iu" or x.dtype.itemsize > FLOAT.itemsize:
        raise UnsupportedError(f"an input of type {x.dtype}")
    limits = np.iinfo(x.dtype)
    highest = np.float32(limits.max)
    if int(highest) > limits.max:
        highest = np.nextafter(highest, np.float32(0))
    rounded = g.map("round", interpolate(g.cast(x, FLOAT)))
    return g.cast(g.map("clip", rounded, limits.min, float(highest)), x.dtype)


@operator(
    "GridSample",
    choices={
        "mode": ("linear", "bilinear", "nearest", "cubic", "bicubic"),
        "padding_mode": ("zeros", "border", "reflection"),
    },
)
def grid_sample(g: Lowering, node: OnnxNode, x: Value, grid: Value) -> Value:
    if x.rank - 2 > MAX_GRID_AXES:
        raise UnsupportedError(f"{x.rank - 2} spatial axes")
    op = p.Sample(
        interpolation=node.get("mode", "linear").removeprefix("bi"),
        border=node.get("padding_mode", "zeros"),
        align_corners=bool(node.get("align_corners")),
    )
    return in_float32(g, x, lambda reals: g.add(op, reals, grid))


@operator("AffineGrid")
def affine_grid(g: Lowering, node: OnnxNode, theta: Value, size: Value) -> Value:
    """A point is the last column of its matrix, plus each other column times a coordinate."""
    if theta.rank != 3:
        raise ValueError(f"its matrices have shape {theta.shape}, but must have 3 axes")
    axes = g.known_size(size, 0, "the length of its size") - 2
    if axes not in (2, 3) or not all(
        given in (None, wanted)
        for given, wanted in zip(theta.shape[1:], (axes, axes + 1), strict=True)
    ):
        raise ValueError(f"matrices of shape {theta.shape} make no grid of {axes} axes")

    def column(index: int) -> Value:
        return g.with_axes(g.slice(theta, 2, index, index + 1), [0, *[-1] * axes, 1])

    grid = column(axes)
    for axis in range(axes):
        count = g.slice(size, 0, 2 + axis, 3 + axis)
        length = g.cast(count, theta.dtype)
        last = g.map("subtract", length, 1)
        twice = g.map("multiply", g.cast(g.arange(count), theta.dtype), 2)
        if node.get("align_corners"):
            places = g.map("subtract", g.map("divide", twice, g.map("maximum", last, 1)), 1)
        else:
            places = g.map("divide", g.map("subtract", twice, last), length)
        along = g.along(places, 1 + axis, axes + 2)
        grid = g.map("multiply_add", along, column(axes - 1 - axis), grid)
    return grid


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
        "mode": ("nearest", "linear", "cubic"),
        "coordinate_transformation_mode": (
            *("half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "tf_half_pixel_for_nn"),
            *("align_corners", "asymmetric", "tf_crop_and_resize"),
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
        antialias=bool(node.get("antialias")),
        excludes_outside=bool(node.get("exclude_outside")),
        cubic_coefficient=node.get("cubic_coeff_a", -0.75),
        extrapolation=node.get("extrapolation_value", 0.0),
    )
    operands = [target_of(g, node, inputs)]
    if op.coordinates == "tf_crop_and_resize" and inputs and inputs[0] and inputs[0].size != 0:
        operands.append(g.cast(inputs[0], FLOAT))
    if op.interpolation == "nearest":
        return g.add(op, x, *operands)
    return in_float32(g, x, lambda reals: g.add(op, reals, *operands))
