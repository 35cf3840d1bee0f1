"""Times rival calls on this machine, so that drift and noise fall on all of them alike."""

import time
from collections.abc import Callable, Mapping
from statistics import median

ROUNDS = 7
ROUND_SECONDS = 0.01
SPIN_SECONDS = 0.15  # some pools keep their cores busy for nearly this long after a call


def best_seconds(run: Callable[[], object]) -> float:
    best, deadline = float("inf"), time.perf_counter() + ROUND_SECONDS
    while (start := time.perf_counter()) < deadline:
        run()
        best = min(best, time.perf_counter() - start)
    return best


def milliseconds(runs: Mapping[str, Callable[[], object]], threads: int) -> dict[str, float]:
    """The median, over interleaved rounds, of each round's best call."""
    rounds: dict[str, list[float]] = {name: [] for name in runs}
    for _ in range(ROUNDS):
        for name, run in runs.items():
            time.sleep(SPIN_SECONDS * (threads > 1))
            rounds[name].append(best_seconds(run) * 1e3)
    return {name: median(times) for name, times in rounds.items()}
