"""What a model takes and gives, and what the compiler hands to the code that runs it."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
DType: TypeAlias = np.dtype[Any]

MAGIC = b"\x89AGM\r\n\x1a\n"  # with which an .agm file starts


class UnsupportedModelError(ValueError):
    """A model has nodes that armgemm cannot run. The message groups them by cause."""


class Port(NamedTuple):
    """An input or an output. A size that is a string may be anything; so may a shape of None."""

    name: str
    dtype: DType
    shape: tuple[int | str, ...] | None


class Description(NamedTuple):
    """What a file's writer says of it."""

    metadata: dict[str, str]
    producer_name: str = ""
    domain: str = ""
    version: int = 0
    description: str = ""
    graph_name: str = ""
    graph_description: str = ""


class Compiled(NamedTuple):
    """A model as plain data."""

    tables: bytes
    constants: list[Array]
    precision: str
