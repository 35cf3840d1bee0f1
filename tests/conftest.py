import os

import pytest

pytest.register_assert_rewrite("cases", "support")

import armgemm as ag  # noqa: E402
from catalogue import CATALOGUE  # noqa: E402
from draw import Draw  # noqa: E402
from skips import pytest_make_collect_report, pytest_runtest_makereport  # noqa: E402, F401
from support import ONNX_TESTS  # noqa: E402

os.environ["ORT_DISABLE_TELEMETRY"] = "1"


def pytest_configure(config):
    config.addinivalue_line("markers", "kernels: is run again on every other instruction set")
    config.addinivalue_line("markers", "lengthy: an ONNX test that is too slow to repeat")


@pytest.hookimpl(tryfirst=True)  # before `-m` selects
def pytest_collection_modifyitems(items):
    """Any model may reach any kernel, so the ONNX tests need not ask for the `kernels` mark."""
    for item in items:
        if item.path.match(ONNX_TESTS) and not item.get_closest_marker("lengthy"):
            item.add_marker("kernels")


def pytest_report_header():
    return f"armgemm: {ag.cpu_info()}"


@pytest.fixture
def draw(request):
    """Seeded by the test's name. Set ARMGEMM_TEST_SEED to try other cases."""
    return Draw(request.node.name + os.environ.get("ARMGEMM_TEST_SEED", ""))


@pytest.fixture(params=["NHWC", "NCHW"])
def layout(request):
    return request.param


@pytest.fixture(params=CATALOGUE)
def case(request, draw):
    """One small call of each operator, by each of its algorithms."""
    return CATALOGUE[request.param](draw)


@pytest.fixture(autouse=True)
def three_threads():
    """Splits work unevenly, and does so even on a machine with two cores."""
    before = ag.get_num_threads()
    ag.set_num_threads(3)
    yield
    ag.set_num_threads(before)
