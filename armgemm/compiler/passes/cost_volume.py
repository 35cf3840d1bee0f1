"""Recognises a cost volume that is spelled as one product of shifted images for each channel."""

from math import gcd
from typing import NamedTuple

import numpy as np

from ..graph import FLOAT, Node, Value
from ..primitives import Concat, Correlation, Pad, Reduce, Reshape, Slice
from .rewriting import Rewriter, either_way, made_by, matches, operands_of

MIN_CHANNELS = 4
MAX_WASTE = 4  # the correlation may have this many channels for each that is wanted


class Shifted(NamedTuple):
    """Images that are moved by (rows, columns), with zeros where they have no pixels."""

    images: Value
    shift: tuple[int, int]


class Cost(NamedTuple):
    """What one channel compares, and how."""

    still: Value
    moved: Value
    reduction: str
    is_multiply: bool


def cropped_from(value: Value) -> tuple[Value, list[int]] | None:
    """The tensor that `value` is a block of, and where along each axis that starts."""
    starts = [0] * value.rank
    while found := made_by(value, Slice):
        whole, *bounds = found[0].given
        firsts, _, steps = (each.constant for each in bounds)
        if firsts is None or steps is None or (steps != 1).any() or whole.size is None:
            return None
        for axis, first in zip(found[1].axes, firsts.tolist(), strict=True):
            starts[axis] += range(whole.shape[axis] or 0)[first:].start
        value = whole
    return value, starts


def shifted_form(value: Value) -> Shifted | None:
    if not (block := cropped_from(value)):
        return None
    images, starts = block
    if found := made_by(images, Pad):
        images, pads, *filler = found[0].given
        if pads.constant is None or pads.constant.min(initial=0) < 0:
            return None
        if found[1].mode != "constant" or filler[0].number() != 0:
            return None
        for axis, before in zip(found[1].axes, pads.constant.tolist(), strict=False):
            starts[axis] -= before
    fits = images.shape == value.shape and starts[:2] == [0, 0]
    return Shifted(images, (starts[2], starts[3])) if fits else None


def costs_of(channel: Value) -> list[tuple[Cost, tuple[int, int]]]:
    """Each way to read a channel as a comparison, with the shift of its second images."""
    value = channel
    while reshape := made_by(value, Reshape):
        value = reshape[0].given[0]
    found = made_by(value, Reduce)
    if not found or found[1].axes != (1,) or found[1].function not in ("mean", "sum"):
        return []
    terms = found[0].given[0]
    if value.shape != channel.shape or terms.size is None:
        return []
    factors = operands_of(terms, "multiply")
    difference = [x for each in operands_of(terms, "abs") for x in operands_of(each, "subtract")]
    return [
        (Cost(still, moved.images, found[1].function, bool(factors)), moved.shift)
        for still, other in either_way(factors or difference)
        if still.shape == other.shape and (moved := shifted_form(other))
    ]


@matches("concat")
def cost_volume(g: Rewriter, node: Node) -> Value | None:
    volume = node.result
    if len(node.inputs) < MIN_CHANNELS or node.op != Concat(1) or volume.rank != 4:
        return None
    if volume.dtype != FLOAT or not volume.size or not costs_of(node.given[0]):
        return None
    channels = [dict(costs_of(channel)) for channel in node.given]
    cost = next((each for each in channels[0] if all(each in other for other in channels)), None)
    if cost is None or not cost.still.size:
        return None
    shifts = np.array([channel[cost] for channel in channels])
    step = gcd(*shifts.ravel().tolist()) or 1
    reach = abs(shifts).max(0)
    rows, columns = (2 * reach // step + 1).tolist()
    if rows * columns > MAX_WASTE * len(shifts):
        return None
    op = Correlation(
        kernel_size=1,
        max_displacement=tuple(reach.tolist()),
        stride1=1,
        stride2=step,
        padding=tuple(reach.tolist()) * 2,
        is_multiply=cost.is_multiply,
    )
    made = g.add(op, cost.still, cost.moved)
    wanted = (shifts + reach) // step @ [columns, 1]
    if wanted.tolist() != list(range(rows * columns)):
        made = g.gather(made, 1, g.constant(wanted))
    return made if cost.reduction == "mean" else g.map("multiply", made, cost.still.shape[1] or 0)
