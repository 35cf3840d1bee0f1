"""Recognises Mish, and the group normalization that exporters spell with an instance's."""

from dataclasses import replace

from ..graph import FLOAT, Node, Value
from ..primitives import Normalize, Reshape, ShapeOf
from .rewriting import Rewriter, either_way, made_by, matches, operands_of


@matches("multiply")
def mish(g: Rewriter, node: Node) -> Value | None:
    for x, gate in either_way(node.given):
        inner = operands_of(gate, "tanh")
        if inner and operands_of(inner[0], "softplus") == [x] and x.dtype == FLOAT:
            return g.map("mish", x)
    return None


def may_copy_last(op: Reshape, sizes: Value) -> bool:
    """Whether a size of 0 may stand for that of axis 2. Sizes that are taken from a shape are 0
    only if the tensor is empty."""
    if 2 not in op.copies or made_by(sizes, ShapeOf):
        return False
    return sizes.constant is None or sizes.constant[op.copies.index(2)] == 0


@matches("reshape")
def group_norm(g: Rewriter, node: Node) -> Value | None:
    """Reshaping images to (images, groups, the rest) would transpose them if they are
    channels-last. With an axis for a group's channels, it is a view in any layout."""
    normalized = node.given[0]
    found = made_by(normalized, Normalize) if g.is_read_once(normalized) else None
    if not found or normalized.rank != 3 or found[1].axes != (2,):
        return None
    flat, *affine = found[0].inputs
    flattening = made_by(flat, Reshape) if flat else None
    if not flat or not flattening or any(x and x.shape[-1:] not in ((), (1,)) for x in affine):
        return None
    images, sizes = flattening[0].given
    if images.rank not in (3, 4, 5) or sizes.constant is None or flat.shape[2] == 0:
        return None
    channels, groups = images.shape[1], flat.shape[1]
    copies_batch = sizes.constant[0] == 0 and flattening[1].copies[:1] == (0,)
    keeps_batch = copies_batch or (flat.shape[0] is not None and flat.shape[0] == images.shape[0])
    if not keeps_batch or not channels or not groups or channels % groups:
        return None
    if any(x and x.rank > 3 for x in affine) or normalized.shape != flat.shape:
        return None
    if not isinstance(node.op, Reshape) or may_copy_last(node.op, node.given[1]):
        return None
    grouped = g.reshape(images, [g.size(images, 0), groups, channels // groups, g.shape(images, 2)])
    pixel_axes = [-1] * (images.rank - 2)
    factors = [x and g.with_axes(x, [*range(x.rank), *pixel_axes]) for x in affine]
    op = replace(found[1], axes=tuple(range(2, grouped.rank)))
    made = g.redo(found[0], op, grouped, *factors)
    return g.add(node.op, made, node.given[1])
