"""Sequences and optional values. Both exist only while the model is compiled."""

import numpy as np

from ....interface import DType
from ...builder import to_axis
from ...control import as_condition
from ...graph import FLOAT, INT64, Value
from ...inference import UnsupportedError
from ..lowering import Lowering, Tensor, is_short
from ..nodes import OnnxNode, ValueList
from ..registry import SEQUENCE_OPERATORS, operator
from ..tensors import dtype_of
from .control import graph_of
from .movement import split_by_sizes

MAX_ITEMS = 10_000  # each of which is some nodes


def check_count(count: int) -> None:
    if count > MAX_ITEMS:
        raise UnsupportedError(f"a sequence of over {MAX_ITEMS} tensors")


def sequence_of(dtype: DType, items: list[Value]) -> ValueList:
    check_count(len(items))
    return ValueList(dtype, (), items=items)


def check_items(dtype: DType, *items: Value | None) -> None:
    if any(not item or item.dtype != dtype for item in items):
        raise ValueError(f"each tensor of the sequence must be {dtype}")


def items_of(g: Lowering, sequence: ValueList) -> list[Value]:
    if sequence.stacked:
        g.known_size(*sequence.stacked, "the length of its sequence")
    return sequence.items


def place_in(g: Lowering, sequence: ValueList, position: Value, last: int) -> int:
    """From the front. A position may count from the back."""
    if position.dtype.kind != "i" or position.size != 1:
        raise ValueError("its position must be one integer")
    place, count = int(g.known(position, "position").item()), len(sequence.items)
    if not -count <= place <= last:
        raise ValueError(f"there is no position {place} in a sequence of {count}")
    return place + count if place < 0 else place


@operator("SequenceEmpty")
def empty(g: Lowering, node: OnnxNode) -> Tensor:
    dtype = dtype_of(node.get("dtype", 1))
    return Tensor(sequence_of(FLOAT if is_short(dtype) else dtype, []), dtype)


@operator("SequenceConstruct")
def construct(g: Lowering, node: OnnxNode, first: Value, *others: Value) -> Value:
    check_items(first.dtype, *others)
    return sequence_of(first.dtype, [first, *others])


@operator("SplitToSequence")
def split(g: Lowering, node: OnnxNode, x: Value, given: Value | None = None) -> Value:
    axis = to_axis(node.get("axis", 0), x.rank)
    if given and given.rank and (listed := g.integers(node, "split", given)):
        count = g.known_size(listed, 0, "the number of its parts")
        check_count(count)
        sizes = [g.slice(listed, 0, index, index + 1) for index in range(count)]
        return sequence_of(x.dtype, split_by_sizes(g, x, axis, sizes))
    (step,) = g.known_integers(node, "split", given) or [1]
    if step < 1:
        raise ValueError(f"its parts have size {step}, which must be positive")
    is_open = step == 1 and x.shape[axis] is None
    starts = range(0, 0 if is_open else g.known_size(x, axis, "the number of its parts"), step)
    check_count(len(starts))
    parts = [g.slice(x, axis, start, start + step) for start in starts]
    keeps_axis = given is not None or bool(node.get("keepdims", 1))
    sequence = sequence_of(x.dtype, [y if keeps_axis else g.squeeze(y, [axis]) for y in parts])
    if step == 1:
        whole = g.unsqueeze(x, [axis + 1]) if keeps_axis else x
        sequence.stacked = whole, axis
    return sequence


@operator("SequenceAt", table=SEQUENCE_OPERATORS)
def item_at(g: Lowering, node: OnnxNode, sequence: ValueList, position: Value) -> Value:
    if sequence.stacked and (position.constant is None or not sequence.items):
        return g.gather(*sequence.stacked, g.scalar(position))
    return sequence.items[place_in(g, sequence, position, len(sequence.items) - 1)]


@operator("SequenceInsert", table=SEQUENCE_OPERATORS)
def insert(
    g: Lowering, node: OnnxNode, sequence: ValueList, x: Value, position: Value | None = None
) -> Value:
    check_items(sequence.dtype, x)
    items = list(items_of(g, sequence))
    items.insert(place_in(g, sequence, position, len(items)) if position else len(items), x)
    return sequence_of(sequence.dtype, items)


@operator("SequenceErase", table=SEQUENCE_OPERATORS)
def erase(g: Lowering, node: OnnxNode, sequence: ValueList, position: Value | None = None) -> Value:
    items = list(items_of(g, sequence))
    del items[place_in(g, sequence, position or g.constant(-1, INT64), len(items) - 1)]
    return sequence_of(sequence.dtype, items)


