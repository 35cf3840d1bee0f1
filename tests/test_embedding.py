"""C and C++ programs, built against the header and the library of the installed package."""

import re
import shutil

import pytest

import armgemm as ag
from building import C_TESTS, EXAMPLE, WARNINGS, assert_example_runs, needs_compiler, run
from support import ROOT

pytestmark = needs_compiler


def build(compiler, source, program):
    library = ag.get_library_dir()
    linking = [f"-L{library}", f"-Wl,-rpath,{library}", "-larmgemm", "-lm"]
    run(*compiler, "-O1", *WARNINGS, f"-I{ag.get_include()}", source, *linking, "-o", program)
    return program


@pytest.mark.parametrize("compiler", ["cc -std=c11", "c++ -std=c++11 -x c++"])
def test_the_example_finds_the_motion(compiler, tmp_path):
    if not shutil.which(compiler.split()[0]):
        pytest.skip("no C++ compiler")
    program = build(compiler.split(), EXAMPLE, tmp_path / "camera")
    assert_example_runs(program, isa=ag.cpu_info().isa)


def test_the_sample_in_the_docs_runs(tmp_path):
    page = (ROOT / "docs" / "embedding.md").read_text("utf-8")
    (sample,) = re.findall(r"^```c\n(.*?)^```", page, re.MULTILINE | re.DOTALL)
    (tmp_path / "sample.c").write_text(sample)
    run(build(["cc", "-std=c11"], tmp_path / "sample.c", tmp_path / "sample"))


def test_the_c_tests_pass_on_every_instruction_set(tmp_path):
    program = build(["cc", "-std=c11"], C_TESTS, tmp_path / "test_api")
    for isa in ag.cpu_info().isas:
        assert f" {isa}: " in run(program, ARMGEMM_ISA=isa)
