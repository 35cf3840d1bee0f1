"""Collects a plan's steps. Operators are written in its vocabulary."""

from collections.abc import Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np

from .ir import FLOAT, Array, Shape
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

    def view(self, x: Value) -> View:
        if isinstance(x, View):
            return x
        if x.dtype.kind not in "fiub":
            raise TypeError(f"a constant is {x.dtype}, which no step can read")
        x = np.require(x, requirements="A")
        buffer = Buffer(x.nbytes, self.first_constant + len(self.constants))
        self.constants.append(x)
        return View(buffer, 0, x.shape, x.strides, x.dtype)

    def floats(self, x: Value | float) -> View:
        view = x if isinstance(x, View) else self.view(np.asarray(x, FLOAT))
        if view.dtype != FLOAT:
            raise TypeError(f"an input is {view.dtype}, but must be float32")
        return view

    def emit(self, operation: str, out: View, *inputs: Value | None, **options: Any) -> View:
        if out.size:
            views = [None if x is None else self.view(x) for x in inputs]
            self.steps.append(Step(operation, [out, *views], options, self.node))
        return out

    def copy(self, out: Value, x: Value) -> View:
        if x.dtype != out.dtype:
            raise TypeError(f"the inputs mix {x.dtype} and {out.dtype}")
        return self.emit("copy", self.view(out), self.view(x).broadcast(out.shape))

    def compute(self, operation: str, *inputs: Value | float, **options: Any) -> View:
        """An operation on each element, with broadcasting, laid out like its largest input."""
        views = [self.floats(x) for x in inputs]
        shapes = {view.shape for view in views}
        shape = shapes.pop() if len(shapes) == 1 else np.broadcast_shapes(*shapes)
        largest = max(views, key=lambda view: (view.ndim, view.size))
        out = dense(shape, FLOAT, memory_order(largest))
        return self.emit(operation, out, *[view.broadcast(shape) for view in views], **options)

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
        out = dense(shape, parts[0].dtype, memory_order(max(views, key=lambda view: view.size)))
        for part in parts:
            self.copy(narrow(out, axis, range(start, start + part.shape[axis])), part)
            start += part.shape[axis]
        return out
