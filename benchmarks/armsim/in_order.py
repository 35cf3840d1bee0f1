"""An in-order, dual-issue core: the Cortex-A53 and A55.

``schedule`` issues a window of instructions as if every load hit. A miss freezes the whole
pipeline, so misses.py can then replay the window's misses on that timeline and add the waits.
"""

from collections import Counter, defaultdict

from cores import LINE_BYTES, Core, InOrder
from decoding import VECTORS, Op, decode
from estimate import Estimate, half_overlapped
from misses import Memory, replay
from samples import Period

MISPREDICTION_CYCLES = 8
LEVELS = ("L2", "memory")


def can_pair(leader: Op | None, op: Op) -> bool:
    if leader is None or op.cycles > 1 or op.halves == 2 or leader.halves + op.halves > 2:
        return False
    return not op.port or op.port != leader.port


def schedule(design: InOrder, window: list[str]) -> tuple[list[int], Counter[str]]:
    """The cycle in which each instruction issues, and what the cycles went on."""
    ready = [0] * (VECTORS + 64)  # the cycle in which each slot has its value
    adder_taken: set[int] = set()  # the cycles in which an earlier FMA has the vector adder
    leader: Op | None = None  # the last instruction, if another may still join it
    next_free = 0  # the first cycle in which nothing has issued
    vector_free = 0
    issued: list[int] = []
    spent = Counter(vector=0, accesses=0, operands=0, adder=0)
    for instruction in window:
        op = decode(design, instruction)
        start = issued[-1] if can_pair(leader, op) else next_free

        # Wait for the vector unit, then for the operands, and then for the adder.
        if op.halves and vector_free > start:
            spent["vector"] += vector_free - max(start, next_free)
            start = vector_free
        for slot, needed in op.reads:
            if ready[slot] - needed > start:
                start = ready[slot] - needed
        if start > next_free:
            spent["operands"] += start - max(next_free, vector_free if op.halves else 0)
        if op.adder == 0 and design.split_fma:
            while not adder_taken.isdisjoint(range(start, start + op.cycles)):
                spent["adder"] += start >= next_free
                start += 1
        elif op.adder and op.halves == 2:
            adder_taken.add(start + op.adder)

        leader = None
        if start >= next_free:  # it has not paired, so the cycle is charged to it
            next_free = start + op.cycles
            if op.cycles == 1:
                leader = op
            if op.port in ("load", "store"):
                spent["accesses"] += op.cycles
            elif op.halves and not op.port:
                spent["vector"] += 1
        if op.hold > 1:
            vector_free = start + op.hold
        for slot, latency in op.writes:
            ready[slot] = start + latency
        issued.append(start)
    spent["scalar"] = next_free - spent.total()
    return issued, spent


def estimate(core: Core, periods: list[Period], windows: list[list[str]]) -> Estimate:
    design = core.pipeline
    assert isinstance(design, InOrder)
    spent: dict[str, float] = defaultdict(float)
    waits, sampled_lines = [0.0, 0.0], [0.0, 0.0]
    for period, window in zip(periods, windows, strict=True):
        weight = period.instructions / len(window)
        issued, causes = schedule(design, window)
        for cause, cycles in causes.items():
            spent[cause] += weight * cycles
        spent["branches"] += period.mispredictions * MISPREDICTION_CYCLES
        waited, asked = replay(Memory(design, core.bytes_per_cycle), issued, period.events)
        for level in range(len(LEVELS)):
            waits[level] += weight * waited[level]
            sampled_lines[level] += weight * asked[level]

    # Misses come in bursts, so the windows give only the wait for each: their number is exact.
    lines = [sum(period.fills[level] for period in periods) for level in range(len(LEVELS))]
    for level, cause in enumerate(LEVELS):
        sampled = sampled_lines[level]
        spent[cause] = lines[level] * (waits[level] / sampled if sampled else design.latency[level])

    total, memory = sum(spent.values()), spent["L2"] + spent["memory"]
    bus = lines[-1] * LINE_BYTES / core.bytes_per_cycle[-1]
    on_four = half_overlapped((total - spent["memory"]) / 4, bus)
    return Estimate(total, total - memory, memory, on_four, spent)
