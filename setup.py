"""Builds libarmgemm and the Cython extension that links it. The metadata is in pyproject.toml."""

import os
import re
import shlex
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from subprocess import check_call

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

HEADER = Path("src_c/include/armgemm.h")
# Typed memoryviews joined the stable ABI in 3.11, and free-threaded builds are outside it.
STABLE_ABI = sys.version_info >= (3, 11) and not sysconfig.get_config_var("Py_GIL_DISABLED")

if sys.platform == "darwin":
    LIBRARY = "libarmgemm.dylib"
    LINK_SHARED = ["-dynamiclib", f"-Wl,-install_name,@rpath/{LIBRARY}"]
    LINK_FLAGS = ["-Wl,-x"]
    RPATH = "-Wl,-rpath,@loader_path/lib"
else:
    LIBRARY = "libarmgemm.so"
    # Workers run the library's code until the process ends, so it is never unloaded.
    LINK_SHARED = ["-shared", f"-Wl,-soname,{LIBRARY}", "-Wl,-z,nodelete"]
    LINK_FLAGS = ["-s", "-Wl,-z,max-page-size=65536"]  # Arm kernels use 4K, 16K or 64K pages
    RPATH = "-Wl,-rpath,$ORIGIN/lib"


def run_compiler(*arguments: str | Path) -> None:
    """Leaves out Python's own flags: its -O3 and -fwrapv change the code of the kernels."""
    compiler = os.environ.get("CC") or sysconfig.get_config_var("CC")
    user_flags = " ".join(os.environ.get(name, "") for name in ("ARCHFLAGS", "CPPFLAGS", "CFLAGS"))
    check_call([*shlex.split(compiler), *arguments, *shlex.split(user_flags)])


def build_library(library: Path, scratch: Path) -> None:
    # Unlike CFLAGS these do not reach the code that Cython generates, which is not ours to lint.
    library_flags = shlex.split(os.environ.get("ARMGEMM_CFLAGS", ""))

    def compile_source(source: Path) -> Path:
        output = scratch / source.with_suffix(".o")
        output.parent.mkdir(parents=True, exist_ok=True)
        flags = ["-std=c11", "-O2", "-fPIC", "-fvisibility=hidden", "-Isrc_c", f"-I{HEADER.parent}"]
        run_compiler(*flags, *library_flags, "-c", source, "-o", output)
        return output

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        objects = list(pool.map(compile_source, sorted(Path("src_c").rglob("*.c"))))
    user_flags = shlex.split(os.environ.get("LDFLAGS", ""))
    run_compiler(*LINK_SHARED, *LINK_FLAGS, *objects, *user_flags, "-lm", "-pthread", "-o", library)


class BuildLibraryAndExtension(build_ext):
    """Puts the C library in armgemm/lib and its headers in armgemm/include, then links to it."""

    def run(self) -> None:
        package = Path("armgemm") if self.inplace else Path(self.build_lib, "armgemm")
        for folder in ("lib", "include"):
            (package / folder).mkdir(parents=True, exist_ok=True)
        for header in (HEADER, HEADER.with_name("armgemm_model.h")):
            self.copy_file(header, package / "include")
        build_library(package / "lib" / LIBRARY, Path(self.build_temp))
        self.library_dirs.insert(0, str(package / "lib"))
        self.cython_c_in_temp = True
        super().run()


setup(
    version=re.findall(r'#define AG_VERSION "(.+)"', HEADER.read_text())[0],
    ext_modules=[
        Extension(
            "armgemm._core",
            ["armgemm/_core.pyx"],
            depends=[str(header) for header in HEADER.parent.glob("*.h")],
            include_dirs=[str(HEADER.parent)],
            libraries=["armgemm"],
            define_macros=[("Py_LIMITED_API", "0x030B0000")] if STABLE_ABI else [],
            py_limited_api=STABLE_ABI,
            extra_compile_args=["-O2", "-g0", "-fvisibility=hidden"],
            extra_link_args=[*LINK_FLAGS, RPATH],
        )
    ],
    cmdclass={"build_ext": BuildLibraryAndExtension},
    options={"bdist_wheel": {"py_limited_api": "cp311"}} if STABLE_ABI else {},
)
