"""A short run of the fuzzer in onnx_fuzz/."""

import re

import pytest

from support import linux_only, native_only, run_python

pytest.importorskip("onnx")
pytest.importorskip("onnxruntime")

pytestmark = pytest.mark.lengthy


@native_only
@linux_only
def test_mutated_models_are_right_or_refused():
    report = run_python("-m", "onnx_fuzz", "--cases", 1000)
    right, refused, _, faults = map(int, re.findall(r"\d+", report.splitlines()[-1]))
    assert min(right, refused) > 100
    assert faults == 0
