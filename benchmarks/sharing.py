#!/usr/bin/env python3
"""Counts from each standard network's plan how well four threads can share its work.

Nothing is timed, so it can run under QEMU, on two CPUs or more. A job's work is the library's own
estimate of its cycles. "Shared" is the work in jobs that are cut for four threads. "Speedup" also
counts the threads that wait in a job's last round, if its tasks are of one size.
"""

import argparse
import math
from functools import partial
from pathlib import Path

import armgemm as ag
from armgemm._core import jobs_of
from layers import INT8_NETWORKS, NETWORKS, Network

THREADS = 4


def count(network: Network, precision: str) -> tuple[float, float]:
    """The shared fraction of its work, and the speedup."""
    run = partial(ag.load(network.path, precision=precision), network.data())
    run()  # which makes the plan
    total = shared = elapsed = 0.0
    for cycles, threads, tasks in jobs_of(run):
        total += cycles
        shared += cycles if min(threads, tasks) >= THREADS else 0
        elapsed += cycles / tasks * math.ceil(tasks / threads)
    return shared / total, total / elapsed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="of the standard networks")
    folder = parser.parse_args().folder
    ag.set_num_threads(THREADS)
    cases = [("float32", NETWORKS), ("float32", INT8_NETWORKS)]
    if "fp16" in ag.cpu_info().features:
        cases.append(("float16", NETWORKS))
    print("| Network | Precision | Shared | Speedup |\n|---|---|---|---|")
    for precision, shapes in cases:
        for name, shape in shapes.items():
            shared, speedup = count(Network(str(folder / f"{name}.onnx"), shape), precision)
            print(f"| {name} | {precision} | {shared:.1%} | {speedup:.2f} |")


if __name__ == "__main__":
    main()
