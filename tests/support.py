"""What the tests need to know of the machine, and the ways they compare results."""

import mmap
import os
import resource
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

import reference

ROOT = Path(__file__).resolve().parent.parent
ONNX_TESTS = "tests/test_onnx_*.py"
EMULATED_CPU = os.environ.get("ARMGEMM_TEST_EMULATED_CPU")
# The documented bound for each dtype, as a share of the largest output before the activation.
TOLERANCES = {np.dtype(np.float32): 2e-5, np.dtype(np.float16): 1e-2}

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
native_only = pytest.mark.skipif(
    bool(EMULATED_CPU), reason="under QEMU, new processes are slow and forked threads abort"
)


def trials(count):
    """Repeats a test with `count` seeds, or a quarter of them on a slow, emulated CPU."""
    return pytest.mark.parametrize("trial", range(-(-count // 4) if EMULATED_CPU else count))


def assert_close(actual, exact, activation=None, tolerance=None):
    """`actual` is within the bound of `exact` after its activation, and non-finite just as it."""
    assert actual.shape == exact.shape
    largest = abs(exact[np.isfinite(exact)]).max(initial=0)
    if exact.size < 8:
        largest = max(largest, 1)  # so few sums of unit-sized terms may all cancel
    bound = (tolerance or TOLERANCES[actual.dtype]) * largest
    with np.errstate(all="ignore"):
        expected = reference.activate(exact, activation)
        if not (abs(actual - expected) <= bound).all():  # quicker than what explains a failure
            np.testing.assert_allclose(actual, expected, rtol=0, atol=bound)


def assert_same_bits(actual, expected):
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    if actual.tobytes() != expected.tobytes():
        np.testing.assert_array_equal(actual, expected)
        pytest.fail("equal values, but with different bits")


@contextmanager
def capped(spare_bytes, cpu_seconds):
    """Allocations fail past `spare_bytes` more (on Linux), and the time limit ends the process."""
    before = soft, hard = resource.getrlimit(resource.RLIMIT_AS)
    if sys.platform == "linux":
        soft = int(Path("/proc/self/statm").read_text().split()[0]) * mmap.PAGESIZE + spare_bytes
    resource.setrlimit(resource.RLIMIT_AS, (soft, hard))
    signal.setitimer(signal.ITIMER_PROF, cpu_seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        resource.setrlimit(resource.RLIMIT_AS, before)


def run_python(*arguments, cwd=None, **variables):
    """Returns what a new interpreter prints. A variable given as None is removed."""
    environment = {k: v for k, v in (os.environ | variables).items() if v is not None}
    process = subprocess.run(
        [sys.executable, *map(str, arguments)],
        cwd=cwd or ROOT / "tests",  # in the root, the unbuilt sources would hide the package
        env=environment,
        capture_output=True,
        text=True,
        timeout=900,
        check=False,
    )
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout
