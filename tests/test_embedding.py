"""C and C++ programs, built against the header and the library of the installed package."""

import re
import shutil

import pytest

import armgemm as ag
from building import C_TESTS, EXAMPLE, assert_example_runs, build_on_package, needs_compiler, run
from support import ROOT

pytestmark = needs_compiler


@pytest.mark.parametrize("compiler", ["cc -std=c11", "c++ -std=c++11 -x c++"])
def test_the_example_finds_the_motion(compiler, tmp_path):
    if not shutil.which(compiler.split()[0]):
        pytest.skip("no C++ compiler")
    program = build_on_package(compiler.split(), EXAMPLE, tmp_path / "camera")
    assert_example_runs(program, isa=ag.cpu_info().isa)


@pytest.mark.parametrize("compiler", ["cc -std=c11", "c++ -std=c++11 -x c++"])
def test_the_package_has_the_header_for_models(compiler, tmp_path):
    if not shutil.which(compiler.split()[0]):
        pytest.skip("no C++ compiler")
    (tmp_path / "load.c").write_text(
        """
        #include <armgemm_model.h>
        int main(void) {
            ag_model *model;
            return ag_model_load("", &model) != AG_IO_ERROR;
        }
    """.rstrip(" ")
    )
    run(build_on_package(compiler.split(), tmp_path / "load.c", tmp_path / "load"))


def test_the_sample_in_the_docs_runs(tmp_path):
    page = (ROOT / "docs" / "embedding.md").read_text("utf-8")
    (sample,) = re.findall(r"^```c\n(.*?)^```", page, re.MULTILINE | re.DOTALL)
    (tmp_path / "sample.c").write_text(sample)
    run(build_on_package(["cc", "-std=c11"], tmp_path / "sample.c", tmp_path / "sample"))


def test_the_c_tests_pass_on_every_instruction_set(tmp_path):
    program = build_on_package(["cc", "-std=c11"], C_TESTS, tmp_path / "test_api")
    for isa in ag.cpu_info().isas:
        assert f" {isa}: " in run(program, ARMGEMM_ISA=isa)
