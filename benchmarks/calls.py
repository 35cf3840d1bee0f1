#!/usr/bin/env python3
"""Times the ways into armgemm that race.py leaves out, on this machine."""

import argparse
import multiprocessing
import re
import subprocess
import sys
import timeit
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median

import numpy as np
from threadpoolctl import threadpool_limits

import armgemm as ag
import contenders.numpy
from contenders.armgemm import bind
from layers import SUITE, Layer, depthwise
from timing import milliseconds

Run = Callable[[], object]
Cases = Iterator[tuple[str, dict[str, Run]]]  # each a name and two rivals, whose ratio is reported

TINY = [Layer("conv", 8, 8, 8, 8, 3), Layer("conv", 16, 16, 3, 16, 3)]
FRAME_LAYERS = [
    Layer("conv", 540, 960, 3, 16, 3, 2),
    Layer("conv", 540, 960, 16, 16, 3),
    Layer("conv", 540, 960, 16, 16, 3, groups=16),
    Layer("max", 540, 960, 16, kernel=3, stride=2),
]
BATCH_LAYERS = [
    Layer("conv", 56, 56, 64, 64, 3),
    Layer("conv", 28, 28, 96, 32),
    depthwise(28, 96, 3),
]


def random(*shape: int) -> np.ndarray:
    return np.random.default_rng(0).random(shape, np.float32) - 0.5


def operands(layer: Layer, layout: str, batch: int = 1) -> tuple[np.ndarray, ...]:
    x, w, bias = layer.data()
    x = x.repeat(batch, 0)
    if layout == "NHWC":
        return x, w, bias
    order = {"corr": (0, 3, 1, 2), "deconv": (2, 3, 0, 1)}.get(layer.kind, (3, 2, 0, 1))
    return x.transpose(0, 3, 1, 2).copy(), w.transpose(order).copy(), bias


def prepared(layer: Layer, layout: str = "NHWC", batch: int = 1) -> Run:
    call = bind(layer, *operands(layer, layout, batch), activation="relu", layout=layout)
    return partial(call, out=call())


def correlation(layout: str) -> Cases:
    for layer in SUITE:
        if layer.kind == "corr":
            banded = contenders.numpy.correlation(layer).run
            yield layer.name, {"numpy": banded, "armgemm": prepared(layer, layout)}


def slices() -> Cases:
    frame = (random(1080, 1920, 3) * 255).astype(np.uint8)
    for name, x, index in [
        ("crop, 131 kB", random(1, 32, 32, 32), np.s_[:, 1:-1, 1:-1]),
        ("crop, 3 MB", random(1, 112, 112, 64), np.s_[:, 8:-8, 8:-8]),
        ("half the channels", random(1, 80, 80, 64), np.s_[:, :, :, 32:]),
        ("every other pixel", random(1, 160, 160, 32), np.s_[:, ::2, ::2]),
        ("every other pixel, NCHW", random(1, 3, 640, 640), np.s_[:, :, ::2, 1::2]),
        ("rows of a matrix", random(2048, 2048), np.s_[100:1900,]),
        ("mirrored matrix", random(512, 512), np.s_[:, ::-1]),
        ("uint8 frame, crop", frame, np.s_[100:900, 300:1500]),
        ("uint8 frame, BGR to RGB", frame, np.s_[:, :, ::-1]),
        ("uint8 frame, one channel", frame, np.s_[:, :, 1:2]),
    ]:
        bounds = (axis.indices(size) for axis, size in zip(index, x.shape, strict=False))
        starts, ends, steps = zip(*bounds, strict=True)
        ends = [end if end >= 0 else -(2**62) for end in ends]  # -1 would count from the end
        ours = partial(ag.slice, x, starts, ends, steps=steps)
        yield name, {"numpy": lambda x=x, index=index: x[index].copy(), "armgemm": ours}


def matmul() -> Cases:
    pairs = {f"square {n}": (random(n, n), random(n, n)) for n in (8 << k for k in range(9))}
    for m, k, n in [
        (1, 1024, 1024),
        (1024, 1024, 1),
        (8, 1024, 1024),
        (4096, 64, 8),
        (16, 8192, 16),
    ]:
        pairs[f"skinny {m}x{k}x{n}"] = random(m, k), random(k, n)
    for n in (64, 512):
        a, b = random(n, n), random(n, n)
        pairs |= {f"a.T @ b {n}": (a.T, b), f"a @ b.T {n}": (a, b.T), f"a.T @ b.T {n}": (a.T, b.T)}
    for count, m, k, n in [(1000, 4, 4, 4), (256, 16, 16, 16), (12, 197, 64, 197)]:
        pairs[f"batched {count}x{m}x{k}x{n}"] = random(count, m, k), random(count, k, n)
    pairs["broadcast 32x49x256x256"] = random(32, 49, 256), random(256, 256)
    for name, (a, b) in pairs.items():
        yield name, {"numpy": partial(np.matmul, a, b), "armgemm": partial(ag.matmul, a, b)}


def conv2d() -> Cases:
    import torch  # only this comparison needs it

    torch.set_num_threads(ag.get_num_threads())
    for layer in TINY + [layer for layer in SUITE if layer.kind == "conv"]:
        arrays = operands(layer, "NCHW")
        options = {"stride": layer.stride, "dilation": layer.dilation, "groups": layer.groups}
        options["padding"] = layer.kernel // 2 * layer.dilation
        theirs = partial(torch.nn.functional.conv2d, *map(torch.from_numpy, arrays), **options)
        ours = partial(ag.conv2d, *arrays, **options, layout="NCHW")
        yield layer.name, {"torch": theirs, "armgemm": ours}


