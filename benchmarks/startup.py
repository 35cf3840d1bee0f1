#!/usr/bin/env python3
"""What a model costs besides its runs, in armgemm and in onnxruntime, on this machine.

By default: the time to a first result, and the peak memory, of a new Python process in which
armgemm has NumPy alone and loads an .agm file. The time includes the imports. It is also given
without NumPy's, which is the same for both. The files are in the system's cache, and each figure is
the best of a few processes.

With --from-onnx both load the ONNX file, and each figure is the median of a few new processes,
whose imports do not count. The new size is 32 more in height and width, and its cost is what the
first run there takes beyond a usual one.
"""

import argparse
import gc
import multiprocessing
import os
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable, Sequence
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
Models = list[tuple[str, list[int]]]  # the path and the input shape of each
PROCESSES = 5

# A whole program, so that its process imports nothing else.
FIRST_RESULT = """
import sys, time
sys.modules["onnx"] = sys.modules["threadpoolctl"] = None
start = time.perf_counter()
import numpy
after_numpy = time.perf_counter()
path, threads, shape = {path!r}, {threads}, {shape}
x = numpy.ones(shape, numpy.float32)
{load_and_run}
end = time.perf_counter()
print((end - start) * 1e3, (end - after_numpy) * 1e3)
[peak] = [line for line in open("/proc/self/status") if line.startswith("VmHWM")]
print(int(peak.split()[1]) * 1024 / 1e6)
"""
IN_ARMGEMM = """
import armgemm
armgemm.set_num_threads(threads)
model = armgemm.load(path)
outputs = model(x)
"""
IN_ONNXRUNTIME = """
import onnxruntime
options = onnxruntime.SessionOptions()
options.intra_op_num_threads, options.log_severity_level = threads, 3
session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
outputs = session.run(None, {session.get_inputs()[0].name: x})
"""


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


def print_row(name: str, cells: Sequence[str]) -> None:
    print(f"{name:28}" + "".join(f"{cell:>26}" for cell in cells), flush=True)


def report_from_onnx(models: Models, threads: int) -> None:
    titles = "load and first run, ms", "a new size, extra runs", "memory held, MB"
    print_row("armgemm / onnxruntime", titles)
    for path, shape in models:
        with tempfile.TemporaryDirectory() as folder:
            ours, theirs = compare(with_free_plane(path, folder), shape, threads)
        cells = [
            with_ratio(ours.start_ms, theirs.start_ms),
            f"{ours.new_size_runs:.2f} / {theirs.new_size_runs:.2f}",
            f"{ours.megabytes:.1f} / {theirs.megabytes:.1f}",
        ]
        print_row(Path(path).stem, cells)


def with_ratio(ours: float, theirs: float) -> str:
    return f"{ours:.1f} / {theirs:.1f} = {ours / theirs:.2f}"


def first_result(load_and_run: str, path: str, shape: list[int], threads: int) -> list[float]:
    """One new process's milliseconds, with and without NumPy's import, and peak megabytes."""
    program = FIRST_RESULT.format(
        load_and_run=load_and_run, path=path, shape=shape, threads=threads
    )
    return [*map(float, subprocess.check_output([sys.executable, "-c", program]).split())]


def report_first_results(models: Models, threads: int) -> None:
    print_row(
        "armgemm / onnxruntime", ["first result, ms", "without NumPy's import", "peak memory, MB"]
    )
    ratios = []
    for path, shape in models:
        with tempfile.TemporaryDirectory() as folder:
            saved = str(Path(folder, "model.agm"))
            ag.load(path).save(saved)
            contenders = (IN_ARMGEMM, saved), (IN_ONNXRUNTIME, path)
            samples = [
                [first_result(program, file, shape, threads) for program, file in contenders]
                for _ in range(PROCESSES)
            ]
        ours, theirs = np.min(samples, axis=0)
        ratios.append(ours / theirs)
        print_row(Path(path).stem, [*map(with_ratio, ours, theirs)])
    print_row("geometric mean", [f"{mean:.2f}" for mean in np.exp(np.log(ratios).mean(axis=0))])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--model", nargs=2, action="append", required=True, metavar=("FILE.onnx", "1x3x224x224")
    )
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--from-onnx", action="store_true")
    options = parser.parse_args()
    models = [(path, [*map(int, shape.split("x"))]) for path, shape in options.model]
    report = report_from_onnx if options.from_onnx else report_first_results
    report(models, options.threads)


if __name__ == "__main__":
    main()
