"""Writes the numbers, lists and text that `src_c/model/reader.c` reads. See docs/format.md."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from struct import pack
from typing import Any

from .interface import DType


def text(words: str | bytes) -> bytes:
    # Protobuf gives bytes for a name that is not UTF-8.
    data = words.encode(errors="backslashreplace") if isinstance(words, str) else words
    return pack("<i", len(data)) + data


def listed(items: Sequence[bytes]) -> bytes:
    return pack("<i", len(items)) + b"".join(items)


def numbers(code: str, values: Sequence[Any]) -> bytes:
    return pack(f"<i{len(values)}{code}", len(values), *values)


@lru_cache  # NumPy works out a type's name anew each time
def type_name(dtype: DType) -> bytes:
    return text(dtype.name)


def repeated_axes(shape: Sequence[int], strides: Sequence[int]) -> list[bool]:
    """For each axis of a constant, whether it is broadcast there, and so is stored once."""
    return [size > 1 and not stride for size, stride in zip(shape, strides, strict=True)]


def attribute(name: str, values: Sequence[Any]) -> bytes:
    if isinstance(values[0], str):
        return text(name) + b"c" + listed([text(value) for value in values])
    if isinstance(values[0], float):
        return text(name) + b"r" + numbers("f", values)
    return text(name) + b"i" + numbers("q", values)


def attributes(given: Mapping[str, Any]) -> bytes:
    """Each is a value or a tuple of them. None and an empty tuple leave one at its default."""
    records = []
    for name, value in given.items():
        values = value if isinstance(value, tuple) else (value,)
        if values and value is not None:
            records.append(attribute(name, values))
    return listed(records)
