"""Each library set up for one workload at its best: weights packed, input in its own layout.

A contender is a module whose ``prepare(workload, precision, threads)`` returns an ``Entry``, or
None where the library has no such operator at that precision.
"""

import os
from collections.abc import Callable
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from layers import Workload

PEERS = {  # and the module that each needs
    "xnnpack": "ai_edge_litert",
    "ncnn": "ncnn",
    "mnn": "MNN",
    "onnxruntime": "onnxruntime",
    "numpy": "numpy",
    "acl": "ctypes",  # it races only where acl-setup has built its shim
}
os.environ["ORT_DISABLE_TELEMETRY"] = "1"


class Entry(NamedTuple):
    run: Callable[[], object]  # what is timed
    result: Callable[[], np.ndarray]  # the last run's output as floats; a layer's is NHWC


def remembering(call: Callable[[], Any], finish: Callable[[Any], np.ndarray]) -> Entry:
    """The result is that of the last timed call, since one more call is slow under QEMU."""
    last = None

    def run() -> None:
        nonlocal last
        last = call()

    return Entry(run, lambda: finish(last))


def prepare(name: str, workload: Workload, precision: str, threads: int) -> Entry | None:
    """Imports a library only when it races, so the others need not be installed."""
    entry: Entry | None = import_module(f"contenders.{name}").prepare(workload, precision, threads)
    return entry
