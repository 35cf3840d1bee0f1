"""Einsum, as transposes and matrix products."""

import re
from collections import Counter
from typing import NamedTuple

from ...graph import Value
from ..lowering import Lowering
from ..nodes import OnnxNode
from ..registry import operator
from .layers import product

TERM = re.compile(r"[A-Za-z]*(\.\.\.)?[A-Za-z]*")
ELLIPSIS = "76543210"  # names its axes, which line up from the last


class Factor(NamedTuple):
    value: Value
    axes: str  # a letter for each

    def sizes(self, g: Lowering, axes: str) -> list[Value]:
        return [g.size(self.value, self.axes.index(axis)) for axis in axes]

    def ordered(self, g: Lowering, axes: str) -> Value:
        return g.transpose(self.value, map(self.axes.index, axes))


def spelled_out(term: str, rank: int) -> str:
    """With a name for each axis that its ellipsis stands for."""
    hidden = rank - len(term.replace("...", ""))
    if not TERM.fullmatch(term) or hidden < 0 or (hidden and "..." not in term):
        raise ValueError(f"the term {term!r} of its equation does not fit {rank} axes")
    return term.replace("...", ELLIPSIS[len(ELLIPSIS) - hidden :])


def diagonal(g: Lowering, factor: Factor) -> Factor:
    """Takes the elements whose indices agree along axes of one name."""
    value, axes = factor
    for name, count in Counter(axes).items():
        if count > 1:
            named = [index for index, axis in enumerate(axes) if axis == name]
            value = g.transpose(value, [*named, *(i for i in range(len(axes)) if i not in named)])
            sizes = g.shape(value, 0, count)
            is_square = g.map("equal", g.reduce("min", sizes, [0]), g.reduce("max", sizes, [0]))
            value = g.require(value, is_square, f"the axes named {name!r} differ in size")
            value = g.gather(value, 0, *[g.arange(g.size(value, 0))] * count)
            axes = name + axes.replace(name, "")
    return Factor(value, axes)


def summed(g: Lowering, factor: Factor, needed: str) -> Factor:
    """Over the axes that nothing else has."""
    dropped = [index for index, axis in enumerate(factor.axes) if axis not in needed]
    if not dropped:
        return factor
    kept = "".join(axis for axis in factor.axes if axis in needed)
    return Factor(g.squeeze(g.reduce("sum", factor.value, dropped), dropped), kept)


def as_matrices(g: Lowering, factor: Factor, batch: str, rows: str, columns: str) -> Value:
    value = factor.ordered(g, batch + rows + columns)
    middle = len(batch + rows)
    sizes = [
        g.shape(value, 0, len(batch)),
        g.count(value, len(batch), middle),
        g.count(value, middle),
    ]
    return g.reshape(value, sizes)


def stretched(g: Lowering, factor: Factor, other: Factor, axes: str) -> Factor:
    """A size of 1 broadcasts even along an axis that is summed."""
    sizes = [other.sizes(g, axis)[0] if axis in axes else 1 for axis in factor.axes]
    is_fixed = all(factor.value.shape[factor.axes.index(axis)] not in (1, None) for axis in axes)
    return factor if is_fixed else Factor(g.broadcast(factor.value, sizes), factor.axes)


def contracted(g: Lowering, a: Factor, b: Factor, needed: str) -> Factor:
    a, b = summed(g, a, needed + b.axes), summed(g, b, needed + a.axes)
    batch = "".join(axis for axis in a.axes if axis in b.axes and axis in needed)
    depth = "".join(axis for axis in a.axes if axis in b.axes and axis not in needed)
    rows = "".join(axis for axis in a.axes if axis not in b.axes)
    columns = "".join(axis for axis in b.axes if axis not in a.axes)
    left = as_matrices(g, stretched(g, a, b, depth), batch, rows, depth)
    right = as_matrices(g, stretched(g, b, a, depth), batch, depth, columns)
    y = product(g, left, right)
    sizes = [g.shape(y, 0, len(batch)), *a.sizes(g, rows), *b.sizes(g, columns)]
    return Factor(g.reshape(y, sizes), batch + rows + columns)


def result_axes(given: str | None, names: str) -> str:
    """With no arrow, they are the ellipsis and then the letters that stand once, in their order."""
    hidden = "".join(axis for axis in ELLIPSIS if axis in names)
    if given is None:
        return hidden + "".join(sorted(x for x in names if x.isalpha() and names.count(x) == 1))
    axes = given.replace("...", hidden)
    if not TERM.fullmatch(given) or len(set(axes)) < len(axes) or not set(axes) <= set(names):
        raise ValueError(f"the result {given!r} of its equation does not follow from its terms")
    return axes


@operator("Einsum")
def einsum(g: Lowering, node: OnnxNode, *inputs: Value) -> Value:
    left, arrow, right = node.get("equation").replace(" ", "").partition("->")
    terms = left.split(",")
    if len(terms) != len(inputs) or not all(inputs):
        raise ValueError(f"its equation has {len(terms)} terms, for {len(inputs)} inputs")
    factors = [Factor(x, spelled_out(term, x.rank)) for term, x in zip(terms, inputs, strict=True)]
    wanted = result_axes(right if arrow else None, "".join(each.axes for each in factors))
    total, *others = (diagonal(g, factor) for factor in factors)
    while others:
        other, *others = others
        total = contracted(g, total, other, wanted + "".join(each.axes for each in others))
    return summed(g, total, wanted).ordered(g, wanted)
