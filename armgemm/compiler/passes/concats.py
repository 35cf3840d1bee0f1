"""Has a concat take a tensor whole, where it would take all the parts that it was split into.

The planner can then have that tensor made in place, and copies nothing. YOLO's blocks do this.
"""

from ..graph import Node, Value
from ..primitives import Concat, Slice
from .rewriting import Rewriter, made_by, matches


def sliced_range(part: Value, axis: int) -> tuple[Value, range] | None:
    """The tensor that `part` is cut from along just this axis, and the indices that it keeps."""
    found = made_by(part, Slice)
    if not found or found[1].axes != (axis,):
        return None
    whole, *lists = found[0].given
    size = whole.shape[axis]
    bounds = [int(each.constant[0]) for each in lists if each.constant is not None]
    if size is None or len(bounds) < 3 or bounds[2] != 1:
        return None
    return whole, range(size)[bounds[0] : bounds[1]]


@matches("concat")
def rejoin_parts(g: Rewriter, node: Node) -> Value | None:
    assert isinstance(node.op, Concat)
    axis = node.op.axis
    if not any(made_by(part, Slice) for part in node.inputs):
        return None
    parts: list[Value] = []
    whole, covered, start = None, 0, 0  # the parts from `start` on are its first `covered` indices
    for part in node.given:
        source, kept = sliced_range(part, axis) or (None, range(0))
        if source is not whole or kept.start != covered:
            whole, covered, start = (source if kept.start == 0 else None), 0, len(parts)
        parts.append(part)
        covered += len(kept)
        if whole and covered == whole.shape[axis]:
            parts[start:] = [whole]
            whole = None
    return g.concat(parts, axis) if len(parts) < len(node.given) else None
