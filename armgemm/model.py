"""A loaded model: checks its inputs, and keeps sessions to run it in."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ._core import PackedModel, Session, cpu_info
from .interface import Array, Compiled, Description, Port, UnsupportedModelError

if TYPE_CHECKING:
    from .compiler import Source

__all__ = ["Model", "StepTime", "UnsupportedModelError", "load"]

PRECISIONS = ("float32", "float16", "auto")
KEPT_VARIANTS = 16


class StepTime(NamedTuple):
    """One line of `Model.profile`."""

    node: str
    kernel: str
    shape: tuple[int, ...]
    seconds: float


def checked(expected: Port, value: ArrayLike) -> Array:
    """As C takes it: aligned, and in this machine's byte order, but with any strides."""
    x = np.asarray(value)
    name, dtype, shape = expected
    if x.dtype != dtype and x.dtype.newbyteorder("=") != dtype:
        raise TypeError(
            f"input {name!r} is {x.dtype}, but must be {dtype}: cast it with astype(numpy.{dtype})"
        )
    if shape is not None and x.shape != shape and not has_shape(x, shape):
        raise ValueError(f"input {name!r} has shape {x.shape}, but must have shape {shape}")
    return x if x.dtype.isnative and x.flags.aligned else x.astype(dtype)


def has_shape(x: Array, shape: tuple[int | str, ...]) -> bool:
    if x.ndim != len(shape):
        return False
    return all(
        got == size or isinstance(size, str) for got, size in zip(x.shape, shape, strict=True)
    )


class Runner:
    """A compiled model, with a session for each call that has run at the same time as others."""

    def __init__(self, compiled: Compiled, input_count: int, output_count: int) -> None:
        tables, constants, self.precision = compiled
        rounds = self.precision == "float16" or (
            self.precision == "auto" and "fp16" in cpu_info().features
        )
        self.packed = PackedModel(tables, constants, rounds)
        self.counts = input_count, output_count
        self.idle_sessions: list[Session] = []

    def __reduce__(self) -> tuple[Any, ...]:
        # Packed weights suit one instruction set only, so a pickle holds plain ones.
        compiled = Compiled(self.packed.tables, self.packed.constants(), self.precision)
        return Runner, (compiled, *self.counts)

    def run(self, inputs: list[Array], profile: list[StepTime] | None) -> list[Array]:
        # Popping and appending are atomic, so there is no lock for a fork to leave held.
        try:
            session = self.idle_sessions.pop()
        except IndexError:
            session = Session(self.packed, *self.counts)
        try:
            outputs = session.run(inputs, profile is not None)
            if profile is not None:
                profile += map(StepTime._make, session.profile())
            return outputs
        finally:
            self.idle_sessions.append(session)


