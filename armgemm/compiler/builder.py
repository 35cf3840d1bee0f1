"""Adds nodes to a graph, inferring each and folding it if it can. Operators are made of these."""

from collections.abc import Iterable, Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ..interface import DType
from . import primitives as p
from .graph import BOOL, INT64, UINT8, Label, Node, Primitive, Stage, Value
from .inference import constant_value, evaluate, infer

Operand: TypeAlias = Value | float  # a number takes the type of the other operands
Size: TypeAlias = Value | int  # a list of int64, or one of them

MAX_SHARED_BYTES = 64  # of the constants that are one Value wherever they are equal
END = 2**63 - 1  # of any slice


def to_axis(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise ValueError(f"there is no axis {axis} among {rank}")
    return axis % rank


def to_axes(axes: Iterable[int], rank: int) -> tuple[int, ...]:
    resolved = tuple(to_axis(axis, rank) for axis in axes)
    if len(set(resolved)) < len(resolved):
        raise ValueError(f"the axes {list(resolved)} repeat")
    return resolved


class Builder:
    def __init__(self, folds_dequantizing: bool = False) -> None:
        """Quantized weights must stay as they are until their layers have been found."""
        self.nodes: list[Node] = []
        self.label = Label("", "")  # of the nodes that it adds
        self.folds_dequantizing = folds_dequantizing
        # Equal constants are one Value, so that nodes which share weights share their packing.
        self.shared: dict[object, Value] = {}
        self.folded: dict[object, list[Value]] = {}

    def constant(self, given: ArrayLike, dtype: DTypeLike | None = None) -> Value:
        array = np.asarray(given, dtype)
        if not array.flags.aligned:
            array = array.copy()
        if array.nbytes > MAX_SHARED_BYTES or array.dtype.hasobject:
            return constant_value(array)
        key = array.dtype, array.shape, array.tobytes()
        return self.shared.get(key) or self.shared.setdefault(key, constant_value(array))

    def add_all(self, op: Primitive, *inputs: Value | None) -> list[Value]:
        waits = (
            isinstance(op, p.Map) and op.function == "dequantize" and not self.folds_dequantizing
        )
        if not waits and all(value.constant is not None for value in inputs if value):
            if (op, inputs) not in self.folded:
                self.folded[op, inputs] = evaluate(op, inputs)
            return self.folded[op, inputs]
        results = infer(op, inputs)
        if (partial := results[0].partial) and partial.is_known.all():
            return [self.constant(partial.values)]
        self.nodes.append(Node(op, list(inputs), results, self.label))
        return results

    def add(self, op: Primitive, *inputs: Value | None) -> Value:
        return self.add_all(op, *inputs)[0]

    # ---- By element

    def map(self, function: str, *operands: Operand) -> Value:
        typed = operands[1:] if function == "where" else operands
        dtype = next((each.dtype for each in typed if isinstance(each, Value)), None)
        values = [x if isinstance(x, Value) else self.constant(x, dtype) for x in operands]
        return self.add(p.Map(function, len(values)), *values)

    def cast(self, x: Value, dtype: DType) -> Value:
        if x.dtype == dtype:
            return x
        return (
            self.map("not_equal", x, 0) if dtype == BOOL else self.add(p.Map("cast", 1, dtype), x)
        )

    def reduce(self, function: str, x: Value, axes: Iterable[int]) -> Value:
        """The axes stay, with size 1."""
        return self.add(p.Reduce(function, tuple(axes)), x)

    def require(self, x: Value, condition: Value, message: str) -> Value:
        """`x`, but an error unless the one bool is true."""
        if condition.number() == 1:
            return x
        words = self.constant(np.frombuffer(message.encode(), UINT8))
        return self.add(p.Require(), x, condition, words)

    # ---- Shapes

    def sizes(self, sizes: Sequence[Size]) -> Value:
        """One list of them all."""
        numbers = [size for size in sizes if not isinstance(size, Value)]
        if len(numbers) == len(sizes):
            return self.constant(numbers, INT64)
        return self.concat([x if isinstance(x, Value) else self.sizes([x]) for x in sizes], 0)

    def shape(self, x: Value, start: int = 0, end: int | None = None) -> Value:
        """x.shape[start:end]"""
        axes = range(x.rank)[start:end]
        fixed = [size for axis in axes if (size := x.shape[axis]) is not None]
        if len(fixed) == len(axes):
            return self.sizes(fixed)
        whole = self.add(p.ShapeOf(), x)
        return whole if len(axes) == x.rank else self.slice(whole, 0, axes.start, axes.stop)

    def size(self, x: Value, axis: int) -> Value:
        """As a list of one."""
        first = to_axis(axis, x.rank)
        return self.shape(x, first, first + 1)

    def count(self, x: Value, start: int = 0, end: int | None = None) -> Value:
        """The product of x.shape[start:end], as a list of one."""
        return self.reduce("product", self.shape(x, start, end), [0])

    def arange(self, count: Size) -> Value:
        zero, one = self.sizes([0]), self.sizes([1])
        return self.add(p.Iota(), zero, self.sizes([count]), one)

    # ---- Movement

    def reshape(self, x: Value, sizes: Sequence[Size], copies: Iterable[int] = ()) -> Value:
        return self.add(p.Reshape(tuple(copies)), x, self.sizes(sizes))

    def with_axes(self, x: Value, sources: Sequence[int]) -> Value:
        """Each axis of the result is that of `x` in `sources`, or for -1 a new one of size 1."""
        if list(sources) == list(range(x.rank)):
            return x
        return self.reshape(x, [1 if source < 0 else 0 for source in sources], sources)

    def squeeze(self, x: Value, axes: Iterable[int]) -> Value:
        dropped = to_axes(axes, x.rank)
        return self.with_axes(x, [axis for axis in range(x.rank) if axis not in dropped])

    def unsqueeze(self, x: Value, axes: Sequence[int]) -> Value:
        sources = list(range(x.rank))
        for axis in sorted(to_axes(axes, x.rank + len(axes))):
            sources.insert(axis, -1)
        return self.with_axes(x, sources)

    def scalar(self, x: Value) -> Value:
        """Of a tensor of one element."""
        return self.with_axes(x, [])

    def along(self, vector: Value, axis: int, rank: int) -> Value:
        """A list, shaped to broadcast along one axis of a tensor."""
        if vector.rank != 1:
            raise ValueError(f"an input has shape {vector.shape}, but must be a list")
        return self.with_axes(vector, [0] + [-1] * (rank - 1 - to_axis(axis, rank)))

    def transpose(self, x: Value, axes: Iterable[int]) -> Value:
        order = to_axes(axes, x.rank)
        return x if order == tuple(range(x.rank)) else self.add(p.Transpose(order), x)

    def swap_last(self, x: Value) -> Value:
        return self.transpose(x, [*range(x.rank - 2), -1, -2])

    def slice(self, x: Value, axis: int, start: Size, end: Size = END, step: Size = 1) -> Value:
        bounds = [self.sizes([each]) for each in (start, end, step)]
        return self.add(p.Slice((to_axis(axis, x.rank),)), x, *bounds)

    def broadcast(self, x: Value, sizes: Sequence[Size]) -> Value:
        return self.add(p.Broadcast(), x, self.sizes(sizes))

    def concat(self, parts: Sequence[Value], axis: int) -> Value:
        joined = to_axis(axis, parts[0].rank)
        return parts[0] if len(parts) == 1 else self.add(p.Concat(joined), *parts)

    def move_axis(self, x: Value, source: int, destination: int) -> Value:
        order = list(range(x.rank))
        order.insert(to_axis(destination, x.rank), order.pop(to_axis(source, x.rank)))
        return self.transpose(x, order)

    def flip(self, x: Value, axis: int) -> Value:
        return self.slice(x, axis, -1, -END, -1)

    def full(self, sizes: Sequence[Size], number: float, dtype: DType) -> Value:
        return self.broadcast(self.constant(number, dtype), sizes)

    # ---- Indexing

    def indices(self, x: Value) -> Value:
        """Integers of any type as int64. Inference refuses the rest."""
        return self.cast(x, INT64) if x.dtype.kind in "iu" else x

    def places(self, x: Value, axis: int) -> Value:
        """Each element's index along an axis, shaped to broadcast with `x`."""
        return self.along(self.arange(self.size(x, axis)), axis, x.rank)

    def widened(self, x: Value) -> Value:
        """In a type that the primitives scatter, topk and cumsum can compute in."""
        return self.cast(x, INT64) if x.dtype.kind in "biu" and x.dtype.itemsize < 8 else x

    def gather(self, table: Value, axis: int, *indices: Value, elementwise: bool = False) -> Value:
        op = p.Gather(to_axis(axis, table.rank), elementwise)
        return self.add(op, table, *map(self.indices, indices))

    def scatter(
        self,
        table: Value,
        axis: int,
        updates: Value,
        *indices: Value,
        elementwise: bool = False,
        reduction: str = "none",
    ) -> Value:
        op, dtype = p.Scatter(to_axis(axis, table.rank), elementwise, reduction), table.dtype
        if reduction != "none" and updates.dtype == dtype:
            table, updates = self.widened(table), self.widened(updates)
        return self.cast(self.add(op, table, updates, *map(self.indices, indices)), dtype)

    def counted_rows(self, op: p.NonZero | p.Nms, *inputs: Value | None) -> Value:
        """Those that are set, of a primitive that gives rows and their count."""
        rows, count = self.add_all(op, *inputs)
        return self.slice(rows, 0, 0, count)

    # ---- Products

    def matmul(self, a: Value, b: Value) -> Value:
        is_layer = b.stage == Stage.CONSTANTS and b.rank == 2
        return self.add(p.Dense() if is_layer else p.MatMul(), a, b)
