"""Recognises Mish, and the group normalization that exporters spell with an instance's."""

from dataclasses import replace

from ..graph import FLOAT, Node, Value
from ..primitives import Normalize, Reshape, ShapeOf
from .rewriting import Rewriter, either_way, made_by, matches, operands_of

IMAGE_RANKS = (3, 4, 5)


@matches("multiply")
def mish(g: Rewriter, node: Node) -> Value | None:
    for x, gate in either_way(node.given):
        inner = operands_of(gate, "tanh")
        if inner and operands_of(inner[0], "softplus") == [x] and x.dtype == FLOAT:
            return g.map("mish", x)
    return None


def ungrouped(value: Value) -> tuple[Value, int, int] | None:
    """The images that `value` is as (images, groups, the rest), with the number of groups and the
    channels of each."""
    found = made_by(value, Reshape)
    if not found or value.rank != 3:
        return None
    images, sizes = found[0].given
    if images.rank not in IMAGE_RANKS or sizes.constant is None:
        return None
    copies_batch = sizes.constant[0] == 0 and found[1].copies[:1] == (0,)
    keeps_batch = copies_batch or (value.shape[0] is not None and value.shape[0] == images.shape[0])
    channels, groups = images.shape[1], value.shape[1]
    if not keeps_batch or not channels or not groups or channels % groups:
        return None
    return images, groups, channels // groups


def restores(reshape: Node, images: Value) -> bool:
    """Whether it gives the shape of the images."""
    shape = made_by(reshape.given[1], ShapeOf)
    if shape:
        return shape[0].given[0] is images
    return None not in images.shape and reshape.result.shape == images.shape


@matches("reshape")
def group_norm(g: Rewriter, node: Node) -> Value | None:
    """Reshaping images to (images, groups, the rest) would transpose them if they are
    channels-last. With an axis for a group's channels, it is a view in any layout."""
    normalized = node.given[0]
    found = made_by(normalized, Normalize) if g.is_read_once(normalized) else None
    if not found or found[1].axes != (2,):
        return None
    flat, *affine = found[0].inputs
    if not flat or not (parts := ungrouped(flat)) or not restores(node, parts[0]):
        return None
    # Each may have one number, or one for each group.
    if any(x and x.shape not in ((), (1,), (1, 1), (parts[1], 1)) for x in affine):
        return None
    images, groups, channels = parts
    grouped = g.reshape(images, [g.size(images, 0), groups, channels, g.shape(images, 2)])
    pixel_axes = [-1] * (images.rank - 2)
    factors = [x and g.with_axes(x, [*range(x.rank), *pixel_axes]) for x in affine]
    op = replace(found[1], axes=tuple(range(2, grouped.rank)))
    return g.reshape(g.redo(found[0], op, grouped, *factors), [g.shape(images)])
