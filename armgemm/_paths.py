"""Where a C build finds the header and the library that the wheel holds."""

import os

from . import _core


def get_include() -> str:
    """The folder that holds ``armgemm.h``, for a compiler's ``-I``."""
    return os.path.join(os.path.dirname(_core.__file__), "include")


def get_library_dir() -> str:
    """The folder that holds ``libarmgemm``, for a linker's ``-L`` and ``-rpath``."""
    return os.path.join(os.path.dirname(_core.__file__), "lib")
