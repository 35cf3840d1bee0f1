"""Where a plan's buffers go: inside one another if that saves a copy, and then into the arena."""

from bisect import insort
from typing import NamedTuple

from .builder import Step
from .views import ARENA, Buffer, View

ALIGNMENT = 64
Lives = dict[Buffer, list[int]]  # the first and the last step to use each, in order of the first


class Embedding(NamedTuple):
    """A buffer cut into rows of `row` bytes, which lie `pitch` apart from the start of `target`."""

    target: View
    row: int
    pitch: int

    def spread(self, distance: int) -> int:
        return distance // self.row * self.pitch

    def move(self, view: View) -> View | None:
        """None if an axis of the view runs from one row into the next."""
        start = low = high = view.offset % self.row
        strides = []
        for size, stride in zip(view.shape, view.strides, strict=True):
            if stride % self.row:
                reach = stride * (size - 1)
                low, high = low + min(reach, 0), high + max(reach, 0)
            strides.append(stride if stride % self.row else self.spread(stride))
        if low < 0 or high >= self.row:
            return None
        return self.target.laid_out(view.shape, strides, self.spread(view.offset) + start)


def embedding(target: View, source: View) -> Embedding | None:
    """How the buffer of `source`, if that is all of it, can lie where it is copied to."""
    item = reach = source.dtype.itemsize
    found = Embedding(target, source.buffer.size, source.buffer.size)
    for stride, size, wanted in sorted(
        zip(source.strides, source.shape, target.strides, strict=True)
    ):
        if size == 1:
            continue
        if stride != reach:
            return None
        reach *= size
        if stride < found.row and wanted != stride:
            found = Embedding(target, stride, wanted)
            if stride == item:  # the step that makes it would have to scatter its elements
                return None
        if stride >= found.row and wanted != found.spread(stride):
            return None
    return found if reach == source.buffer.size and source.buffer.base == ARENA else None


def elide_copies(steps: list[Step]) -> list[Step]:
    """Has the parts of a Concat, and the model's outputs, computed where they are wanted."""
    copied = [view for step in steps if step.operation == "copy" for view in step.views if view]
    users: dict[Buffer, list[tuple[Step, int]]] = {view.buffer: [] for view in copied}
    for step in steps:
        for index, view in enumerate(step.views):
            if view and view.buffer in users:
                users[view.buffer].append((step, index))

    def elide(target: View | None, source: View | None) -> bool:
        if not (target and source and (place := embedding(target, source))):
            return False
        uses = users[source.buffer]
        moved = [place.move(view) for step, index in uses if (view := step.views[index])]
        if None in moved:
            return False
        for (step, index), view in zip(uses, moved, strict=True):
            step.views[index] = view
        users[target.buffer] += uses
        return True

    return [step for step in steps if not (step.operation == "copy" and elide(*step.views))]


def lifetimes(steps: list[Step]) -> Lives:
    lives: Lives = {}
    for time, step in enumerate(steps):
        for view in step.views:
            if view and view.buffer.base == ARENA:
                lives.setdefault(view.buffer, [time, time])[1] = time
    return lives


def place_buffers(lives: Lives) -> int:
    """Gives each buffer the lowest offset that is free while it lives. Returns the arena's size."""
    taken: list[tuple[int, int, int]] = []  # start, end and the time of the last use
    total = 0
    for buffer, (first, last) in lives.items():
        taken = [span for span in taken if span[2] >= first]
        size, offset = -(-buffer.size // ALIGNMENT) * ALIGNMENT, 0
        for start, end, _ in taken:
            if offset + size <= start:
                break
            offset = end
        insort(taken, (offset, offset + size, last))
        buffer.offset, total = offset, max(total, offset + size)
    return total
