"""Chains of steps on large images run in strips, with the same bits as step by step."""

import numpy as np
import pytest

import armgemm as ag
from armgemm import _core
from onnx_models import Net, session_of

pytestmark = pytest.mark.kernels

CHANNELS = 70


def depthwise(net, x, size=3, **window):
    window = {"pads": [size // 2] * 4} | window
    weight = net.random(CHANNELS, 1, size, size) / size
    return net.Conv(x, weight, net.random(CHANNELS), group=CHANNELS, **window)


def in_strips(model, x):
    return [step.kernel.split()[0] for step in model.profile(x) if "in strips" in step.kernel]


def check(net, y, precision="float32"):
    """Returns the kernels in strips."""
    x, model = net.feeds["x0"], net.load(y, precision=precision)
    stepwise = net.load(y, precision=precision)
    _core.allow_strips(session_of(stepwise), False)
    assert not in_strips(stepwise, x)
    expected = stepwise(x)
    for threads in (1, 2, 3, 64):
        ag.set_num_threads(threads)
        np.testing.assert_array_equal(model(x), expected)
    [theirs] = net.expected(y)
    share = 3e-5 if precision == "float32" else 1e-2
    np.testing.assert_allclose(expected, theirs, 0, share * np.abs(theirs).max())
    ag.set_num_threads(1)
    return in_strips(model, x)


WINDOWS = {
    "plain": {},
    "strided": {"size": 5, "strides": [2, 2]},
    "dilated": {"dilations": [3, 1], "pads": [0, 1, 4, 1]},
    "skipping rows": {"strides": [4, 1]},
    "strips of padding alone": {"pads": [40, 1, 40, 1]},
}


@pytest.mark.parametrize("name", WINDOWS)
def test_expand_depthwise_project(name):
    net = Net()
    wide = net.Relu(net.conv(net.input(2, 4, 53, 41), 4, CHANNELS, 1))
    filtered = net.Sigmoid(depthwise(net, wide, **WINDOWS[name]))
    assert len(check(net, net.conv(filtered, CHANNELS, 4, 1))) >= 2


@pytest.mark.parametrize("precision", ["float32", "float16"])
@pytest.mark.parametrize(
    "window",
    [
        {"kernel_shape": [2, 2], "strides": [2, 2]},
        {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1] * 4, "ceil_mode": 1},
        {"kernel_shape": [3, 7], "dilations": [2, 1], "pads": [2, 0, 1, 3]},
    ],
    ids=["2x2", "rounding up", "dilated"],
)
def test_max_pooling_after_a_layer(window, precision):
    net = Net()
    wide = net.conv(net.input(2, 4, 64, 75), 4, CHANNELS, 1)
    assert "pool" in check(net, net.conv(net.MaxPool(wide, **window), CHANNELS, 4, 1), precision)


@pytest.mark.parametrize("precision", ["float32", "float16"])
def test_the_result_does_not_overwrite_what_the_chain_still_reads(precision):
    net = Net()
    y = net.conv(net.input(1, 2, 35, 110), 2, 8, 1)
    for adds in (True, False, False):
        result = net.conv(depthwise(net, net.conv(y, 8, CHANNELS, 1)), CHANNELS, 8, 1)
        y = net.Add(result, y) if adds else result
    assert check(net, net.conv(y, 8, 2, 1), precision) == ["Conv2d"] * 9


def test_float16_sums_that_overflow_on_the_way_are_redone():
    net = Net()
    x = net.input(value=np.full((1, 1, 60, 70), 1000, "float32"))
    wide = net.Conv(x, np.ones((CHANNELS, 1, 1, 1)))
    cancelling = np.where(np.arange(CHANNELS) < CHANNELS // 2, 101.0, -100.0)
    y = net.Conv(net.Conv(wide, cancelling.reshape(1, -1, 1, 1)), np.ones((1, 1, 1, 1)))
    check(net, y, "float16")  # which ends step by step, on a CPU that sums in float16
    assert in_strips(net.load(y, precision="float16"), net.feeds[x] / 1000) == ["Conv2d"] * 2


@pytest.mark.parametrize("gain", [1e4, 1e-4])
def test_a_float16_image_that_leaves_its_range_within_a_chain(gain):
    """Only the last rows do, where it is too large, and so only one thread's strips."""
    net = Net()
    x = net.random(1, 1, 60, 70) * (1 if gain > 1 else 1e-5)
    x[..., -3:, :] *= 20
    wide = net.Conv(net.input(value=x), net.random(CHANNELS, 1, 1, 1) * gain)
    y = net.Conv(wide, net.random(8, CHANNELS, 1, 1) / gain / 10)
    assert check(net, net.Conv(y, net.random(2, 8, 1, 1)), "float16")


def test_steps_by_element_join_a_chain():
    net = Net()
    x = net.conv(net.input(2, 3, 50, 40), 3, CHANNELS, 1)
    gated = net.Mul(net.GlobalAveragePool(x), x)
    filtered = depthwise(net, gated)
    squared = net.Mul(filtered, filtered)
    y = net.conv(squared, CHANNELS, 2, 1)
    assert check(net, y) == ["multiply", "Conv2d", "multiply", "Conv2d"]


def test_a_long_chain_is_cut():
    net = Net()
    y = net.conv(net.input(1, 2, 50, 40), 2, CHANNELS, 1)
    for _ in range(5):
        y = net.Clip(depthwise(net, net.Mul(y, y)), -1.0, 1.0)
    assert len(check(net, y)) >= 8


@pytest.mark.parametrize("size", [5, 7])
def test_a_last_layer_with_one_filter(size):
    net = Net()
    wide = net.conv(net.input(2, 2, 50, 64), 2, CHANNELS, 1)
    assert check(net, net.conv(wide, CHANNELS, 1, size)) == ["Conv2d"] * 2
