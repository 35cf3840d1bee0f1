"""Every operator on float16."""

import pickle

import numpy as np
import pytest

import armgemm as ag
import random_cases
import views
from catalogue import CATALOGUE, LARGE
from support import assert_same_bits, trials

pytestmark = pytest.mark.kernels


@pytest.fixture
def draw(draw):
    draw.dtype = np.dtype(np.float16)
    return draw


def test_every_operator_between_guard_pages(case):
    for at_end in (False, True):
        out = views.guarded(np.zeros(case.exact().shape, np.float16), at_end)
        operands = {name: views.guarded(array, at_end) for name, array in case.operands.items()}
        case.check(case.run(out, **operands))


@pytest.mark.parametrize("name", ["matmul-transposed", "direct-NCHW", "winograd", "avg_pool-NCHW"])
def test_large_inputs(draw, name):
    LARGE[name](draw).check()


def test_any_strides(draw, case):
    view = draw.choice(views.STRIDED)
    case.check(case.run(**{name: view(array) for name, array in case.operands.items()}))


@trials(8)
@pytest.mark.parametrize("grouping", ["dense", "grouped", "depthwise"])
def test_convolution(draw, layout, grouping, trial):
    random_cases.conv(draw, layout, grouping, transposed=draw.flag()).check()


@trials(20)
def test_matmul(draw, trial):
    random_cases.matmul(draw).check()


def test_every_value_converts_both_ways():
    every = np.arange(2**16, dtype=np.uint16).view(np.float16).reshape(1, 256, 256)
    np.testing.assert_array_equal(ag.max_pool2d(every, 1), every)


def test_results_round_to_nearest_even():
    finite = np.arange(0x7C00, dtype=np.uint16).view(np.float16)
    neighbours = np.stack([finite[:-1], finite[1:]])[None]
    ties = neighbours.astype(float).mean(1, keepdims=True)
    assert_same_bits(ag.global_avg_pool2d(neighbours), ties.astype(np.float16))


def test_a_sum_does_not_overflow_on_the_way():
    x = np.full((40, 50, 3), 60000, np.float16)
    np.testing.assert_array_equal(ag.global_avg_pool2d(x), x[:1, :1])
    up_and_down = np.repeat(np.float16([1, -1, 0.25]), [100, 100, 1])
    assert ag.matmul(x.ravel()[:201], up_and_down) == np.float16(15000)


def test_a_layer_pickles(draw):
    case = CATALOGUE["depthwise-NHWC"](draw)
    layer = case.layer()
    assert_same_bits(pickle.loads(pickle.dumps(layer))(case.input), layer(case.input))
