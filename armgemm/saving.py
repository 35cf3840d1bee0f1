"""Writes an .agm file, which `src_c/model/file.c` reads. See docs/format.md."""

from collections.abc import Mapping, Sequence
from struct import pack
from typing import BinaryIO

import numpy as np

from ._core import FrameOptions, PackedModel, checksum
from .interface import MAGIC, Port
from .records import attributes, listed, numbers, repeated_axes, text, type_name

VERSION = 1
ALIGNMENT = 64


def write_block(file: BinaryIO, data: bytes | memoryview) -> None:
    written = file.write(data)
    file.write(bytes(-written % ALIGNMENT))


def name(words: str | bytes) -> bytes:
    record = text(words)
    if b"\0" in record[4:]:
        raise ValueError(f"an .agm file cannot hold the name {words[:80]!r}, as C ends it at a NUL")
    return record


def port(described: Port) -> bytes:
    sizes = [name(size if isinstance(size, str) else "") for size in described.shape or ()]
    return name(described.name) + listed(sizes)


def frame_options(options: FrameOptions | None) -> bytes:
    if options is None:
        return listed([])
    fields: dict[str, object] = {"size": tuple(options.size), "antialias": int(options.antialias)}
    for field in ("format", "channels", "fit", "yuv"):
        fields[field] = getattr(options, field)
    for field in ("fill", "mean", "std"):
        fields[field] = tuple(np.broadcast_to(getattr(options, field), 3).tolist())
    fields["picture_width"] = options.picture_width or None
    return listed([attributes(fields)])


def write_model(
    file: BinaryIO,
    packed: PackedModel,
    inputs: Sequence[Port],
    outputs: Sequence[Port],
    metadata: Mapping[str, str],
) -> None:
    """Unpacks one constant at a time, so the directory is written again with their checksums."""
    tables, precision, constants = packed.parts()
    entries = [name(key) + text(value) for key, value in metadata.items()]
    ports = listed([*map(port, inputs)]) + listed([*map(port, outputs)])
    interface = ports + b"".join(map(frame_options, packed.frames())) + listed(entries)
    outlines, stored_parts = [], []
    for dtype, shape, strides in constants:
        repeats = repeated_axes(shape, strides)
        mask = sum(is_repeated << axis for axis, is_repeated in enumerate(repeats))
        outlines.append(type_name(dtype) + numbers("q", shape) + pack("<i", mask))
        stored_parts.append(tuple(slice(1 if is_repeated else None) for is_repeated in repeats))
    sums = [(0, 0)] * len(constants)

    def write_directory() -> None:
        records = [each + pack("<2Q", *pair) for each, pair in zip(outlines, sums, strict=True)]
        directory = text(precision) + listed(records) + text(tables) + interface
        file.seek(0)
        write_block(file, MAGIC + pack("<4Q", VERSION, len(directory), *checksum(directory)))
        write_block(file, directory)

    write_directory()
    for index, part in enumerate(stored_parts):
        stored = np.ascontiguousarray(packed.constant(index)[part]).reshape(-1).view(np.uint8)
        sums[index] = checksum(stored)
        write_block(file, stored.data)
    write_directory()
