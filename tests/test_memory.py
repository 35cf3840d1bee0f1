"""Scratch memory depends on the tile, not on the image, and nothing leaks."""

import pytest

from support import linux_only, native_only, run_python

pytestmark = [native_only, linux_only]

# Not ru_maxrss, which starts from the parent's peak.
MEASURE = """
import re
import numpy as np
import armgemm as ag

def peak_kb():
    return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])

def ones(*shape):
    return np.ones(shape, np.float32)

ag.set_num_threads(2)
{setup}
before = peak_kb()
{work}
print(peak_kb() - before)
"""


def growth_in_megabytes(setup, work):
    return int(run_python("-c", MEASURE.format(setup=setup, work=work))) / 1024


@pytest.mark.parametrize(
    "shape", [(1, 768, 1024, 16), (1, 6, 131072, 16), (192, 64, 64, 16)], ids=str
)
@pytest.mark.parametrize("layout", ["NHWC", "NCHW"])
def test_scratch_stays_under_8_mb_a_thread_on_a_50_mb_input(shape, layout):
    batch, height, width, channels = shape
    nhwc = layout == "NHWC"
    setup = f"""
x, out = (ones{shape if nhwc else (batch, channels, height, width)} for _ in range(2))
weight = ones{(3, 3, 16, 16) if nhwc else (16, 16, 3, 3)}
depthwise = ones{(3, 3, 1, 16) if nhwc else (16, 1, 3, 3)}
options = dict(padding=1, layout="{layout}", out=out)
nine_channels = {"out[..., :9]" if nhwc else "out[:, :9]"}
"""
    work = f"""
ag.conv2d(x, weight, algorithm="direct", **options)
ag.conv2d(x, weight, **options)
ag.conv2d(x, depthwise, groups=16, **options)
ag.conv_transpose2d(x, weight, **options)
ag.avg_pool2d(x, 3, stride=1, **options)
ag.correlation(x, x, ag.CorrelationAttrs(padding=1), layout="{layout}", out=nine_channels)
"""
    assert growth_in_megabytes(setup, work) < 2 * 8


@pytest.mark.parametrize(
    "work",
    [
        "ag.max_pool2d(x, 512)",
        "ag.avg_pool2d(x, (512, 1))",
        "ag.conv2d(x, depthwise, groups=32, stride=32)",
        "ag.correlation(x, x, ag.CorrelationAttrs(kernel_size=501))",
        "ag.conv2d(x, dilated, dilation=64, padding=(0, 448))",
    ],
)
def test_large_windows_do_not_make_scratch_large(work):
    setup = """
x, depthwise, dilated = (
    np.ones(shape, np.float16) for shape in [(512, 512, 32), (32, 32, 1, 32), (8, 15, 32, 1)]
)
ag.set_num_threads(1)
"""
    assert growth_in_megabytes(setup, work) < 8


def test_memory_stays_flat_over_100_000_calls_as_layers_sizes_and_errors_come_and_go():
    setup = """
weight, levels = ones(3, 3, 32, 32), np.ones((3, 3, 1, 32), np.int8)
kept, attrs = ag.Conv2d(weight, padding=1), ag.CorrelationAttrs(padding=1)

def churn(rounds):
    for i in range(rounds):
        x = ones(1 + i % 13, 1 + i % 17, 32)
        kept(x, out=x)
        ag.Conv2d(weight[..., : 1 + i % 31], padding=1)(x)
        ag.conv_transpose2d(x, weight[..., :3], stride=2)
        ag.conv2d(ag.quantize(x, 1), levels, padding=1, groups=32)
        ag.matmul(x, weight[0, 0])
        ag.max_pool2d(x.astype(np.float16), 3, padding=1)
        ag.correlation(x, x, attrs)
        ag.slice(x, [1], [i])
        try:
            ag.conv2d(x[..., :5], weight)
        except ValueError:
            pass

churn(500)
"""
    assert growth_in_megabytes(setup, "churn(10_000)") < 1


def test_memory_stays_flat_as_a_model_meets_new_sizes():
    pytest.importorskip("onnx")
    setup = """
from onnx_models import Net

net = Net()
model = net.load(net.Relu(net.conv(net.input(1, 4, 8, 8, declared=[1, 4, "h", "w"]), 4, 8)))

def churn(first, end):
    for i in range(first, end):
        model(ones(1, 4, 1 + i % 61, 1 + i % 59))

model(ones(1, 4, 61, 59))
churn(0, 300)
"""
    assert growth_in_megabytes(setup, "churn(300, 3000)") < 1
