"""Importing this module lets threadpoolctl, if it is installed, see and limit the thread pool."""

from contextlib import suppress

from . import _core

with suppress(ImportError):
    from threadpoolctl import LibController, register

    class Controller(LibController):  # type: ignore[misc]
        user_api = internal_api = "armgemm"
        filename_prefixes = ("libarmgemm",)
        check_symbols = ("ag_set_num_threads",)

        def get_num_threads(self) -> int:
            return _core.get_num_threads()

        def set_num_threads(self, num_threads: int) -> None:
            # One number goes to every library in the process, so none may be refused. Callers pass
            # 0 or -1 to mean "no limit", and a large machine's core count may exceed our maximum.
            if num_threads > 0:
                _core.set_num_threads(min(num_threads, _core.MAX_THREADS))

        def get_version(self) -> str:
            return _core.__version__

    register(Controller)
