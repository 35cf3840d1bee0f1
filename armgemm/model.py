"""A loaded model, which checks its inputs, and the call that loads one."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from ._core import PRECISIONS, open_model, pack_model
from .interface import MAGIC, Array, Description, Port, UnsupportedModelError
from .runners import Runner, StepTime, Variants
from .saving import write_model

__all__ = ["Model", "StepTime", "UnsupportedModelError", "load"]


def checked(expected: Port, value: ArrayLike) -> Array:
    """As C takes it: in this machine's byte order, but with any strides."""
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

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes an .agm file, which runs on any CPU, from C or with NumPy alone.

        Every later release opens it. If saving fails, a file that was at `path` is left as it was.
        """
        from .drafts import replacing  # which takes longer to import than a small model to load

        if isinstance(self._runner, Variants):
            raise UnsupportedModelError(
                "this model is compiled anew for different inputs, so it cannot be saved: "
                f"in its ONNX file, {self._runner.advice()}"
            )
        with replacing(path) as file:
            write_model(file, self._runner.packed, self.inputs, self.outputs, self.metadata)

    def _checked(self, inputs: Sequence[ArrayLike]) -> list[Array]:
        if len(inputs) == 1 and isinstance(inputs[0], dict):
            raise TypeError("an input is a dict: to give inputs by name, call run(None, feeds)")
        if len(inputs) != len(self._inputs):
            names = list(self._inputs)
            raise TypeError(f"the model takes the inputs {names}, but was given {len(inputs)}")
        return list(map(checked, self._inputs.values(), inputs))


def load_saved(file: str | bytes, precision: str, outputs: list[str] | None) -> Model:
    if outputs is not None:
        raise ValueError("an .agm file has lost its tensors' names: give outputs when converting")
    path, contents = (os.fsencode(file), None) if isinstance(file, str) else (None, file)
    packed = open_model(path, contents, None if precision == "float32" else precision)
    takes, gives, metadata = packed.interface()
    ports = [*map(Port._make, takes)], [*map(Port._make, gives)]
    return Model(Runner(packed), *ports, Description(metadata))


def load_onnx(file: str | bytes, precision: str, outputs: list[str] | None) -> Model:
    try:
        from .compiler import Source
    except ModuleNotFoundError as error:
        raise ImportError(
            "loading an ONNX model needs onnx: pip install 'armgemm[onnx]'"
        ) from error
    source = Source(file, precision, outputs)
    compiled = source.compile()
    runner = Runner(pack_model(*compiled)) if compiled else Variants(source)
    return Model(runner, source.inputs, source.outputs, source.description)


def identify(source: str | os.PathLike[str] | bytes) -> tuple[str | bytes, bool]:
    """Its path, or its contents if it cannot be read twice, and whether it is an .agm file."""
    if isinstance(source, bytes | bytearray | memoryview):
        contents = bytes(source)
        return contents, contents.startswith(MAGIC)
    path = os.fsdecode(source)
    with open(path, "rb") as file:
        if not file.seekable():
            return identify(file.read())
        start = file.read(len(MAGIC))
    # One whose start is damaged is known by its name. An ONNX file starts with its IR version.
    is_damaged = path.endswith(".agm") and not start.startswith(b"\x08")
    return path, start == MAGIC or is_damaged


def load(
    path_or_bytes: str | os.PathLike[str] | bytes,
    *,
    precision: Literal["float32", "float16", "auto"] = "float32",
    outputs: Sequence[str] | None = None,
) -> Model:
    """Reads an ONNX or an .agm file. ONNX needs the onnx package, as ``armgemm[onnx]`` has.

    Parameters
    ----------
    path_or_bytes : path or bytes
        Weights that lie in other files are found only through a path.
    precision : "float32", "float16" or "auto"
        Of the inner float layers and the tensors between them. "float16" is faster only where
        ``cpu_info().features`` has "fp16", and "auto" takes it only there. A call in which a tensor
        leaves its range is done again in float32. Under "float32", an .agm file keeps the
        precision that it was saved with.
    outputs : list of str, optional
        The names of any tensors, in place of an ONNX file's own outputs.

    Returns
    -------
    Model

    Raises
    ------
    UnsupportedModelError
        Says which nodes armgemm cannot run, grouped by cause, and what to do.
    ValueError
        The file is truncated, corrupt or too new, or names weights outside its folder.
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
    file, is_saved = identify(path_or_bytes)
    return (load_saved if is_saved else load_onnx)(file, precision, names)