@operator("SequenceLength", table=SEQUENCE_OPERATORS)
def length(g: Lowering, node: OnnxNode, sequence: ValueList) -> Value:
    if sequence.stacked:
        return g.scalar(g.size(*sequence.stacked))
    return g.constant(len(sequence.items), INT64)


def join_stacked(g: Lowering, whole: Value, stacked_axis: int, axis: int, is_new: bool) -> Value:
    """This is how PyTorch stacks the results that a scripted loop appends to a list."""
    place = to_axis(axis, whole.rank - (not is_new))
    y = g.move_axis(whole, stacked_axis, place)
    if is_new:
        return y
    return g.reshape(y, [g.shape(y, 0, place), g.count(y, place, place + 2), g.shape(y, place + 2)])


@operator("ConcatFromSequence", table=SEQUENCE_OPERATORS, choices={"new_axis": (0, 1)})
def join(g: Lowering, node: OnnxNode, sequence: ValueList) -> Value:
    axis, parts = node.get("axis"), sequence.items
    if sequence.stacked:
        return join_stacked(g, *sequence.stacked, axis, bool(node.get("new_axis")))
    if not parts:
        raise ValueError("its sequence is empty")
    return g.concat(
        [g.unsqueeze(x, [axis]) for x in parts] if node.get("new_axis") else parts, axis
    )


@operator("Identity", table=SEQUENCE_OPERATORS)
def same(g: Lowering, node: OnnxNode, sequence: ValueList) -> Value:
    return sequence


@operator("SequenceMap", table=SEQUENCE_OPERATORS)
def map_items(g: Lowering, node: OnnxNode, first: ValueList, *others: Value) -> list[Value]:
    """Any other input is a sequence as long as the first, or one tensor for all its items."""
    body, count = graph_of(node, "body"), len(items_of(g, first))
    columns = [
        items_of(g, x) if isinstance(x, ValueList) else [x] * count for x in (first, *others)
    ]
    if not all(others) or any(len(column) != count for column in columns):
        raise ValueError("its inputs must all be given, and its sequences be equally long")
    if not count:
        return [sequence_of(port.dtype, []) for port in body.outputs]
    rows = [g.inline(body, row) for row in zip(*columns, strict=True)]
    return [sequence_of(items[0].dtype, list(items)) for items in zip(*rows, strict=True)]


@operator("Loop", table=SEQUENCE_OPERATORS)
def unroll(
    g: Lowering, node: OnnxNode, trips: Value | None, condition: Value | None, *given: Value
) -> list[Value]:
    """A loop that carries a sequence, as one that appends to a list does, is written out."""
    body, carried = graph_of(node, "body"), list(given)
    if not all(carried) or len(body.outputs) <= len(carried):
        raise ValueError("each carried value must be given, and be an output of its body")
    limit = g.known(g.scalar(trips), "count of trips").item() if trips else np.inf
    goes_on, rows = as_condition(g, condition or g.constant(True)), list[list[Value]]()
    while len(rows) < limit and g.known(goes_on, "condition"):
        g.unrolled_trips += 1
        if g.unrolled_trips > MAX_ITEMS:
            raise UnsupportedError(f"over {MAX_ITEMS} trips of loops that carry sequences")
        inputs = [g.constant(len(rows), INT64), goes_on, *carried]
        verdict, *results = g.inline(body, inputs, gives_sequences=True)
        goes_on = as_condition(g, verdict) if condition else goes_on
        carried = results[: len(carried)]
        rows.append(results[len(carried) :])
    if not rows and any(node.outputs[len(carried) :]):
        raise UnsupportedError("stacked outputs of no trips, beside a sequence")
    if any(isinstance(x, ValueList) for row in rows for x in row):
        raise ValueError("it cannot stack sequences")
    columns = zip(*rows, strict=True)
    return carried + [g.concat([g.unsqueeze(x, [0]) for x in column], 0) for column in columns]


# ---- An optional value that is there is the value itself.


@operator("Optional", "OptionalGetElement")
@operator("Optional", "OptionalGetElement", table=SEQUENCE_OPERATORS)
def optional(g: Lowering, node: OnnxNode, x: Value | ValueList | None = None) -> Value:
    if x is None:
        raise UnsupportedError("an optional value that is empty")
    return x


@operator("OptionalHasElement")
@operator("OptionalHasElement", table=SEQUENCE_OPERATORS)
def is_there(g: Lowering, node: OnnxNode, x: Value | ValueList | None = None) -> Value:
    return g.constant(x is not None)
