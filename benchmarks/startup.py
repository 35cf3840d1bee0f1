#!/usr/bin/env python3
"""What an ONNX model costs besides its runs, in armgemm and in onnxruntime, on this machine.

Each figure is the median of a few fresh processes, whose imports are not counted. The new size is
32 more in height and width, and its cost is what the first run there takes beyond a usual one.
"""

import argparse
import gc
import multiprocessing
import os
import tempfile
import timeit
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime

import armgemm as ag
import armgemm.compiler  # which the first load would import

Run = Callable[[np.ndarray], object]
PROCESSES = 5


class Costs(NamedTuple):
    start_ms: float  # of loading and the first run
    new_size_runs: float
    megabytes: float  # resident after the first run


def load_armgemm(path: str | bytes, threads: int) -> Run:
    ag.set_num_threads(threads)
    return ag.load(path)


def load_onnxruntime(path: str | bytes, threads: int) -> Run:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    name = session.get_inputs()[0].name
    return lambda x: session.run(None, {name: x})


LOADERS = {"armgemm": load_armgemm, "onnxruntime": load_onnxruntime}


def resident_megabytes() -> float:
    gc.collect()
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 1e6


def measure(name: str, path: str, shape: list[int], threads: int) -> Costs:
    random = partial(np.random.default_rng(0).random, dtype=np.float32)
    x, larger = random(shape), random([*shape[:2], *(size + 32 for size in shape[2:])])
    before, start = resident_megabytes(), timeit.default_timer()
    run = LOADERS[name](path, threads)
    run(x)
    start_ms = (timeit.default_timer() - start) * 1e3
    megabytes = resident_megabytes() - before
    run(x)
    first, *later = timeit.repeat(partial(run, larger), gc.enable, repeat=8, number=1)
    return Costs(start_ms, first / np.median(later) - 1, megabytes)


def with_free_plane(path: str, folder: str) -> str:
    """A copy of the model that takes images of any height and width."""
    model, copy = onnx.load(path), str(Path(folder, "model.onnx"))
    for axis, size in enumerate(model.graph.input[0].type.tensor_type.shape.dim[2:]):
        size.dim_param = f"plane{axis}"
    onnx.save(model, copy)
    return copy


def compare(path: str, shape: list[int], threads: int) -> list[Costs]:
    samples: dict[str, list[Costs]] = {name: [] for name in LOADERS}
    for name in [*LOADERS] * PROCESSES:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
            samples[name].append(fresh.submit(measure, name, path, shape, threads).result())
    return [Costs(*np.median(costs, axis=0)) for costs in samples.values()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--model", nargs=2, action="append", required=True, metavar=("FILE.onnx", "1x3x224x224")
    )
    parser.add_argument("--threads", type=int, default=1)
    options = parser.parse_args()
    titles = "load and first run, ms", "a new size, extra runs", "memory held, MB"
    print(f"{'armgemm / onnxruntime':28}" + "".join(f"{title:>26}" for title in titles))
    for path, shape in options.model:
        with tempfile.TemporaryDirectory() as folder:
            sizes = [int(size) for size in shape.split("x")]
            ours, theirs = compare(with_free_plane(path, folder), sizes, options.threads)
        cells = [
            f"{ours.start_ms:.1f} / {theirs.start_ms:.1f} = {ours.start_ms / theirs.start_ms:.2f}",
            f"{ours.new_size_runs:.2f} / {theirs.new_size_runs:.2f}",
            f"{ours.megabytes:.1f} / {theirs.megabytes:.1f}",
        ]
        print(f"{Path(path).stem:28}" + "".join(f"{cell:>26}" for cell in cells), flush=True)


if __name__ == "__main__":
    main()
