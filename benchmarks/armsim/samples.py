"""A region as the plugin samples it, and the file that keeps such regions."""

import gzip
import json
import sys
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

Trace = list[tuple[str, str]]  # each region's name, and the text that the plugin wrote for it


class Kind(IntEnum):
    """What asked for a line. plugin/trace.h has the same list."""

    LOAD = 0
    STORE = 1
    WHOLE_STORE = 2  # the first of stores that overwrite the line, which need not be fetched
    PREFETCH = 3
    L2_PREFETCH = 4
    FIRST_USE = 5  # of a line that software prefetched


class Event(NamedTuple):
    instruction: int  # its index in the window; negative before it
    line: int
    kind: int
    level: int  # 0 if L2 has the line, and 1 if it comes from memory


class Period(NamedTuple):
    """An equal share of a region. Only an in-order core has mispredictions and events."""

    instructions: int
    fills: list[int]  # lines, counted at the levels of Core.bytes_per_cycle
    words: list[int]  # the window: the period's first instructions
    mispredictions: int
    events: list[Event]

    @classmethod
    def parse(cls, line: str) -> "Period":
        counts, (mispredictions, *notes) = (list(map(int, x.split())) for x in line.split(";"))
        events = [Event(*notes[start : start + 4]) for start in range(0, len(notes), 4)]
        return cls(counts[0], counts[1:4], counts[4:], mispredictions, events)


def parse_region(name: str, text: str) -> list[Period]:
    other_threads, *lines = text.splitlines()
    periods = [Period.parse(line) for line in lines]
    if int(other_threads) > sum(period.instructions for period in periods) / 100:
        sys.exit(f"{name}: other threads did part of the work; model one thread only")
    return periods


def save(trace: Trace, core: str, path: Path) -> None:
    path.write_bytes(gzip.compress(json.dumps({"core": core, "regions": trace}).encode(), 1))


def load(core: str, path: Path) -> Trace:
    kept = json.loads(gzip.decompress(path.read_bytes()))
    if kept["core"] != core:
        sys.exit(f"{path} was traced with --core {kept['core']}, not {core}")
    return [(name, text) for name, text in kept["regions"]]
