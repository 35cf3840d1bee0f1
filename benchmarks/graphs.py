#!/usr/bin/env python3
"""What a graph's nodes cost, apart from their arithmetic, in armgemm and in onnxruntime.

It times a run of a hundred tiny steps, and then loads ever longer graphs, each in a new process.
Times are the CPU's, on one thread.
"""

import argparse
import multiprocessing
import resource
import time
import timeit
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import pairwise

import numpy as np
import onnx
from onnx import helper, numpy_helper

from startup import LOADERS

SHAPE = (1, 4, 4, 4)
CONSTANTS = {
    "weight": np.full((4, 4, 1, 1), 0.25, np.float32),
    "matrix": np.eye(4, dtype=np.float32),
}
node = helper.make_node

# Each makes two nodes from `last` to `result`. No two of them can be fused.
Link = Callable[[str, str], list[onnx.NodeProto]]
LINKS: dict[str, Link] = {
    "convolutions and pools": lambda last, result: [
        node("Conv", [last, "weight"], [f"{result}_"]),
        node("MaxPool", [f"{result}_"], [result], kernel_shape=[1, 1]),
    ],
    "products and softmax": lambda last, result: [
        node("MatMul", [last, "matrix"], [f"{result}_"]),
        node("Softmax", [f"{result}_"], [result]),
    ],
    "tanh and softmax": lambda last, result: [
        node("Tanh", [last], [f"{result}_"]),
        node("Softmax", [f"{result}_"], [result]),
    ],
    "nested concats": lambda last, result: [
        node("Tanh", ["x"], [f"{result}_"]),
        node("Concat", [last, f"{result}_"], [result], axis=1),
    ],
}


def chain(kind: str, nodes: int) -> bytes:
    names = ["x", *(f"t{index}" for index in range(nodes // 2))]
    graph = helper.make_graph(
        [each for pair in pairwise(names) for each in LINKS[kind](*pair)],
        kind,
        [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, SHAPE)],
        [helper.make_empty_tensor_value_info(names[-1])],
        [numpy_helper.from_array(value, name) for name, value in CONSTANTS.items()],
    )
    opsets = [helper.make_opsetid("", 18)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=9).SerializeToString()


def run_microseconds(library: str, model: bytes) -> float:
    run = partial(LOADERS[library](model, 1), np.ones(SHAPE, np.float32))
    return min(timeit.repeat(run, timer=time.process_time, repeat=50, number=100)) * 1e4


def first_result(model: bytes) -> tuple[float, float]:
    """The seconds and the peak megabytes of loading it and running it once."""
    LOADERS["armgemm"](chain("tanh and softmax", 2), 1)
    peak, start = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.process_time()
    LOADERS["armgemm"](model, 1)(np.ones(SHAPE, np.float32))
    grown = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - peak
    return time.process_time() - start, grown / 1e3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, nargs="+", default=[2_000, 20_000])
    options = parser.parse_args()
    titles = "".join(f"{f'{count:,} nodes: s, MB':>24}" for count in options.nodes)
    print(f"{'':24}{'100 steps, µs: armgemm / onnxruntime':>38}{titles}")
    for kind in LINKS:
        ours, theirs = (run_microseconds(library, chain(kind, 100)) for library in LOADERS)
        row = f"{kind:24}{f'{ours:.1f} / {theirs:.1f}':>38}"
        for count in options.nodes:
            with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as fresh:
                seconds, megabytes = fresh.submit(first_result, chain(kind, count)).result()
            row += f"{f'{seconds:.2f}, {megabytes:.0f}':>24}"
        print(row, flush=True)


if __name__ == "__main__":
    main()
