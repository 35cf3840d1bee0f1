"""Which kernels run. The choice is made once a process, so the others need new ones."""

import platform
import re

import pytest

import armgemm as ag
from support import EMULATED_CPU, ONNX_TESTS, ROOT, native_only, run_python

INFO = ag.cpu_info()
MARKED = re.compile(r"mark\.kernels")


def test_cpu_info_describes_this_machine():
    machine = {"arm64": "aarch64"}.get(platform.machine(), platform.machine())
    if machine in ("aarch64", "x86_64"):
        assert INFO.architecture == machine
    assert INFO.isas[0] == "scalar"
    assert INFO.isa in INFO.isas


@pytest.mark.skipif(not EMULATED_CPU, reason="not under wheels/cross-test")
def test_an_emulated_board_runs_neon():
    assert INFO.architecture == "aarch64"
    assert INFO.isa.startswith("neon")


@native_only
def test_the_fastest_instruction_set_is_the_default():
    code = "import armgemm; print(armgemm.cpu_info().isa)"
    assert run_python("-c", code, ARMGEMM_ISA=None).strip() == INFO.isas[-1]


@native_only
def test_an_unknown_instruction_set_is_an_error():
    with pytest.raises(AssertionError, match=r"ValueError: .*ARMGEMM_ISA.*mmx"):
        run_python("-c", "import armgemm; armgemm.cpu_info()", ARMGEMM_ISA="mmx")


@native_only
@pytest.mark.parametrize("isa", [isa for isa in INFO.isas if isa != INFO.isa])
def test_the_kernels_of_another_instruction_set(isa):
    # Naming the files spares each run the import of PyTorch.
    marked = [f for f in ROOT.glob("tests/test_*.py") if MARKED.search(f.read_text("utf-8"))]
    files = sorted({*marked, *ROOT.glob(ONNX_TESTS)})
    options = "-m", "kernels", "-x", "--tb=short", "--verbosity=0", "-p", "no:cacheprovider"
    report = run_python("-m", "pytest", *options, *files, ARMGEMM_ISA=isa)
    assert f"isa='{isa}'" in report
