"""Tensors of over 2**31 elements."""

import sys
from functools import partial

import numpy as np
import pytest

import armgemm as ag
import cases
from support import EMULATED_CPU, assert_close
from views import far_apart, sparse_zeros

pytestmark = [
    pytest.mark.skipif(sys.maxsize < 2**32, reason="addresses have 32 bits"),
    pytest.mark.skipif(bool(EMULATED_CPU), reason="QEMU keeps a record of each page of a mapping"),
]


@pytest.mark.kernels
@pytest.mark.parametrize("axis", [0, -2])
def test_offsets_past_32_bits(case, axis):
    def spread(x):
        return far_apart(x, axis if x.ndim > 1 else 0)

    out = spread(np.zeros(case.exact().shape, np.float32))
    case.check(case.run(out, **{name: spread(x) for name, x in case.operands.items()}))


@pytest.mark.kernels
@pytest.mark.parametrize("dtype", ["float32", "float16", "int8"])
def test_long_strides_pick_pixels_from_a_huge_image(dtype):
    step, channels = 2**13, 8
    x = sparse_zeros((3 * step + 1, 3 * step + 1, channels), dtype)
    picked = np.random.default_rng(0).integers(-9, 9, (4, 4, channels))
    x[::step, ::step] = picked
    ones = np.ones((1, 1, channels, channels), dtype)
    assert (ag.conv2d(x, ones, stride=step) == picked.sum(-1, keepdims=True)).all()
    assert (ag.conv2d(x, ones[:, :, :1], stride=step, groups=channels) == picked).all()
    assert (ag.max_pool2d(x, 1, stride=step) == picked).all()
    assert (ag.slice(x, [0, 0], [2**40] * 2, steps=[step] * 2) == picked).all()
    if dtype != "int8":
        costs = ag.correlation(x, x, ag.CorrelationAttrs(max_displacement=0, stride1=step))
        assert_close(costs, (picked**2.0).mean(-1, keepdims=True))


# ---- In full. The rows of an input repeat, so the result follows from that of a few of them.

PERIOD, WIDTH, CHANNELS = 7, 512, 16
PERIODS = 2**31 // (PERIOD * WIDTH * CHANNELS) + 2
FEW = (1, 3 * PERIOD, WIDTH, CHANNELS)
conv = partial(cases.conv, shape=FEW, window=3, filters=CHANNELS, padding=1)
OPERATORS = {
    "direct": partial(conv, algorithm="direct"),
    "auto": conv,
    "pointwise": partial(conv, window=1, padding=0),
    "depthwise": partial(conv, groups=CHANNELS),
    "transposed": partial(conv, transposed=True),
    "dense": partial(cases.dense, shape=FEW, filters=CHANNELS),
    "matmul": partial(cases.matmul, a_shape=FEW, b_shape=(CHANNELS, CHANNELS)),
    "max_pool": partial(cases.pool, shape=FEW, window=3, stride=1, padding=1, kind="MAX"),
    "avg_pool": partial(cases.pool, shape=FEW, window=3, stride=1, padding=1, kind="AVG"),
    "slice": partial(cases.slice, shape=FEW, starts=[-1], ends=[-999], axes=[2], steps=[-1]),
    "slice_grad": partial(cases.slice_grad, shape=FEW, starts=[0], ends=[1]),
}


def repeated(x, periods):
    return np.tile(x[:, :PERIOD], (1, periods, 1, 1))


def assert_repeats(result, exact, check=assert_close):
    periods, (first, middle, last) = result.reshape(PERIODS, -1), exact.reshape(3, -1)
    assert result.size > 2**31
    check(periods[0], first)
    check(periods[1:-1].min(0), middle)
    check(periods[1:-1].max(0), middle)
    check(periods[-1], last)


@pytest.mark.huge
@pytest.mark.parametrize("name", OPERATORS)
def test_floats(draw, name):
    case = OPERATORS[name](draw)
    first = next(iter(case.operands))
    case.operands[first] = repeated(case.input, 3)
    changes = {first: repeated(case.input, PERIODS)}
    if name == "slice_grad":
        changes["input_shape"] = changes[first].shape
    assert_repeats(case.run(**changes), case.exact())


@pytest.mark.huge
@pytest.mark.parametrize("kernel_size", [1, 3])
def test_correlation(draw, kernel_size):
    draw.dtype = np.dtype(np.float16)
    padding = (1 + kernel_size // 2, 3 + kernel_size // 2)
    case = cases.correlation(
        draw, FEW, kernel_size=kernel_size, max_displacement=(1, 3), padding=padding
    )
    case.operands = dict.fromkeys("ab", repeated(case.input, 3))
    x = repeated(case.input, PERIODS)
    assert_repeats(case.run(a=x, b=x), case.exact())


@pytest.mark.huge
def test_global_pooling(draw):
    x = repeated(draw.array(*FEW) + 1, PERIODS)
    assert_close(ag.global_avg_pool2d(x).ravel(), x[0, :PERIOD].mean((0, 1), float))
    x[0, -1, -1, -1] = 9
    assert ag.global_max_pool2d(x.reshape(1, -1, 1)).item() == 9


@pytest.mark.huge
@pytest.mark.parametrize("groups", [1, CHANNELS])
def test_integer_layers(draw, groups):
    case = conv(draw, groups=groups, bias=False)
    x, weight = (np.rint(20 * each) for each in case.operands.values())
    case.operands = {"x": repeated(x, 3), "weight": weight}
    result = case.run(x=repeated(x.astype(np.int8), PERIODS), weight=weight.astype(np.int8))
    assert_repeats(result, case.exact(), np.testing.assert_array_equal)


@pytest.mark.huge
def test_conversions_along_one_axis(draw):
    x = np.rint(20 * draw.array(*FEW))
    levels = ag.quantize(repeated(x, PERIODS).ravel(), 0.5)
    assert_repeats(levels, 2 * repeated(x, 3), np.testing.assert_array_equal)
    assert_repeats(ag.dequantize(levels, 0.5), repeated(x, 3), np.testing.assert_array_equal)


@pytest.mark.huge
def test_a_product_of_that_many_terms():
    a = sparse_zeros((2**31 + 9,), np.float32)
    a[[0, 2**31 - 1, -1]] = 1, 2, 3
    assert ag.matmul(a, a) == 14