def layouts() -> Cases:
    for layer in SUITE:
        if layer.kind != "linear":
            yield layer.name, {layout: prepared(layer, layout) for layout in ("NCHW", "NHWC")}


def overhead() -> Cases:
    """Each run is 1000 calls, as one is too short for the clock: its ms are a call's us."""
    x, image = random(4, 4), random(1, 4, 4, 4)
    dense, conv = ag.Dense(x), ag.Conv2d(random(3, 3, 4, 4))
    baseline = partial(timeit.Timer(partial(np.matmul, x, x)).timeit, 1000)
    for name, call in [("Dense 4x4", partial(dense, x)), ("Conv2d 4x4x4", partial(conv, image))]:
        yield name, {"armgemm": partial(timeit.Timer(call).timeit, 1000), "matmul": baseline}


def thread_gain() -> Cases:
    many = max(ag.get_num_threads(), 2)

    def on(count: int, run: Run) -> None:
        ag.set_num_threads(count)
        run()

    for layer in SUITE + FRAME_LAYERS:
        run = prepared(layer)
        yield layer.name, {f"on {count}": partial(on, count, run) for count in (1, many)}


def large_inputs() -> Iterator[tuple[Layer, Layer, int]]:
    """Each is a layer, and the layer and batch size that make a large version of it."""
    yield from ((layer, replace(layer, height=2160, width=3840), 1) for layer in FRAME_LAYERS)
    yield from ((layer, layer, 32) for layer in BATCH_LAYERS)


def proportion() -> Cases:
    for small, large, batch in large_inputs():
        pieces = batch * large.height * large.width // (small.height * small.width)
        in_pieces = partial(timeit.Timer(prepared(small)).timeit, pieces)
        whole = prepared(large, batch=batch)
        yield f"{batch}x {large.name}", {"whole": whole, "pieces": in_pieces}


COMPARISONS: dict[str, tuple[str, Callable[[], Cases]]] = {
    "corr-nhwc": ("lead of correlation over NumPy's banded product", partial(correlation, "NHWC")),
    "corr-nchw": ("the same from NCHW; NumPy still has NHWC", partial(correlation, "NCHW")),
    "slice": ("lead of slice over NumPy's copy", slices),
    "matmul": ("lead of one-shot matmul over NumPy", matmul),
    "conv2d": ("lead of one-shot conv2d over PyTorch, both NCHW", conv2d),
    "layout": ("cost of NCHW over NHWC", layouts),
    "overhead": ("cost of 1000 tiny prepared calls over as many of numpy.matmul", overhead),
    "threads": ("gain from more threads than one", thread_gain),
    "proportion": ("cost of a 4K frame or a batch over as many small inputs", proportion),
}


def compare(cases: Cases, threads: int) -> None:
    ratios = []
    for name, runs in cases:
        for run in runs.values():
            run()
        times = milliseconds(runs, threads)
        first, second = times.values()
        ratios.append(first / second)
        costs = "".join(f"{rival:>9} {ms:9.4f} ms" for rival, ms in times.items())
        print(f"{name:38}{costs} | {ratios[-1]:.2f}x", flush=True)
    print(f"geomean {geometric_mean(ratios):.2f}x, from {min(ratios):.2f}x to {max(ratios):.2f}x\n")


def scratch_megabytes(layer: Layer, layout: str, batch: int, threads: int) -> float:
    """How far a process's first call raises its peak memory, which Linux can reset."""

    def peak() -> int:
        return int(re.findall(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[0])

    ag.set_num_threads(threads)
    call = bind(layer, *operands(layer, layout, batch), layout=layout)
    channels = layer.filters or layer.channels
    image = (*layer.plane, channels) if layout == "NHWC" else (channels, *layer.plane)
    out = np.ones((batch, *image), np.float32)
    Path("/proc/self/clear_refs").write_text("5")
    before = peak()
    call(out=out)
    return (peak() - before) * 1024 / 1e6 / threads


def print_scratch(threads: int) -> None:
    for _, layer, batch in large_inputs():
        line = f"{f'{batch}x {layer.name}':38}"
        for layout in ("NHWC", "NCHW"):
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
                used = fresh.submit(scratch_megabytes, layer, layout, batch, threads).result()
            line += f"{layout:>9} {used:6.2f} MB"
        print(line, flush=True)


def print_import_time() -> None:
    code = "import numpy, timeit; print(timeit.timeit('import armgemm', number=1))"
    command = [sys.executable, "-c", code]
    seconds = [float(subprocess.check_output(command, cwd=Path(__file__).parent)) for _ in range(9)]
    print(f"median {median(seconds) * 1e3:.1f} ms\n")


def main() -> None:
    titles = {name: title for name, (title, _) in COMPARISONS.items()}
    titles["scratch"] = "memory a thread on those large inputs"
    titles["import"] = "time that importing armgemm adds to NumPy's"
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="\n".join(f"{name:12}{title}" for name, title in titles.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("names", nargs="+", choices=[*titles, "all"], metavar="NAME", help="or all")
    parser.add_argument("--threads", type=int, default=1)
    options = parser.parse_args()
    threadpool_limits(options.threads, "blas")
    for name in titles if "all" in options.names else options.names:
        print(f"{name}: {titles[name]}")
        ag.set_num_threads(options.threads)
        if name == "scratch":
            print_scratch(options.threads)
        elif name == "import":
            print_import_time()
        else:
            compare(COMPARISONS[name][1](), options.threads)


if __name__ == "__main__":
    main()
