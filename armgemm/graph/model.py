"""A loaded model: checks its inputs, and keeps plans and arenas for them."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache, partial
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .ir import Array, Graph, Input, Shape
from .memory import ALIGNMENT
from .passes import rewrite
from .passes.precision import widened
from .plan import InputKey, Plan
from .views import memory_order

CACHED_PLANS = 16


class Run(NamedTuple):
    plan: Plan
    outputs: list[Array]
    seconds: Array | None  # of each step


class StepTime(NamedTuple):
    """One line of `Model.profile`."""

    node: str
    kernel: str
    shape: Shape
    seconds: float


def checked(expected: Input, value: ArrayLike) -> Array:
    x = np.asarray(value)
    name, dtype, shape = expected
    if x.dtype != dtype and x.dtype.newbyteorder("=") != dtype:
        raise TypeError(
            f"input {name!r} is {x.dtype}, but must be {dtype}: cast it with astype(numpy.{dtype})"
        )
    if shape is not None and (
        x.ndim != len(shape)
        or any(
            isinstance(want, int) and want != got for want, got in zip(shape, x.shape, strict=True)
        )
    ):
        raise ValueError(f"input {name!r} has shape {x.shape}, but must have shape {shape}")
    return x


def in_place(x: Array) -> tuple[Array, InputKey]:
    """Copies only an array that no order of axes makes dense: a transposed frame is read as is."""
    if not (x.flags.aligned and x.dtype.isnative):
        x = x.astype(x.dtype.newbyteorder("="))
    if x.flags.c_contiguous:
        return x, InputKey(x.shape)
    order = memory_order(x)
    return np.ascontiguousarray(x.transpose(order)), InputKey(x.shape, order)


def new_arena(size: int) -> Array:
    """Has room to spare, which costs nothing until it is touched. A somewhat larger input then
    finds most of its pages faulted in."""
    memory = np.empty(size + size // 2 + ALIGNMENT, np.uint8)
    return memory[-memory.__array_interface__["data"][0] % ALIGNMENT :]


class Model:
    """An ONNX model, as `load` returns it. Many threads may run it at once.

    Call it as ``model(*inputs)``, or with the inputs by name as ``model.run(None, feeds)``.

    Attributes
    ----------
    inputs : list
        The `name`, `dtype` and `shape` of each input. A size that may vary is a string.
    output_names : list of str
    """

    def __init__(self, graph: Graph) -> None:
        self.inputs, self.output_names = list(graph.inputs), list(graph.outputs)
        self._graph = graph
        self._plan = lru_cache(CACHED_PLANS)(partial(Plan, graph))
        # For inputs that take a float16 tensor out of its range. Nothing is made until one does.
        wide_graph = cache(partial(widened, graph))
        self._wide_plan = lru_cache(CACHED_PLANS)(lambda keys: Plan(wide_graph(), keys))
        self._idle_arenas: list[Array] = []
        fixed = [
            InputKey(tuple(map(int, shape)))
            for _, _, shape in graph.inputs
            if shape is not None and all(isinstance(size, int) for size in shape)
        ]
        if len(fixed) == len(graph.inputs) and not graph.steering:
            self._plan(tuple(fixed))  # so that shapes which do not fit are an error of `load`

    def __call__(self, *inputs: ArrayLike) -> Array | tuple[Array, ...]:
        """Takes the inputs in order. Returns an array, or a tuple of them for several outputs."""
        outputs = self._execute(inputs).outputs
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    def run(self, names: Sequence[str] | None, feeds: Mapping[str, ArrayLike]) -> list[Array]:
        """As onnxruntime's: the outputs with these `names`, or all of them for None."""
        if isinstance(names, str):
            raise TypeError(f"names is {names!r}, but must be a list of names, or None")
        wanted, expected = names or self.output_names, [each.name for each in self.inputs]
        if set(feeds) != set(expected):
            raise ValueError(f"the inputs given are {list(feeds)}, but the model takes {expected}")
        if not set(wanted) <= set(self.output_names):
            raise ValueError(f"the outputs asked for are {names}, but it has {self.output_names}")
        outputs = self._execute([feeds[name] for name in expected]).outputs
        return [outputs[self.output_names.index(name)] for name in wanted]

    def profile(self, *inputs: ArrayLike) -> list[StepTime]:
        """Runs once, and returns the node, kernel, result shape and time of each step."""
        plan, _, seconds = self._execute(inputs, timed=True)
        assert seconds is not None
        return [
            StepTime(step.node, kernel, out.shape, time)
            for step, kernel, time in zip(
                plan.steps, plan.kernel_names(), seconds.tolist(), strict=True
            )
            if (out := step.views[0])
        ]

    def _prepare(self, inputs: Sequence[ArrayLike]) -> tuple[tuple[InputKey, ...], list[Array]]:
        if len(inputs) == 1 and isinstance(inputs[0], dict):
            raise TypeError("an input is a dict: to give inputs by name, call run(None, feeds)")
        if len(inputs) != len(self.inputs):
            names = [each.name for each in self.inputs]
            raise TypeError(f"the model takes the inputs {names}, but was given {len(inputs)}")
        arrays, keys = [], []
        for expected, value in zip(self._graph.inputs, inputs, strict=True):
            x = checked(expected, value)
            array, key = in_place(x)
            if expected.name in self._graph.steering:
                key = InputKey(x.shape, value=x.astype(expected.dtype).tobytes())
            arrays.append(array)
            keys.append(key)
        return tuple(keys), arrays

    def _execute(self, inputs: Sequence[ArrayLike], timed: bool = False) -> Run:
        keys, arrays = self._prepare(inputs)
        for plan_for in (self._plan, self._wide_plan):
            plan = plan_for(keys)
            seconds = np.zeros(len(plan.steps)) if timed else None
            if (outputs := self._run_plan(plan, arrays, seconds)) is not None:
                return Run(plan, outputs, seconds)
        raise AssertionError("a plan with no float16 tensor left the range of float16")

    def _run_plan(
        self, plan: Plan, inputs: list[Array], seconds: Array | None
    ) -> list[Array] | None:
        # Popping and appending are atomic, so there is no lock for a fork to leave held.
        try:
            arena = self._idle_arenas.pop()
        except IndexError:
            arena = new_arena(0)
        if arena.size < plan.arena_bytes:
            arena = new_arena(plan.arena_bytes)
        outputs = plan.run(arena, inputs, seconds)
        self._idle_arenas.append(arena)
        return outputs


