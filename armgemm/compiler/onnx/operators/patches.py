"""Operators that put the elements of windows back into images."""

from ...builder import Size
from ...graph import Value
from ..lowering import Lowering
from ..nodes import OnnxNode
from ..registry import operator


def per_axis(node: OnnxNode, name: str, count: int, default: int, lowest: int) -> list[int]:
    values = list(node.get(name) or [default] * count)
    if len(values) != count or min(values, default=lowest) < lowest:
        raise ValueError(f"its {name} are {values}, but must be {count} of at least {lowest}")
    return values


@operator("Col2Im")
def columns_to_images(
    g: Lowering, node: OnnxNode, x: Value, image_shape: Value, block_shape: Value
) -> Value:
    """The blocks are added into a padded image, which is then cropped."""
    if x.rank != 3 or image_shape.rank != 1:
        raise ValueError(f"its input and image_shape have shapes {x.shape} and {image_shape.shape}")
    count = g.known_size(image_shape, 0, "the number of its axes")
    strides, dilations = (per_axis(node, name, count, 1, 1) for name in ("strides", "dilations"))
    pads = per_axis(node, "pads", 2 * count, 0, 0)
    padded = g.map("add", image_shape, g.map("add", g.sizes(pads[:count]), g.sizes(pads[count:])))
    taps = g.reshape(block_shape, [count])
    reach = g.map("multiply_add", g.map("subtract", taps, 1), g.sizes(dilations), 1)
    room = g.map("add", g.map("subtract", padded, reach), g.sizes(strides))
    blocks = g.map("divide", room, g.sizes(strides))

    # Where each tap of each block lands in the flattened image.
    tap_offsets = block_offsets = g.sizes([0])
    for axis in range(count):
        size = g.slice(padded, 0, axis, axis + 1)
        tap_count, block_count = (g.slice(each, 0, axis, axis + 1) for each in (taps, blocks))
        tap_offsets = with_inner_axis(g, tap_offsets, size, tap_count, dilations[axis])
        block_offsets = with_inner_axis(g, block_offsets, size, block_count, strides[axis])
    places = g.map("add", g.unsqueeze(tap_offsets, [1]), block_offsets)

    # Channels go last, so that they move as vectors. Joining the axes makes that copy.
    batch, channels = g.size(x, 0), g.map("divide", g.size(x, 1), g.size(places, 0))
    split = g.move_axis(g.reshape(x, [batch, channels, g.size(places, 0), g.size(x, 2)]), 1, -1)
    updates = g.reshape(g.reshape(split, [g.count(split)]), [g.shape(split)])
    zeros = g.full([batch, g.reduce("product", padded, [0]), channels], 0, x.dtype)
    sums = g.scatter(zeros, 1, updates, places, reduction="add")
    images = g.move_axis(g.reshape(sums, [batch, padded, channels]), -1, 1)
    for axis in range(count):
        end = g.map("add", g.slice(image_shape, 0, axis, axis + 1), pads[axis])
        images = g.slice(images, 2 + axis, pads[axis], end)
    return images


def with_inner_axis(g: Lowering, offsets: Value, size: Value, count: Value, step: int) -> Value:
    """Each offset into an image becomes `count` of them, as that gains a last axis of this size."""
    inner = g.map("multiply", g.arange(count), step)
    grid = g.map("multiply_add", g.unsqueeze(offsets, [1]), size, inner)
    return g.reshape(grid, [g.count(grid)])


@operator("MaxUnpool")
def unpool(
    g: Lowering, node: OnnxNode, x: Value, indices: Value, wanted: Value | None = None
) -> Value:
    """The indices count through the whole result, whether or not its shape is given."""
    count = x.rank - 2
    window, strides = (per_axis(node, name, count, 1, 1) for name in ("kernel_shape", "strides"))
    pads = per_axis(node, "pads", 2 * count, 0, 0)
    extras = [window[i] - strides[i] - pads[i] - pads[count + i] for i in range(count)]
    plane = g.map("multiply_add", g.shape(x, 2), g.sizes(strides), g.sizes(extras))
    sizes: list[Size] = [g.reshape(wanted, [x.rank])] if wanted else [g.shape(x, 0, 2), plane]
    zeros = g.full(sizes, 0, x.dtype)
    return g.reshape(g.scatter(g.reshape(zeros, [g.count(zeros)]), 0, x, indices), sizes)
