"""Saves a file so that a failure, or a loss of power, leaves either the old one or the new."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yields a draft, which is moved into place once it is whole."""
    target = Path(path).resolve()
    try:
        if target.exists() and not target.is_file():
            raise OSError("it is not a regular file")
        with TemporaryDirectory(dir=target.parent) as folder:
            draft = Path(folder, target.name)
            with draft.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
    except OSError as error:
        raise OSError(f"cannot save {target}: {error.strerror or error}") from error