class Variants:
    """Runs a model that can be compiled only for given inputs, as when one is a list of axes."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.runners: list[tuple[object, Runner]] = []  # the most recently used first

    def __reduce__(self) -> tuple[Any, ...]:
        return Variants, (self.source,)

    def run(self, inputs: list[Array], profile: list[StepTime] | None) -> list[Array]:
        key = self.source.key(inputs)
        runner = next((each for known, each in self.runners if known == key), None)
        if runner is None:
            key, compiled = self.source.compile_for(inputs)
            runner = Runner(compiled, len(inputs), len(self.source.outputs))
        # The list is replaced whole, so threads that race lose an entry at worst.
        others = [entry for entry in self.runners if entry[1] is not runner]
        self.runners = [(key, runner), *others[: KEPT_VARIANTS - 1]]
        return runner.run(inputs, profile)


class Model:
    """A model, as `load` returns it. Many threads may run it at once.

    Call it as ``model(*inputs)``, or with the inputs by name as ``model.run(None, feeds)``. It
    pickles, for passing to another process; a pickle is not for storage.

    Attributes
    ----------
    inputs, outputs : list
        The `name`, `dtype` and `shape` of each. A size that may vary is a string.
    output_names : list of str
    metadata : dict of str
        What the file's writer put in its `metadata_props`.
    """

    def __init__(
        self,
        runner: Runner | Variants,
        inputs: Sequence[Port],
        outputs: Sequence[Port],
        description: Description,
    ) -> None:
        self.inputs, self.outputs = list(inputs), list(outputs)
        self.metadata = description.metadata
        self._description = description
        self.output_names = [each.name for each in outputs]
        self._runner = runner
        self._inputs = {each.name: each for each in inputs}
        self._places = {each.name: place for place, each in enumerate(outputs)}

    def __call__(self, *inputs: ArrayLike) -> Array | tuple[Array, ...]:
        """Takes the inputs in order. Returns an array, or a tuple of them for several outputs."""
        outputs = self._runner.run(self._checked(inputs), None)
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    def run(self, names: Sequence[str] | None, feeds: Mapping[str, ArrayLike]) -> list[Array]:
        """As onnxruntime's: the outputs with these `names`, or all of them for None."""
        if isinstance(names, str):
            raise TypeError(f"names is {names!r}, but must be a list of names, or None")
        if set(feeds) != self._inputs.keys():
            expected = list(self._inputs)
            raise ValueError(f"the inputs given are {list(feeds)}, but the model takes {expected}")
        if names and not set(names) <= self._places.keys():
            raise ValueError(f"the outputs asked for are {names}, but it has {self.output_names}")
        inputs = [checked(port, feeds[name]) for name, port in self._inputs.items()]
        outputs = self._runner.run(inputs, None)
        return [outputs[self._places[name]] for name in names] if names else outputs

    def profile(self, *inputs: ArrayLike) -> list[StepTime]:
        """Runs once, and returns the node, kernel, result shape and time of each step."""
        steps: list[StepTime] = []
        self._runner.run(self._checked(inputs), steps)
        return steps

    def _checked(self, inputs: Sequence[ArrayLike]) -> list[Array]:
        if len(inputs) == 1 and isinstance(inputs[0], dict):
            raise TypeError("an input is a dict: to give inputs by name, call run(None, feeds)")
        if len(inputs) != len(self._inputs):
            names = list(self._inputs)
            raise TypeError(f"the model takes the inputs {names}, but was given {len(inputs)}")
        return list(map(checked, self._inputs.values(), inputs))


def load(
    path_or_bytes: str | os.PathLike[str] | bytes,
    *,
    precision: Literal["float32", "float16", "auto"] = "float32",
    outputs: Sequence[str] | None = None,
) -> Model:
    """Reads an ONNX model and packs its weights. Needs the onnx package, as ``armgemm[onnx]`` has.

    Parameters
    ----------
    path_or_bytes : path or bytes
        Weights that lie in other files are found only through a path.
    precision : "float32", "float16" or "auto"
        Of the inner float layers and the tensors between them. "float16" is faster only where
        ``cpu_info().features`` has "fp16", and "auto" takes it only there. A call in which a tensor
        leaves its range is done again in float32.
    outputs : list of str, optional
        The names of any tensors, in place of the file's own outputs.

    Returns
    -------
    Model

    Raises
    ------
    UnsupportedModelError
        Says which nodes armgemm cannot run, grouped by cause, and what to do.
    ValueError
        The file is truncated or inconsistent, or names weights outside its folder.
    """
    if precision not in PRECISIONS:
        raise ValueError(f"precision must be 'auto', 'float32' or 'float16', not {precision!r}")
    if not isinstance(path_or_bytes, str | os.PathLike | bytes | bytearray | memoryview):
        raise TypeError(
            f"path_or_bytes is a {type(path_or_bytes).__name__}, but must be a path or bytes, "
            "such as a ModelProto's SerializeToString()"
        )
    names = None if outputs is None else list(outputs)
    if isinstance(outputs, str) or not all(isinstance(name, str) for name in names or ()):
        raise TypeError(f"outputs is {outputs!r}, but must be a list of names, or None")
    try:
        from .compiler import Source
    except ModuleNotFoundError as error:
        raise ImportError("loading a model needs onnx: pip install 'armgemm[onnx]'") from error
    source = Source(path_or_bytes, precision, names)
    compiled = source.compile()
    counts = len(source.inputs), len(source.outputs)
    runner = Runner(compiled, *counts) if compiled else Variants(source)
    return Model(runner, source.inputs, source.outputs, source.description)
