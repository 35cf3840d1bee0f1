"""Runs compilers, and the programs they make."""

import os
import shutil
import subprocess

import pytest

import armgemm as ag
from support import ROOT, native_only

EXAMPLE = ROOT / "examples" / "c" / "camera.c"
C_TESTS = ROOT / "tests" / "c" / "test_api.c"
SOURCES = ROOT / "src_c"
WARNINGS = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]
# All that one of the library's files needs to compile.
FLAGS = ["-std=c11", *WARNINGS, f"-I{SOURCES}", f"-I{SOURCES / 'include'}"]

needs_compiler = [native_only, pytest.mark.skipif(not shutil.which("cc"), reason="no C compiler")]


def run(*command, **variables):
    """Returns what the command prints, and fails the test if it fails."""
    process = subprocess.run(
        list(map(str, command)), env=os.environ | variables, capture_output=True, text=True
    )
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


def build_on_package(compiler, source, program, *libraries):
    """Builds a program against the headers and the library of the installed package."""
    library = ag.get_library_dir()
    linking = [f"-L{library}", f"-Wl,-rpath,{library}", "-larmgemm", "-lm", *libraries]
    run(*compiler, "-O1", *WARNINGS, f"-I{ag.get_include()}", source, *linking, "-o", program)
    return program


def assert_example_runs(*command, isa, **variables):
    report = run(*command, **variables)
    assert f"with {isa}" in report
    assert "moved -8 pixels down and 12 right" in report
