"""Each library set up for one layer at its best: weights packed, input in its own layout.

A contender is a module whose ``prepare(layer, precision, threads)`` returns an ``Entry``, or None
where the library has no such operator at that precision.
"""

import os
from collections.abc import Callable
from importlib import import_module
from typing import NamedTuple

import numpy as np

from layers import Workload

PEERS = ("xnnpack", "ncnn", "mnn", "onnxruntime", "numpy")
os.environ["ORT_DISABLE_TELEMETRY"] = "1"


class Entry(NamedTuple):
    run: Callable[[], object]  # what is timed
    result: Callable[[], np.ndarray]  # its output, as NHWC floats


def prepare(name: str, layer: Workload, precision: str, threads: int) -> Entry | None:
    """Imports a library only when it races, so the others need not be installed."""
    entry: Entry | None = import_module(f"contenders.{name}").prepare(layer, precision, threads)
    return entry
