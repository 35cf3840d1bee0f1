"""What importing the package does, and what it offers to other tools."""

import inspect
import os
from importlib.metadata import version

import numpy as np
import pytest

import armgemm as ag
from support import linux_only, native_only, run_python


def test_the_version_is_the_installed_one():
    assert ag.__version__ == version("armgemm")


@native_only
@linux_only
def test_threads_start_with_the_first_large_call_and_not_at_import():
    code = """
import os, numpy
before = len(os.listdir("/proc/self/task"))
import armgemm
print(len(os.listdir("/proc/self/task")) - before)
armgemm.matmul(*numpy.ones((2, 512, 512), "float32"))
print(len(os.listdir("/proc/self/task")) - before)
"""
    workers = min(len(os.sched_getaffinity(0)), 3) - 1
    assert run_python("-c", code, ARMGEMM_NUM_THREADS="3").split() == ["0", str(workers)]


@native_only
def test_numpy_is_the_only_requirement():
    code = "import sys; sys.modules['threadpoolctl'] = None; import armgemm.cli; print('imported')"
    assert run_python("-c", code) == "imported\n"


SMALLEST_ARGUMENTS = {
    ag.Size2D: {"height": 1, "width": 2},
    ag.Padding2D: {},
    ag.CorrelationAttrs: {},
    ag.Pool2dAttributes: {"pool_size": 2},
    ag.Quantization: {"input_scale": 1, "input_zero_point": 0, "weight_scale": 1},
    ag.ConvolutionParameters: {"input_channels": 1}
    | {f"{of}_{side}": 1 for of in ("input", "kernel", "output") for side in ("width", "height")},
    ag.Dense: {"weight": np.ones((1, 1), np.float32)},
    ag.Conv2d: {"weight": np.ones((1, 1, 1, 1), np.float32)},
    ag.ConvTranspose2d: {"weight": np.ones((1, 1, 1, 1), np.float32)},
}


@pytest.mark.parametrize("kind", SMALLEST_ARGUMENTS)
def test_the_signature_that_help_shows_for_a_class_is_true(kind):
    given = SMALLEST_ARGUMENTS[kind]
    shown = inspect.signature(kind).bind(**given)
    shown.apply_defaults()
    assert repr(kind(**shown.arguments)) == repr(kind(**given))


def test_threadpoolctl_sees_and_limits_the_pool():
    threadpoolctl = pytest.importorskip("threadpoolctl")
    ag.set_num_threads(4)
    (pool,) = (pool for pool in threadpoolctl.threadpool_info() if pool["user_api"] == "armgemm")
    assert (pool["num_threads"], pool["version"]) == (4, ag.__version__)
    with threadpoolctl.threadpool_limits(1):
        assert ag.get_num_threads() == 1
    assert ag.get_num_threads() == 4


@pytest.mark.parametrize(("limit", "expected"), [(0, 4), (-1, 4), (384, 256), (2**31 - 1, 256)])
def test_a_limit_meant_for_other_libraries_is_not_refused(limit, expected):
    threadpoolctl = pytest.importorskip("threadpoolctl")
    ag.set_num_threads(4)
    with threadpoolctl.threadpool_limits(limit, user_api="armgemm"):
        assert ag.get_num_threads() == expected
    assert ag.get_num_threads() == 4


@native_only
def test_the_onnx_loader_is_imported_on_first_use():
    loaded = "print('armgemm.model' in sys.modules)"
    code = f"import sys, armgemm; {loaded}; armgemm.load; {loaded}"
    assert run_python("-c", code).split() == ["False", "True"]
