"""An out-of-order core: llvm-mca schedules each window, and cache fills add a bandwidth cost.

There are no branch misses, TLB, set conflicts or prefetcher.
"""

import re

from cores import LINE_BYTES, Core, OutOfOrder
from estimate import Estimate, half_overlapped
from samples import Period
from tools import LLVM, run


def cycles_per_instruction(design: OutOfOrder, windows: list[list[str]]) -> list[float]:
    listings = ["\n".join(window) for window in windows]
    distinct = list(dict.fromkeys(listings))  # llvm-mca is slow, and a hot loop is sampled often
    source = "".join(f"# LLVM-MCA-BEGIN\n{listing}\n# LLVM-MCA-END\n" for listing in distinct)
    report = run(
        [f"llvm-mca-{LLVM}", "-mtriple=aarch64", f"-mcpu={design.model}", "-iterations=1",
         f"-dispatch={design.dispatch}", "-call-latency=1", "-skip-unsupported-instructions=any",
         "-all-views=false", "-summary-view"],
        source,
    )  # fmt: skip
    totals = re.findall(r"Instructions:\s+(\d+)\s+Total Cycles:\s+(\d+)", report)
    rates = {
        listing: int(cycles) / int(instructions)
        for listing, (instructions, cycles) in zip(distinct, totals, strict=True)
    }
    return [rates[listing] for listing in listings]


def estimate(core: Core, periods: list[Period], windows: list[list[str]]) -> Estimate:
    assert isinstance(core.pipeline, OutOfOrder)
    total = pipeline = memory = on_four = 0.0
    for period, rate in zip(periods, cycles_per_instruction(core.pipeline, windows), strict=True):
        busy = period.instructions * rate
        fills = zip(period.fills, core.bytes_per_cycle, strict=True)
        *from_caches, from_memory = (lines * LINE_BYTES / bandwidth for lines, bandwidth in fills)
        filling = max(*from_caches, from_memory)
        pipeline += busy
        memory += filling
        total += half_overlapped(busy, filling)
        on_four += half_overlapped(half_overlapped(busy, max(from_caches)) / 4, from_memory)
    return Estimate(total, pipeline, memory, on_four, {})
