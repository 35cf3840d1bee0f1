"""Loads a model, from an ONNX file or an .agm one."""

import os
from collections.abc import Sequence
from typing import Literal

from ._core import PRECISIONS, FrameOptions, PackedModel, open_model, pack_model
from .interface import MAGIC, Description, Port, UnsupportedModelError
from .model import Model
from .runners import Runner, Variants


def image_inputs(inputs: Sequence[Port], channels: int) -> list[int]:
    """The likeliest input for an image, and any others just like it, as in a stereo pair."""

    def likelihood(port: Port) -> tuple[bool, bool, bool]:
        shape = port.shape or ()
        is_image = len(shape) in (3, 4) and port.dtype.name in ("float32", "float16", "uint8")
        return is_image, is_image and channels in (shape[-3], shape[-1]), len(shape) == 4

    def kind(port: Port) -> object:
        return port.dtype, [size if isinstance(size, int) else None for size in port.shape or ()]

    best = max(inputs, key=likelihood, default=None)
    if best is None or not likelihood(best)[0]:
        raise ValueError(f"frames needs an input that is an image, but the model takes {inputs}")
    return [index for index, port in enumerate(inputs) if kind(port) == kind(best)]


def take_frames(packed: PackedModel, inputs: Sequence[Port], frames: FrameOptions | None) -> None:
    if frames is None:
        return
    for index in image_inputs(inputs, 1 if frames.channels == "gray" else 3):
        try:
            packed.set_frames(index, frames)
        except ValueError as error:
            name, _, shape = inputs[index]
            raise ValueError(f"{error}: {name!r} has shape {shape}") from None


def load_saved(file: str | bytes, precision: str, frames: FrameOptions | None) -> Model:
    path, contents = (os.fsencode(file), None) if isinstance(file, str) else (None, file)
    packed = open_model(path, contents, None if precision == "float32" else precision)
    takes, gives, metadata = packed.interface()
    inputs, outputs = [*map(Port._make, takes)], [*map(Port._make, gives)]
    take_frames(packed, inputs, frames)
    return Model(Runner(packed), inputs, outputs, Description(metadata))


def load_onnx(
    file: str | bytes, precision: str, outputs: list[str] | None, frames: FrameOptions | None
) -> Model:
    try:
        from .compiler import Source
    except ModuleNotFoundError as error:
        raise ImportError(
            "loading an ONNX model needs onnx: pip install 'armgemm[onnx]'"
        ) from error
    source = Source(file, precision, outputs)
    compiled = source.compile()
    runner = Runner(pack_model(*compiled)) if compiled else Variants(source)
    if isinstance(runner, Runner):
        take_frames(runner.packed, source.inputs, frames)
    elif frames:
        raise UnsupportedModelError(f"this model cannot take frames, as {runner.advice()}")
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
    frames: FrameOptions | None = None,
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
    frames : FrameOptions, optional
        The image input then takes uint8 frames of any size, as `preprocess` does. They are saved
        with the model.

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
    if not isinstance(frames, FrameOptions | None):
        raise TypeError(f"frames is {frames!r}, but must be a FrameOptions, or None")
    file, is_saved = identify(path_or_bytes)
    if not is_saved:
        return load_onnx(file, precision, names, frames)
    if names is not None:
        raise ValueError("an .agm file has lost its tensors' names: give outputs when converting")
    return load_saved(file, precision, frames)
