"""onnxruntime's interface over `armgemm.load`, so that its callers run by changing an import::

    from armgemm import onnxruntime

    session = onnxruntime.InferenceSession("model.onnx")
    outputs = session.run(None, {session.get_inputs()[0].name: x})

The options that tune onnxruntime's own machinery are accepted, and have no effect.
"""

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from ._core import set_num_threads
from .interface import Array, Port
from .loading import load

__all__ = [
    "ExecutionMode",
    "ExecutionOrder",
    "GraphOptimizationLevel",
    "InferenceSession",
    "ModelMetadata",
    "NodeArg",
    "RunOptions",
    "SessionOptions",
    "disable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_device",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
]

__version__ = "1.20.0"  # of the interface, as callers compare this with onnxruntime's releases

CPU_PROVIDER = "CPUExecutionProvider"
MAX_THREADS = 256
TYPE_NAMES = {"float32": "float", "float64": "double"}  # the others are as in NumPy

Providers = Sequence[str | tuple[str, Mapping[str, Any]]]


class GraphOptimizationLevel(IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


@dataclass
class SessionOptions:
    """Only `intra_op_num_threads` has an effect. Unless it is 0, making a session passes it to
    `armgemm.set_num_threads`, which holds for the whole process."""

    intra_op_num_threads: int = 0
    inter_op_num_threads: int = 0
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    enable_profiling: bool = False
    use_deterministic_compute: bool = False
    optimized_model_filepath: str = ""
    profile_file_prefix: str = "onnxruntime_profile_"
    logid: str = ""
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    _entries: dict[str, str] = field(default_factory=dict, repr=False)

    def add_session_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        return self._entries[key]

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        """A plan is made for the sizes of each call in any case."""


@dataclass
class RunOptions:
    """None has an effect."""

    logid: str = ""
    log_severity_level: int = -1
    log_verbosity_level: int = 0

    def add_run_config_entry(self, key: str, value: str) -> None:
        pass


@dataclass
class NodeArg:
    """An input or an output. A size that may vary is its name, or None."""

    name: str
    type: str
    shape: list[int | str | None]


@dataclass
class ModelMetadata:
    custom_metadata_map: dict[str, str]
    producer_name: str
    domain: str
    version: int
    description: str
    graph_name: str
    graph_description: str


def node_arg(port: Port) -> NodeArg:
    element = TYPE_NAMES.get(port.dtype.name, port.dtype.name)
    shape = [None if size == "?" else size for size in port.shape or ()]
    return NodeArg(port.name, f"tensor({element})", shape)


class InferenceSession:
    """A model, from a path or from bytes. `precision` is that of `armgemm.load`, whose exceptions
    it also raises. Many threads may run it at once."""

    def __init__(
        self,
        path_or_bytes: str | os.PathLike[str] | bytes,
        sess_options: SessionOptions | None = None,
        providers: Providers | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
        *,
        precision: Literal["float32", "float16", "auto"] = "float32",
        **ignored: Any,
    ) -> None:
        self.set_providers(providers, provider_options)
        self._options = sess_options or SessionOptions()
        self._model = load(path_or_bytes, precision=precision)
        self._types = {port.name: port.dtype for port in self._model.inputs}
        if self._options.intra_op_num_threads > 0:
            set_num_threads(min(self._options.intra_op_num_threads, MAX_THREADS))

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, ArrayLike],
        run_options: RunOptions | None = None,
    ) -> list[Array]:
        """The outputs with these names, or all for None. A list takes its input's type."""
        feeds = {
            name: np.asarray(x, self._types.get(name)) if isinstance(x, list) else x
            for name, x in input_feed.items()
        }
        return self._model.run(output_names, feeds)

    def get_inputs(self) -> list[NodeArg]:
        return list(map(node_arg, self._model.inputs))

    def get_outputs(self) -> list[NodeArg]:
        return list(map(node_arg, self._model.outputs))

    def get_overridable_initializers(self) -> list[NodeArg]:
        """None: weights are packed at load."""
        return []

    def get_modelmeta(self) -> ModelMetadata:
        described = self._model._description
        return ModelMetadata(dict(described.metadata), *described[1:])

    def get_session_options(self) -> SessionOptions:
        return self._options

    def get_providers(self) -> list[str]:
        return [CPU_PROVIDER]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {CPU_PROVIDER: {}}

    def set_providers(
        self,
        providers: Providers | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
    ) -> None:
        """Warns of any but the CPU's, which is used in their place."""
        if isinstance(providers, str):
            raise TypeError(f"providers is {providers!r}, but must be a list of names, or None")
        names = [each if isinstance(each, str) else each[0] for each in providers or ()]
        if others := [name for name in names if name != CPU_PROVIDER]:
            warnings.warn(f"armgemm runs on the CPU, and not on {others}", stacklevel=2)

    def disable_fallback(self) -> None:
        """There is no other provider to fall back to."""

    enable_fallback = disable_fallback


def get_available_providers() -> list[str]:
    return [CPU_PROVIDER]


get_all_providers = get_available_providers


def get_device() -> str:
    return "CPU"


def set_default_logger_severity(level: int) -> None:
    """armgemm logs nothing."""


set_default_logger_verbosity = set_default_logger_severity


def disable_telemetry_events() -> None:
    """armgemm has none."""
