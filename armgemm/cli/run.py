"""Run a model on inputs saved with numpy.save."""

import io
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any
from zipfile import ZipFile, ZipInfo

import numpy as np
from numpy.typing import NDArray

import armgemm as ag

from ..drafts import replacing

MAX_MEMBER_BYTES = 65535  # of a name in a zip file


def add_precision(parser: ArgumentParser) -> None:
    choices = ["float32", "float16", "auto"]
    parser.add_argument("--precision", choices=choices, default="float32", help="of MODEL's layers")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL", help="an .onnx or .agm file")
    parser.add_argument("inputs", type=Path, nargs="*", metavar="INPUT.npy", help="in their order")
    parser.add_argument("--output", type=Path, metavar="FILE.npz", help="save the outputs by name")
    add_precision(parser)


def read_input(path: Path) -> NDArray[Any]:
    with path.open("rb") as file:
        contents = io.BytesIO(file.read())  # as it may be a pipe, in which NumPy cannot seek
    try:
        array: NDArray[Any] = np.lib.format.read_array(contents, allow_pickle=False)
    except Exception as error:  # a damaged header ends in whatever Python's parser raises
        raise ValueError(f"{path} is not an array that numpy.save wrote: {error}") from error
    return array


def check_names(names: list[str]) -> None:
    """Refuses a name under which numpy.load would not find its output again."""
    for name in names:
        member = f"{name}.npy"
        if member in names:  # numpy.load takes both for the first
            raise ValueError(f"an .npz file cannot hold both the outputs {name!r} and {member!r}")
        is_text = isinstance(name, str)  # protobuf gives bytes for what is not UTF-8
        too_long = len(member.encode()) > MAX_MEMBER_BYTES
        if not is_text or too_long or ZipInfo(member).filename != member:
            raise ValueError(f"an .npz file cannot hold an output named {name[:80]!r}")


def save(path: Path, outputs: dict[str, NDArray[Any]]) -> None:
    """As numpy.savez, which would take some names for its own keywords."""
    target = path if path.name.endswith(".npz") else Path(f"{path}.npz")
    with replacing(target) as file, ZipFile(file, "w") as archive:
        for name, y in outputs.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, y)


def run(options: Namespace) -> int:
    model = ag.load(options.model, precision=options.precision)
    if options.output:
        check_names(model.output_names)
    results = model(*map(read_input, options.inputs))
    arrays = results if isinstance(results, tuple) else (results,)
    outputs = dict(zip(model.output_names, arrays, strict=True))
    encoding = sys.stdout.encoding or "utf-8"
    for name, y in outputs.items():
        print(f"{name}: {y.dtype} {y.shape}".encode(encoding, "backslashreplace").decode(encoding))
        print(np.array2string(y, threshold=24, precision=5))
    if options.output:
        save(options.output, outputs)
    return 0
