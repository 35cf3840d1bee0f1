"""A loaded model, which checks its inputs."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from .interface import Array, Description, Port, UnsupportedModelError
from .runners import Runner, StepTime, Variants


def checked(expected: Port, value: ArrayLike) -> Array:
    """As C takes it: in this machine's byte order, but with any strides.

    C checks its inputs too, but a model that is compiled for them reads them before C does.
    """
    x = np.asarray(value)
    name, dtype, shape = expected
    if x.dtype != dtype and x.dtype.newbyteorder("=") != dtype:
        raise TypeError(
            f"input {name!r} is {x.dtype}, but must be {dtype}: cast it with astype(numpy.{dtype})"
        )
    if shape is not None and x.shape != shape and not has_shape(x, shape):
        raise ValueError(f"input {name!r} has shape {x.shape}, but must have shape {shape}")
    return x if x.dtype.isnative else x.astype(dtype)


def has_shape(x: Array, shape: tuple[int | str, ...]) -> bool:
    if x.ndim != len(shape):
        return False
    return all(
        got == size or isinstance(size, str) for got, size in zip(x.shape, shape, strict=True)
    )


class Model:
    """A model, as `load` returns it. Many threads may run it at once.

    Call it as ``model(*inputs)``, or with the inputs by name as ``model.run(None, feeds)``. It
    pickles, for passing to another process. A pickle is not for storage, which `save` is.

    Attributes
    ----------
    inputs, outputs : list
        The `name`, `dtype` and `shape` of each. A size that may vary is a string.
    output_names : list of str
    frames : FrameOptions or None
        How its image input takes frames. That input is then uint8, and its shape is None.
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
        frames = runner.packed.frames() if isinstance(runner, Runner) else [None] * len(inputs)
        self.frames = next(filter(None, frames), None)
        self.inputs = [
            Port(port.name, np.dtype(np.uint8), None) if options else port
            for port, options in zip(inputs, frames, strict=True)
        ]
        self.outputs = list(outputs)
        self.metadata = description.metadata
        self._description = description
        self.output_names = [each.name for each in outputs]
        self._runner = runner
        self._graph_inputs = list(inputs)
        self._inputs = {each.name: each for each in self.inputs}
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

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes an .agm file, which runs on any CPU, from C or with NumPy alone.

        Every later release opens it. If saving fails, a file that was at `path` is left as it was.
        """
        # These take longer to import than a small model to load.
        from .drafts import replacing
        from .saving import write_model

        if isinstance(self._runner, Variants):
            raise UnsupportedModelError(f"this model cannot be saved, as {self._runner.advice()}")
        with replacing(path) as file:
            write_model(file, self._runner.packed, self._graph_inputs, self.outputs, self.metadata)

    def _checked(self, inputs: Sequence[ArrayLike]) -> list[Array]:
        if len(inputs) == 1 and isinstance(inputs[0], dict):
            raise TypeError("an input is a dict: to give inputs by name, call run(None, feeds)")
        if len(inputs) != len(self._inputs):
            names = list(self._inputs)
            raise TypeError(f"the model takes the inputs {names}, but was given {len(inputs)}")
        return list(map(checked, self._inputs.values(), inputs))
