"""Reductions, softmax and normalization, along every axis and in every layout."""

from itertools import permutations

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import armgemm as ag
from onnx_models import Net

SHAPES = [(1, 1, 1), (3, 70, 5), (2, 17, 600), (131, 2, 16), (700, 3, 4)]


def layouts(x):
    """The same values with the axes in each order in memory, and then with gaps."""
    for order in permutations(range(x.ndim)):
        yield np.ascontiguousarray(x.transpose(order)).transpose(np.argsort(order))
    yield np.repeat(x[::-1], 2, -1)[::-1, ..., ::2]


def open_input(net, x):
    return net.input(value=x, declared=[None] * x.ndim)


@pytest.mark.parametrize("axes", [(0,), (1,), (2,), (0, 1), (0, 2), (1, 2), (0, 1, 2)])
@pytest.mark.parametrize("op", ["Sum", "Mean", "Max", "Min", "Prod"])
def test_reductions(op, axes):
    net = Net()
    model = net.load(getattr(net, f"Reduce{op}")(open_input(net, net.random(1, 1, 1)), axes))
    for shape in SHAPES:
        x = 1 + net.random(*shape) / 64
        expected = getattr(np, op.lower())(x.astype(float), axes, keepdims=True)
        for view in layouts(x):
            assert_allclose(model(view), expected, 1e-4 if op == "Prod" else 1e-6)


@pytest.mark.parametrize("dtype", ["float32", "int8"])
@pytest.mark.parametrize("last", [0, 1])
@pytest.mark.parametrize("axis", [0, 1, 2])
@pytest.mark.parametrize("op", ["Max", "Min"])
def test_extremes_with_ties_infinities_and_nan(op, axis, last, dtype):
    net = Net()
    source = open_input(net, np.zeros((1, 1, 1), dtype))
    index = getattr(net, f"Arg{op}")(source, axis=axis, select_last_index=last)
    model = net.load(index, getattr(net, f"Reduce{op}")(source, [axis]))
    for shape in [*SHAPES, (1, 2, 9000)]:
        x = net.random(*shape).round().astype(dtype)
        if dtype == "float32":
            x[-1, -1] = -np.inf if op == "Max" else np.inf
            x.flat[net.generator.integers(0, x.size, 9)] = np.nan
        found = getattr(np, f"arg{op.lower()}")(np.flip(x, axis) if last else x, axis)
        for view in layouts(x):
            indices, extremes = model(view)
            assert_array_equal(indices.squeeze(axis), shape[axis] - 1 - found if last else found)
            assert_array_equal(extremes, getattr(np, op.lower())(x, axis, keepdims=True))


def softmax(x, axis):
    powers = np.exp(x.astype(float) - x.max(axis, keepdims=True))
    return powers / powers.sum(axis, keepdims=True)


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_softmax(axis):
    net = Net()
    model = net.load(net.Softmax(open_input(net, net.random(1, 1, 1)), axis=axis))
    for shape in SHAPES:
        x = net.random(*shape) * 3 - 100
        for view in layouts(x):
            assert_allclose(model(view), softmax(x, axis), 5e-6)


@pytest.mark.kernels
@pytest.mark.parametrize("axis", [0, 1, 2])
def test_log_softmax_keeps_what_a_softmax_would_lose(axis):
    net = Net()
    model = net.load(net.LogSoftmax(open_input(net, net.random(1, 1, 1)), axis=axis))
    for shape in SHAPES:
        x = net.random(*shape) * 50 + 1e4
        if x.size > 1:
            x[0, 0, 0] = -np.inf
        with np.errstate(divide="ignore"):
            expected = np.log(softmax(x, axis))
        for view in layouts(x):
            assert_allclose(model(view), expected, 1e-6, 1e-6)


def test_softmax_and_layer_normalization_of_float64():
    net = Net()
    x, gain, bias = (net.input(value=net.random(*s).astype(float)) for s in [(3, 5), (5,), (5,)])
    net.check(net.Softmax(x), net.LogSoftmax(x, axis=0), net.LayerNormalization(x, gain, bias))


@pytest.mark.parametrize("shape", [(3, 4), (1, 4, 9), (2, 4, 3, 5)])
@pytest.mark.parametrize(
    ("opset", "attributes"), [(13, {"outputs": 5}), (15, {"outputs": 3, "training_mode": 1})]
)
def test_batch_normalization_by_the_batchs_own_statistics(opset, attributes, shape):
    net = Net(opset)
    y, *_ = net.BatchNormalization(net.input(*shape), *net.random(4, 4) ** 2, **attributes)
    net.check(y)


@pytest.mark.parametrize("shape", [(100_003, 2), (2100, 130)])
def test_long_columns_do_not_drift_or_depend_on_the_threads(shape):
    net = Net()
    x = np.full(shape, 1000.1, "float32")
    x[0] = 1001
    source = net.input(value=x)
    outputs = net.ReduceSum(source, [0]), net.ReduceSum(source), net.Softmax(source, axis=0)
    shared = net.load(*outputs)(x)
    expected = x.sum(0, float, keepdims=True), x.sum(None, float, keepdims=True), softmax(x, 0)
    ag.set_num_threads(1)
    for ours, alone, theirs in zip(shared, net.load(*outputs)(x), expected, strict=True):
        assert_allclose(ours, theirs, 3e-6)
        assert_array_equal(ours, alone)


@pytest.mark.parametrize("shape", [(2, 6, 5, 7), (1, 40, 41, 90), (1, 1, 3, 3)])
def test_instance_normalization(shape):
    net = Net()
    x, (gain, bias) = net.random(*shape) + 10, net.random(2, shape[1])
    model = net.load(net.InstanceNormalization(open_input(net, x), gain, bias))
    centred = x - x.mean((2, 3), float, keepdims=True)
    standard = centred / np.sqrt((centred**2).mean((2, 3), keepdims=True) + 1e-5)
    for view in layouts(x):
        assert_allclose(model(view), standard * gain[:, None, None] + bias[:, None, None], 0, 2e-5)
