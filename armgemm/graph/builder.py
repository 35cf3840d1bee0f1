"""Collects a plan's steps. Operators are written in its vocabulary."""

from collections.abc import Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np

from .ir import FLOAT, HALF, Array, DType, Shape
from .views import Buffer, Value, View, dense, memory_order, narrow


class Step(NamedTuple):
    """One ag_step. No two steps write the same byte of a buffer."""

    operation: str
    views: list[View | None]  # the result, then the inputs
    options: dict[str, Any]
    node: str


class Builder:
    def __init__(self, first_constant: int = 0) -> None:
        self.steps: list[Step] = []
        self.constants: list[Array] = []
        self.first_constant = first_constant  # its index among the bases
        self.node = ""  # the name of the node being lowered
        self.half = False  # whether its results may be float16

    def view(self, x: Value) -> View:
        if isinstance(x, View):
            return x
        if x.dtype.kind not in "fiub":
            raise TypeError(f"a constant is {x.dtype}, which no step can read")
        x = np.require(x, requirements="A")
        buffer = Buffer(x.nbytes, self.first_constant + len(self.constants))
        self.constants.append(x)
        return View(buffer, 0, x.shape, x.strides, x.dtype)

    def reals(self, x: Value | float) -> View:
        """For a step that reads both float32 and float16."""
        view = x if isinstance(x, View) else self.view(np.asarray(x, FLOAT))
        if view.dtype not in (FLOAT, HALF):
            raise TypeError(f"an input is {view.dtype}, but must be float32")
        return view

    def floats(self, x: Value | float, dtype: DType = FLOAT) -> View:
        """For a step that reads only `dtype`."""
        if isinstance(x, View) and x.dtype is dtype:
            return x
        return self.cast(self.reals(x), dtype)

    def cast(self, x: View, dtype: DType) -> View:
        if x.dtype == dtype:
            return x
        return self.emit("cast", dense(x.shape, dtype, memory_order(x)), x)

    def result_type(self, inputs: Sequence[Value]) -> DType:
        """Of a step on reals. What the model's inputs alone give is rounded only for a layer."""
        return HALF if self.half and any(x.dtype == HALF for x in inputs) else FLOAT

    def add(self, operation: str, views: list[Any], options: dict[str, Any]) -> None:
        if 0 not in views[0].shape:
            self.steps.append(Step(operation, views, options, self.node))

    def emit(self, operation: str, out: View, *inputs: Value | None, **options: Any) -> View:
        self.add(operation, [out, *[x if x is None else self.view(x) for x in inputs]], options)
        return out

    def copy(self, out: Value, x: Value) -> View:
        same = x.dtype == out.dtype
        if not same and {x.dtype, out.dtype} != {FLOAT, HALF}:
            raise TypeError(f"the inputs mix {x.dtype} and {out.dtype}")
        source = self.view(x).broadcast(out.shape)
        return self.emit("copy" if same else "cast", self.view(out), source)

    def compute(self, operation: str, *inputs: Value | float, **options: Any) -> View:
        """An operation on each element of some reals."""
        views = [self.reals(x) for x in inputs]
        return self.map(operation, views, self.result_type(views), options)

    def map(self, operation: str, views: list[View], dtype: DType, options: dict[str, Any]) -> View:
        """The inputs broadcast, and the result is laid out like the largest."""
        largest = max(views, key=lambda view: (len(view.shape), prod(view.shape)))
        shape = largest.shape
        for view in views:
            if view.shape != shape and not view.stretches_to(shape):
                shape = np.broadcast_shapes(shape, view.shape)
        out = dense(shape, dtype, memory_order(largest))
        self.add(operation, [out, *[view.broadcast(shape) for view in views]], options)
        return out

    def reshape(self, x: Value, sizes: Sequence[int]) -> Value:
        shape = tuple(sizes)
        if shape == x.shape:
            return x
        if prod(shape) != x.size or min(shape, default=0) < 0:
            raise ValueError(f"shape {x.shape} cannot become {shape}")
        if not isinstance(x, View):
            return x.reshape(shape)
        return x.reshaped(shape) or self.reshape(self.copy(dense(x.shape, x.dtype), x), shape)

    def broadcast(self, x: Value, shape: Shape) -> Value:
        return x.broadcast(shape) if isinstance(x, View) else np.broadcast_to(x, shape)

    def concat(self, parts: Sequence[Value], axis: int) -> Value:
        """Copies the parts. `memory.elide_copies` then has them made in place, where it can."""
        if len(parts) == 1:
            return parts[0]
        views = [part for part in parts if isinstance(part, View)]
        if not views:
            return np.concatenate([np.asarray(part) for part in parts], axis)
        if len({(x.ndim, x.shape[:axis], x.shape[axis + 1 :]) for x in parts}) > 1:
            raise ValueError(f"shapes {[x.shape for x in parts]} do not join on axis {axis}")
        shape, start = list(parts[0].shape), 0
        shape[axis] = sum(part.shape[axis] for part in parts)
        dtype = self.result_type(views) if parts[0].dtype in (FLOAT, HALF) else parts[0].dtype
        out = dense(tuple(shape), dtype, memory_order(max(views, key=lambda view: view.size)))
        for part in parts:
            self.copy(narrow(out, axis, range(start, start + part.shape[axis])), part)
            start += part.shape[axis]
        return out
