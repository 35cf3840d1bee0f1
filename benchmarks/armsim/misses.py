"""How long an in-order core waits for the lines that miss L1.

A line comes from level 0, the second cache, or from level 1, memory.
"""

from collections import deque
from collections.abc import Sequence
from math import inf
from typing import NamedTuple

from cores import LINE_BYTES, InOrder
from samples import Event, Kind

MAX_STRIDE = 4  # that the hardware prefetcher follows, in lines
SHADOW = 8  # loads that miss within so many instructions wait together
MAX_MISSES, MAX_PREFETCHES = 3, 8  # that can be under way


class Arrival(NamedTuple):
    time: float
    level: int  # to blame for the wait


class Prefetcher:
    """Three misses at one short stride start a stream, which then keeps ahead of the loads."""

    def __init__(self, design: InOrder) -> None:
        self.ahead = design.ahead
        self.requested: dict[int, float] = {}  # when it asked for each line
        self.strays: deque[int] = deque(maxlen=2 * design.streams)  # recent misses of no stream
        self.streams: deque[tuple[int, int]] = deque(maxlen=design.streams)  # next line, stride

    def stride_to(self, line: int) -> int:
        """The stride of the stream that the line continues or starts, or else 0."""
        for next_line, stride in self.streams:
            if next_line == line:
                self.streams.remove((next_line, stride))
                return stride
        for stray in reversed(self.strays):
            stride = line - stray
            if 0 < abs(stride) <= MAX_STRIDE and stray - stride in self.strays:
                return stride
        return 0

    def train(self, line: int, now: float) -> None:
        if stride := self.stride_to(line):
            self.streams.append((line + stride, stride))
            for step in range(1, self.ahead + 1):
                self.requested.setdefault(line + step * stride, now)
        else:
            self.strays.append(line)


class Memory:
    """The buses and queues behind L1."""

    def __init__(self, design: InOrder, bytes_per_cycle: Sequence[float]) -> None:
        self.design = design
        self.prefetcher = Prefetcher(design)
        self.transfer_cycles = [LINE_BYTES / rate for rate in bytes_per_cycle]
        self.taken = set[int](), set[int]()  # each bus's turns, which last one transfer
        self.prefetched: dict[int, Arrival] = {}  # by software
        # When each of the latest ends. A new one waits for the oldest.
        self.stores = deque([-inf] * MAX_MISSES, MAX_MISSES)
        self.prefetches = deque([-inf] * MAX_PREFETCHES, MAX_PREFETCHES)
        # The loads that are waiting together.
        self.group_instruction, self.group_time, self.group_size = -inf, 0.0, 0

    def transfer(self, time: float, level: int, lines: int = 1) -> float:
        """Takes the bus's next free turns, and returns when they end."""
        turn = int(time // self.transfer_cycles[level])
        for _ in range(lines):
            while turn in self.taken[level]:
                turn += 1
            self.taken[level].add(turn)
        return (turn + 1) * self.transfer_cycles[level]

    def fetch(self, time: float, level: int, lines: int = 1) -> float:
        return max(self.transfer(time, level, lines), time + self.design.latency[level])

    def prefetch(self, event: Event, now: float) -> Arrival:
        start = max(now, self.prefetches[0])
        end = self.fetch(self.prefetcher.requested.pop(event.line, start), event.level)
        self.prefetches.append(end)
        self.prefetched[event.line] = Arrival(end, event.level)
        if event.kind == Kind.PREFETCH and self.design.hints_train:
            self.prefetcher.train(event.line, now)
        return Arrival(start, event.level)

    def store(self, event: Event, now: float) -> Arrival:
        """A store is buffered. Its line is written back, and first fetched unless it is whole."""
        start = max(now, self.stores[0])
        if event.kind == Kind.WHOLE_STORE:
            self.stores.append(self.transfer(start, event.level))
        else:
            self.stores.append(self.fetch(start, event.level, lines=2))
        return Arrival(start, event.level)

    def load(self, event: Event, now: float) -> Arrival:
        asked = self.prefetcher.requested.pop(event.line, None)
        if asked is None:
            is_near = event.instruction - self.group_instruction < SHADOW
            if not is_near or self.group_size == MAX_MISSES:
                self.group_instruction, self.group_time, self.group_size = event.instruction, now, 0
            self.group_size += 1
            asked = self.group_time
        self.prefetcher.train(event.line, now)
        fetched = Arrival(self.fetch(asked, event.level), event.level)
        return max(fetched, self.prefetched.pop(event.line, Arrival(now, event.level)))

    def wait(self, event: Event, now: float) -> Arrival:
        """When the event's instruction can go on."""
        if event.kind == Kind.LOAD:
            return self.load(event, now)
        if event.kind == Kind.FIRST_USE:
            return self.prefetched.pop(event.line, Arrival(now, 0))
        if event.kind in (Kind.PREFETCH, Kind.L2_PREFETCH):
            return self.prefetch(event, now)
        return self.store(event, now)


def replay(memory: Memory, issued: list[int], events: list[Event]) -> tuple[list[float], list[int]]:
    """The cycles that a window waits for each level, and the lines that it asks of each."""
    waits, lines, frozen = [0.0, 0.0], [0, 0], 0.0
    for event in events:
        index = event.instruction
        if index >= len(issued):
            break
        # Events from before the window only prime the prefetcher and the queues. They are placed
        # at the window's own pace.
        now = frozen + (issued[index] if index >= 0 else index * issued[-1] / len(issued))
        arrival = memory.wait(event, now)
        wait = max(arrival.time - now, 0)
        frozen += wait
        if index >= 0:
            waits[arrival.level] += wait
            lines[event.level] += event.kind != Kind.FIRST_USE
    return waits, lines