def load(
    path_or_bytes: str | os.PathLike[str] | bytes,
    *,
    precision: Literal["float32", "float16"] = "float32",
) -> Model:
    """Reads an ONNX model and packs its weights. Needs the onnx package, as ``armgemm[onnx]`` has.

    Parameters
    ----------
    path_or_bytes : path or bytes
        Weights that lie in other files are found only through a path.
    precision : "float32" or "float16"
        Of the inner float layers and the tensors between them. "float16" is faster only where
        ``cpu_info().features`` has "fp16". A call in which a tensor leaves its range is done again
        in float32.

    Returns
    -------
    Model

    Raises
    ------
    UnsupportedModelError
        Lists every node that armgemm cannot run.
    ValueError
        The file is truncated or inconsistent, or names weights outside its folder.
    """
    if precision not in ("float32", "float16"):
        raise ValueError(f"precision must be 'float32' or 'float16', not {precision!r}")
    if not isinstance(path_or_bytes, str | os.PathLike | bytes | bytearray | memoryview):
        raise TypeError(
            f"path_or_bytes is a {type(path_or_bytes).__name__}, but must be a path or bytes, "
            "such as a ModelProto's SerializeToString()"
        )
    try:
        from .reading import read_graph
    except ModuleNotFoundError as error:
        raise ImportError("loading a model needs onnx: pip install 'armgemm[onnx]'") from error
    return Model(rewrite(read_graph(path_or_bytes), half=precision == "float16"))
