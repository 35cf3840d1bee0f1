"""Time a model layer by layer, or typical layers beside NumPy."""

import json
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import armgemm as ag

from . import info, profile, reference
from .reference import Array, random
from .run import add_precision

Run = Callable[[], object]
HEADING = "cpu: {cpu}, kernels: {kernels}, threads: {threads}"
SETTLE_SECONDS = 0.15  # OpenBLAS's threads keep their cores busy for nearly this long after a call


class Case(NamedTuple):
    armgemm: Callable[..., Array]  # takes out=
    numpy: Run | None = None
    algorithm: str = ""


def conv(size: int, channels: int, filters: int, kernel: int, stride: int, groups: int = 1) -> Case:
    x, weight = random(size, size, channels), random(kernel, kernel, channels // groups, filters)
    layer = ag.Conv2d(
        weight, random(filters), stride=stride, padding="same", groups=groups, activation="relu"
    )
    rival: Run = partial(reference.conv2d, x, weight, stride)
    if kernel == 1:
        rival = partial(np.matmul, x.reshape(-1, channels), weight[0, 0])
    return Case(partial(layer, x), rival if groups == 1 else None, layer.algorithm(x.shape))


def deconv(size: int, channels: int, kernel: int) -> Case:
    x, weight = random(size, size, channels), random(kernel, kernel, channels, channels)
    layer = ag.ConvTranspose2d(weight, stride=2, padding="same", activation="relu")
    return Case(partial(layer, x), None, layer.algorithm(x.shape))


def linear(rows: int, channels: int, filters: int) -> Case:
    x, weight = random(rows, channels), random(channels, filters)
    layer = ag.Dense(weight, random(filters), activation="relu")
    return Case(partial(layer, x), partial(np.matmul, x, weight), layer.algorithm(x.shape))


def matmul(size: int) -> Case:
    a, b = random(2, size, size)
    return Case(partial(ag.matmul, a, b), partial(np.matmul, a, b))


def max_pool(size: int, channels: int) -> Case:
    return Case(partial(ag.max_pool2d, random(size, size, channels), 3, stride=2, padding="same"))


def correlation(height: int, width: int, channels: int, reach: int) -> Case:
    a, b = random(2, height, width, channels)
    attrs = ag.CorrelationAttrs(max_displacement=reach, padding=reach)
    return Case(partial(ag.correlation, a, b, attrs))


# Named as on the performance page, so that each can be set beside its modelled figure.
CASES: dict[str, Callable[[], Case]] = {
    "conv 224x224x3 o32 k3 s2": partial(conv, 224, 3, 32, 3, 2),
    "conv 224x224x3 o64 k7 s2": partial(conv, 224, 3, 64, 7, 2),
    "conv 56x56x64 o64 k3": partial(conv, 56, 64, 64, 3, 1),
    "conv 14x14x256 o256 k3": partial(conv, 14, 256, 256, 3, 1),
    "conv 56x56x64 o128 k3 s2": partial(conv, 56, 64, 128, 3, 2),
    "conv 112x112x16 o96": partial(conv, 112, 16, 96, 1, 1),
    "conv 7x7x320 o1280": partial(conv, 7, 320, 1280, 1, 1),
    "conv 112x112x32 o32 k3 g32": partial(conv, 112, 32, 32, 3, 1, groups=32),
    "conv 28x28x240 o240 k5 g240": partial(conv, 28, 240, 240, 5, 1, groups=240),
    "deconv 28x28x64 o64 k4 s2": partial(deconv, 28, 64, 4),
    "linear 1x1x1280 o1000": partial(linear, 1, 1280, 1000),
    "linear 197x1x384 o384": partial(linear, 197, 384, 384),
    "matmul 512x512x512": partial(matmul, 512),
    "max 112x112x64 k3 s2": partial(max_pool, 112, 64),
    "corr 56x128x64 k4": partial(correlation, 56, 128, 64, 4),
}


def best_milliseconds(call: Run, seconds: float) -> float:
    """The fastest of at least two calls, as the first also warms the caches."""
    times: list[float] = []
    deadline = time.perf_counter() + seconds
    while (start := time.perf_counter()) < deadline or len(times) < 2:
        call()
        times.append(time.perf_counter() - start)
    return min(times) * 1e3


def measure(name: str, seconds: float) -> dict[str, Any]:
    case = CASES[name]()
    ours = best_milliseconds(partial(case.armgemm, out=case.armgemm()), seconds)
    row = {"layer": name, "algorithm": case.algorithm, "ms": ours, "numpy_ms": None}
    if case.numpy:
        row["numpy_ms"] = best_milliseconds(case.numpy, seconds)
        time.sleep(SETTLE_SECONDS)
    return row


def table_line(row: dict[str, Any]) -> str:
    ours, theirs = row["ms"], row["numpy_ms"]
    rival = f"{theirs:10.3f}{theirs / ours:7.2f}x" if theirs else ""
    return f"{row['layer']:28}{ours:9.3f}{rival:18}  {row['algorithm']}".rstrip()


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", nargs="?", metavar="MODEL", help="an .onnx or .agm file")
    parser.add_argument(
        "--shape", action="append", default=[], help="of each input of MODEL, as 1x3x224x224"
    )
    add_precision(parser)
    parser.add_argument("--only", default="", metavar="TEXT", help="layers with this in their name")
    parser.add_argument("--seconds", type=float, default=0.3, help="for each timing (default 0.3)")
    parser.add_argument("--json", action="store_true", help="print JSON, with the facts of `info`")


def run_model(options: Namespace) -> int:
    model, facts = ag.load(options.model, precision=options.precision), info.describe()
    inputs = profile.random_inputs(model, options.shape)
    whole = best_milliseconds(partial(model, *inputs), options.seconds)
    rows = [row for row in profile.steps(model, inputs) if options.only in row["node"]]
    if options.json:
        print(json.dumps(facts | {"ms": whole, "layers": rows}, indent=2))
        return 0
    print(HEADING.format_map(facts))
    profile.print_table(rows)
    print(f"{'whole model':50}{whole:9.3f}")
    return 0


def run(options: Namespace) -> int:
    if options.model:
        return run_model(options)
    names = [name for name in CASES if options.only in name]
    if not names:
        raise ValueError(f"--only {options.only!r} matches none of: {', '.join(CASES)}")
    facts = info.describe()
    rows = (measure(name, options.seconds) for name in names)
    if options.json:
        print(json.dumps(facts | {"layers": list(rows)}, indent=2))
        return 0
    print(HEADING.format_map(facts))
    print(f"{'float32 layer':28}{'ms':>9}{'NumPy ms':>10}{'lead':>8}  algorithm", flush=True)
    for row in rows:
        print(table_line(row), flush=True)
    return 0
