"""The promises under "Accuracy" in docs/operators.md."""

from functools import partial

import numpy as np
import pytest

import armgemm as ag
import cases
from catalogue import CATALOGUE, LARGE
from support import EMULATED_CPU, assert_same_bits

pytestmark = pytest.mark.kernels

TERMS = 16384
LONG_SUMS = {
    "matmul": partial(cases.matmul, a_shape=(7, TERMS), b_shape=(TERMS, 17)),
    "matmul-row": partial(cases.matmul, a_shape=(1, TERMS), b_shape=(TERMS, 33)),
    "matmul-column": partial(cases.matmul, a_shape=(33, TERMS), b_shape=(TERMS, 1)),
    "dense": partial(cases.dense, shape=(2, TERMS), filters=17),
    "direct": partial(cases.conv, shape=(5, 6, 1024), window=4, filters=9, algorithm="direct"),
    "tap_by_tap": partial(cases.conv, shape=(9, 9, 256), window=8, filters=33, method="tap_by_tap"),
    "scatter": partial(cases.conv, shape=(16, 16, 64), window=16, filters=1, transposed=True),
    "depthwise": partial(cases.conv, shape=(128, 130, 3), window=128, filters=3, groups=3),
    "global_avg_pool": partial(cases.global_pool, shape=(128, 128, 9), kind="AVG"),
    "l2_pool": partial(cases.pool, shape=(128, 129, 5), kind="L2", window=128),
    "correlation": partial(cases.correlation, shape=(3, 5, TERMS)),
    "difference": partial(cases.correlation, shape=(6, 7, 1820), kernel_size=3, is_multiply=False),
}
if EMULATED_CPU:  # their references take 16,384 NumPy steps
    del LONG_SUMS["depthwise"], LONG_SUMS["l2_pool"]

both_signs = pytest.mark.parametrize("positive", [False, True], ids=["zero-mean", "positive"])


def check_with_signs(case, positive):
    if positive:
        case.operands = {name: abs(array) for name, array in case.operands.items()}
    case.check()


@both_signs
@pytest.mark.parametrize("name", LONG_SUMS)
def test_long_sums(draw, name, positive):
    check_with_signs(LONG_SUMS[name](draw), positive)


def depthwise(height, width):
    return partial(
        cases.conv, shape=(height, width, 5), window=(height, width), groups=5, filters=5
    )


def product(rows, depth, columns, transposed=""):
    return partial(
        cases.matmul, a_shape=(rows, depth), b_shape=(depth, columns), transposed=transposed
    )


# Each of these with the place in its input of the first term of every sum.
LOPSIDED_SUMS = {
    "packed": (product(13, TERMS, 17), np.s_[:, 0]),
    "swept": (product(1, TERMS, 133), np.s_[:, 0]),
    "streamed": (product(2, TERMS, 133), np.s_[:, 0]),
    "dots": (product(3, TERMS, 5, "b"), np.s_[:, 0]),
    "dense": (LONG_SUMS["dense"], np.s_[:, 0]),
    "direct": (partial(cases.conv, shape=(7, 7, 64), window=7, filters=9), np.s_[0, 0, 0]),
    "depthwise": (depthwise(32, 32), np.s_[0, 0]),
    "depthwise-row": (depthwise(1, 1024), np.s_[0, 0]),
    "depthwise-column": (depthwise(1024, 1), np.s_[0, 0]),
    "global_avg_pool": (LONG_SUMS["global_avg_pool"], np.s_[0, 0]),
    "correlation": (LONG_SUMS["correlation"], np.s_[..., 0]),
}


@pytest.mark.parametrize("name", LOPSIDED_SUMS)
@pytest.mark.parametrize("together", [1, 4, 16])
def test_a_large_term_before_many_that_each_round_away(draw, name, together):
    """So many small terms `together` are just under half of the spacing of floats near 1."""
    make, first = LOPSIDED_SUMS[name]
    case = make(draw)
    for key, array in case.operands.items():
        array[...] = key != "bias"
    case.input[...] = 0.99 * 2**-24 / together
    case.input[first] = 1
    np.testing.assert_allclose(case.run(), case.exact(), rtol=2e-5)


@pytest.mark.parametrize("window", [(17, 19), (2, 300), (300, 2)], ids=str)
def test_a_depthwise_sum_in_parts_has_its_epilogue_once(draw, layout, window):
    shape = window[0] + 3, window[1] + 9, 19
    options = {"padding": 2, "residual": True, "activation": "relu", "groups": 19}
    cases.conv(draw, shape, window, 19, layout, **options).check()


@pytest.mark.parametrize(("stride", "dilation"), [(1, 1), (1, 2), (20, 1)])
def test_a_depthwise_sum_in_parts_has_the_same_bits_in_any_blocks(draw, layout, stride, dilation):
    options = {"stride": (stride, 1), "dilation": (dilation, 1), "padding": (18, 8), "groups": 16}
    case = cases.conv(draw, (12 + 3 * stride, 60, 16), (19, 17), 16, layout, **options)
    expected = case.run()
    case.check(expected)
    for threads in (1, 16):
        ag.set_num_threads(threads)
        assert_same_bits(case.run(), expected)


@both_signs
@pytest.mark.parametrize(
    ("window", "channels", "size"),
    [(3, 512, 12)] if EMULATED_CPU else [(3, 64, 48), (3, 512, 24), (3, 1820, 24), (5, 655, 24)],
)
def test_long_sums_under_winograd(draw, window, channels, size, positive):
    # Positive weights take Winograd only if a clamp follows.
    options = {"padding": "same", "bias": False, "activation": "relu" if positive else None}
    case = cases.conv(draw, (size, size, channels), window, 48, **options)
    assert case.algorithm().startswith("winograd")
    check_with_signs(case, positive)


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_a_non_finite_input_reaches_just_the_outputs_that_use_it(draw, case, value):
    for position in (0, draw.randrange(case.input.size), -1):
        case.input.flat[position] = value
    case.check()


# Squares of subnormals underflow, and a difference from an ordinary value would hide them.
@pytest.mark.parametrize("name", [n for n in CATALOGUE if not n.startswith(("l2", "difference"))])
def test_subnormals_are_kept(draw, name):
    case = CATALOGUE[name](draw)
    addends = [case.operands[key] for key in ("bias", "residual", "c") if key in case.operands]
    for array in (case.input, *addends):
        array *= np.finfo(array.dtype).tiny / 2
    case.check(tolerance=1e-2)  # they have fewer bits; flushing them would lose all


def test_the_floating_point_mode_is_left_as_it_was(case):
    def mode():
        tiny, one = np.float32([1e-40, 1])
        return (tiny * one).tobytes(), (one + tiny).tobytes(), (one - tiny).tobytes()

    before = mode()
    case.run()
    assert mode() == before


@pytest.mark.parametrize("name", LARGE)
def test_large_results_are_right_and_the_same_bits_with_any_thread_count(draw, name):
    case = LARGE[name](draw)
    expected = case.run()
    case.check(expected)
    for threads in (1, 8) if EMULATED_CPU else (1, 2, 5, 16):
        ag.set_num_threads(threads)
        assert_same_bits(case.run(), expected)
