#!/usr/bin/env python3
"""Times the thread pool where it could misbehave: with too many threads, idle, and under Ctrl-C."""

import argparse
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import armgemm as ag
from calls import BATCH_LAYERS, FRAME_LAYERS, TINY, Run, prepared
from timing import milliseconds


def with_threads(threads: int, run: Run) -> None:
    ag.set_num_threads(threads)
    run()


def time_extra_threads(cores: int) -> None:
    counts = sorted({min(count, 256) for count in (cores + 1, 2 * cores, 8 * cores, 256)})
    print(f"{f'time with more threads, over that with {cores}':44}", *(f"{n:6}" for n in counts))
    worst = 0.0
    for layer in (*TINY, *BATCH_LAYERS, *FRAME_LAYERS):
        run = prepared(layer)
        times = milliseconds({str(n): partial(with_threads, n, run) for n in (cores, *counts)}, 1)
        ratios = [times[str(count)] / times[str(cores)] for count in counts]
        worst = max(worst, *ratios)
        print(f"{layer.name:44}", *(f"{ratio:6.2f}" for ratio in ratios))
    print(f"worst: {worst:.2f}x")


def time_idling(cores: int) -> None:
    with_threads(cores, prepared(FRAME_LAYERS[0]))
    for period in ("first", "next"):
        before = time.process_time()
        time.sleep(1)
        print(
            f"CPU time in the {period} idle second: {(time.process_time() - before) * 1e3:.2f} ms"
        )


def time_interrupt() -> None:
    command = [sys.executable, "-m", "armgemm", "bench", "--seconds", "1000"]
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a child would inherit SIG_IGN
    with subprocess.Popen(command, cwd=Path(__file__).parent, stdout=subprocess.PIPE) as process:
        time.sleep(3)
        sent = time.perf_counter()
        process.send_signal(signal.SIGINT)
        status = process.wait()
    print(f"from Ctrl-C to exit status {status}: {(time.perf_counter() - sent) * 1e3:.0f} ms")


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    cores = ag.get_num_threads()
    time_extra_threads(cores)
    time_idling(cores)
    time_interrupt()


if __name__ == "__main__":
    main()
