"""Tensors that exist only when a plan runs: strided views of buffers.

A view always has ONNX's order of axes. "Channels-last" is a matter of its strides alone.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import prod
from typing import NamedTuple, TypeAlias

from .ir import Array, DType, Shape

ARENA = 0
IMAGE_ORDER = (0, 2, 3, 1)  # channels-last
MAX_BYTES = 1 << 48


@dataclass(eq=False, slots=True)
class Buffer:
    """Memory at `offset` from one of a run's bases: the arena, an input, output or constant."""

    size: int
    base: int = ARENA
    offset: int = 0


class View(NamedTuple):
    """Has the few methods of a NumPy array that let one rule serve views and known values."""

    buffer: Buffer
    offset: int
    shape: Shape
    strides: Shape
    dtype: DType

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return prod(self.shape)

    def laid_out(self, shape: Sequence[int], strides: Sequence[int], shift: int = 0) -> "View":
        return View(self.buffer, self.offset + shift, tuple(shape), tuple(strides), self.dtype)

    def transpose(self, axes: Sequence[int]) -> "View":
        return self.laid_out([self.shape[a] for a in axes], [self.strides[a] for a in axes])

    def stretches_to(self, shape: Shape) -> bool:
        for size, wanted in zip(self.shape[::-1], shape[::-1], strict=False):
            if size != 1 and size != wanted:
                return False
        return len(self.shape) <= len(shape)

    def broadcast(self, shape: Shape) -> "View":
        if shape == self.shape:
            return self
        if not self.stretches_to(shape):
            raise ValueError(f"shape {self.shape} does not broadcast to {shape}")
        strides = [stride * (n != 1) for n, stride in zip(self.shape, self.strides, strict=True)]
        return self.laid_out(shape, [0] * (len(shape) - len(strides)) + strides)

    def reshaped(self, shape: Shape) -> "View | None":
        """The same elements in another shape, if strides can describe that."""
        if not self.size:
            return self.laid_out(shape, [0] * len(shape))
        axes = [axis for axis in zip(self.shape, self.strides, strict=True) if axis[0] > 1]
        strides, left, stride = [], 1, self.dtype.itemsize
        for size in reversed(shape):
            while left % size:
                outer_size, outer_stride = axes.pop()
                if left == 1:
                    stride = outer_stride
                elif outer_stride != stride * left:
                    return None
                left *= outer_size
            strides.append(stride)
            left, stride = left // size, stride * size
        return self.laid_out(shape, strides[::-1])


Value: TypeAlias = View | Array


@lru_cache(1024)  # a network has few shapes, and making a plan should cost less than running it
def dense_strides(shape: Shape, item_bytes: int, order: Shape) -> tuple[Shape, int]:
    """The strides, and the bytes in all."""
    strides, size = [0] * len(shape), item_bytes
    for axis in reversed(order or range(len(shape))):
        strides[axis] = size
        size *= shape[axis] or 1
    if size > MAX_BYTES or min(shape, default=0) < 0:
        raise ValueError(f"no tensor can have shape {shape}")
    return tuple(strides), size


def dense(shape: Shape, dtype: DType, order: Shape = (), base: int = ARENA) -> View:
    """A new buffer with no gaps, whose axes lie in memory in `order`, outermost first."""
    strides, size = dense_strides(shape, dtype.itemsize, order)
    return View(Buffer(size, base), 0, shape, strides, dtype)


def memory_order(x: Value) -> Shape:
    """Outermost first. An axis of size 1 goes inside one of equal stride, as lone channels do."""
    keys = [(-abs(stride), -size) for stride, size in zip(x.strides, x.shape, strict=True)]
    return tuple(sorted(range(len(keys)), key=keys.__getitem__))


def narrow(x: Value, axis: int, taken: range) -> Value:
    """`x` at the indices `taken` of one axis, which must all exist."""
    if not isinstance(x, View):
        return x.take(taken, axis) if taken else x[(slice(None),) * axis + (slice(0),)]
    shape, strides = list(x.shape), list(x.strides)
    shape[axis] = len(taken)
    strides[axis] *= taken.step if len(taken) > 1 else 1
    return x.laid_out(shape, strides, taken.start * x.strides[axis] if taken else 0)


def to_axis(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise ValueError(f"there is no axis {axis} among {rank}")
    return axis % rank


def to_axes(axes: Sequence[int], rank: int) -> list[int]:
    resolved = [to_axis(axis, rank) for axis in axes]
    if len(set(resolved)) < len(resolved):
        raise ValueError(f"the axes {axes} repeat")
    return resolved
