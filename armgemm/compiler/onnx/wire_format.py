"""Takes the weights out of an ONNX file before protobuf parses the rest.

Protobuf would copy them three times, and faulting in that memory is most of the time of a load.
"""

import io
from collections.abc import Callable
from typing import BinaryIO, NamedTuple

import numpy as np

from ...interface import Array

GRAPH, INITIALIZER, RAW_DATA = 7, 5, 9  # fields of ModelProto, GraphProto and TensorProto
VARINT, SIZED = 0, 2  # wire types
FIXED_BYTES = {1: 8, 5: 4}  # of the others
CORRUPT = "it is truncated or corrupt"


class Parts(NamedTuple):
    """Serialized messages, each less the field that the next entry holds."""

    model: bytes
    graph: bytes
    initializers: list[tuple[bytes, Array | None]]  # each with its raw data


def read_varint(file: BinaryIO, seen: bytearray) -> int:
    value = 0
    for shift in range(0, 70, 7):
        if not (byte := file.read(1)):
            break
        seen += byte
        value |= (byte[0] & 127) << shift
        if byte[0] < 128:
            return value
    raise ValueError(CORRUPT)


def all_but(field: int, take: Callable[[int], None], file: BinaryIO, size: int) -> bytes:
    """Reads a message of `size` bytes. `take` is given the size of each `field`, and reads it."""
    kept = bytearray()
    while size:
        head = bytearray()
        number, kind = divmod(read_varint(file, head), 8)
        value = read_varint(file, head) if kind in (VARINT, SIZED) else FIXED_BYTES.get(kind, size)
        length = 0 if kind == VARINT else value
        if (size := size - len(head) - length) < 0:
            raise ValueError(CORRUPT)
        if (number, kind) == (field, SIZED):
            take(length)
        else:
            kept += head + file.read(length)
    return bytes(kept)


def split_file(file: io.BufferedReader | io.BytesIO) -> Parts:
    graphs: list[bytes] = []
    initializers: list[tuple[bytes, Array | None]] = []
    raw: list[Array | None] = []

    def take_raw_data(size: int) -> None:
        raw.append(data := np.empty(size, np.uint8))
        if file.readinto(data.data) != size:
            raise ValueError(CORRUPT)

    def take_initializer(size: int) -> None:
        raw[:] = [None]
        initializers.append((all_but(RAW_DATA, take_raw_data, file, size), raw[-1]))

    def take_graph(size: int) -> None:
        graphs.append(all_but(INITIALIZER, take_initializer, file, size))

    if not file.seekable():
        file = io.BytesIO(file.read())
    size = file.seek(0, io.SEEK_END)
    file.seek(0)
    return Parts(all_but(GRAPH, take_graph, file, size), b"".join(graphs), initializers)
