"""Every operator on float16."""

import pickle
from functools import partial

import numpy as np
import pytest

import armgemm as ag
import cases
import random_cases
import reference
import views
from catalogue import CATALOGUE, LARGE
from draw import ACTIVATIONS
from support import assert_close, assert_same_bits, trials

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


@pytest.mark.parametrize("b_batch", [(), (3,), (2, 1)], ids=str)
def test_batches_of_larger_products(draw, b_batch):
    case = cases.matmul(draw, (2, 3, 37, 70), (*b_batch, 70, 43))
    case.check(case.run(a=np.asfortranarray(case.input)))


@trials(6)
def test_batches_as_in_attention(draw, trial):
    rows, depth, columns = draw.choice([(49, 32, 49), (250, 9, 17), (33, 1100, 8)])
    case = cases.matmul(draw, (2, 3, rows, depth), (2, 3, depth, columns), draw.choice(["", "b"]))
    expected = case.run()
    case.check(expected)
    case.check(
        case.run(draw.choice(views.STRIDED)(expected), a=draw.choice(views.STRIDED)(case.input))
    )
    ag.set_num_threads(1)
    assert_same_bits(case.run(), expected)


def test_one_product_of_a_batch_leaves_the_range(draw):
    case = cases.matmul(draw, (3, 37, 70), (3, 70, 43))
    a, b = case.operands.values()
    a[1] *= np.float16(3e-3)
    b[1] *= np.float16(3e-3)
    assert_close(case.run()[1], case.exact()[1])
    a[1], b[1] = a[0] * 300, b[0]
    a[1, :, 0], a[1, :, -1], b[1, 0], b[1, -1] = 300, 300, -300, 300
    assert_close(case.run()[1], case.exact()[1])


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


METHODS = {
    "dense": partial(cases.dense, shape=(7, 150), filters=43),
    "direct": partial(CATALOGUE["direct-NHWC"], filters=43),
    "depthwise": CATALOGUE["depthwise-NHWC"],
    "dilated depthwise": partial(CATALOGUE["depthwise-NCHW"], dilation=2, stride=(1, 2)),
    "transposed": CATALOGUE["conv_transpose2d-NHWC"],
    "tap by tap": CATALOGUE["tap_by_tap-NHWC"],
    "winograd": CATALOGUE["winograd-NHWC"],
    "winograd on the fly": partial(CATALOGUE["winograd-NHWC"], method="winograd_on_the_fly"),
    "long winograd": partial(cases.conv, shape=(24, 24, 33), window=5, filters=47, padding=2),
}
every_method = pytest.mark.parametrize("method", METHODS)


def scale(case, **factors):
    for name, factor in factors.items():
        if name in case.operands:
            case.operands[name] = (case.operands[name] * np.float32(factor)).astype(np.float16)


@every_method
@pytest.mark.parametrize("activation", ["relu", ("leaky_relu", 0.01), "hardswish"], ids=str)
def test_products_that_overflow_and_cancel(draw, method, activation):
    """The first and last terms of each sum are beyond float16, but add up to nothing."""
    case = METHODS[method](draw, activation=activation)
    scale(case, x=300)
    x, weight = case.input, case.operands["weight"]
    if "depthwise" in method:
        row = weight[1] if method == "depthwise" else weight[:, 0, 1].T
        x[...], row[0], row[2] = 300, -300, 300
    else:
        x[..., 0] = x[..., -1] = 300
        weight[..., 0, :], weight[..., -1, :] = -300, 300
    exact, result = case.exact(), case.run()
    fits = abs(exact) < 60000  # at a border, one of the two may be padding
    assert fits.mean() >= 0.5
    expected = reference.activate(exact, activation)
    np.testing.assert_allclose(result[fits], expected[fits], atol=1e-2 * abs(exact[fits]).max())
    ag.set_num_threads(1)
    assert_same_bits(case.run(), result)


def test_an_activation_brings_a_sum_back_into_range():
    x, weight = np.full((1, 8), 300, np.float16), np.float16([[-75], [-25]] * 4)
    assert ag.Dense(weight, activation=("leaky_relu", 0.25))(x) == -30000
    assert ag.Dense(weight, activation="silu")(x) == 0
    assert ag.Dense(-weight, activation=("clip", -1e9, 1e9))(x) == np.inf


@every_method
@pytest.mark.parametrize(("x", "weight"), [(3e-3, 3e-3), (1e-6, 1e3), (1e3, 1e-5)])
def test_small_values_keep_their_share(draw, method, x, weight):
    case = METHODS[method](draw, bias=False)
    scale(case, x=x, weight=weight, residual=0)
    case.check()


@every_method
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_non_finite_input_reaches_just_its_windows(draw, method, value):
    case = METHODS[method](draw)
    case.input.flat[draw.randrange(case.input.size)] = value
    case.check()


@pytest.mark.parametrize("data", ["zero-mean", "positive", "constant"])
@pytest.mark.parametrize(
    ("shape", "window", "groups"),
    [((1, 2, 16384), 1, 1), ((11, 11, 260), 3, 1), ((16, 16, 72), 5, 1), ((9, 20, 32), 8, 32)],
    ids=str,
)
def test_long_sums(draw, shape, window, groups, data):
    case = cases.conv(draw, shape, window, 32, groups=groups, bias=False)
    x, weight = case.operands.values()
    if data != "zero-mean":
        x[...], weight[...] = abs(x), abs(weight)
    if data == "constant":  # the rounding errors of equal terms add up
        x[...], weight[...] = 0.7, weight[0, 0, 0].copy()
    case.check()


@pytest.mark.parametrize(
    ("channels", "window", "groups"), [(27, 1, 1), (200, 1, 1), (5, 3, 1), (40, 5, 40), (40, 7, 40)]
)
def test_a_large_bias_does_not_swallow_small_terms(draw, channels, window, groups):
    case = cases.conv(draw, (7, 19, channels), window, 40, groups=groups)
    for name, value in {"x": 1, "weight": 4.8e-4, "bias": 1}.items():
        case.operands[name][...] = value
    case.check()


def test_a_large_bias_does_not_swallow_a_sum_of_many_calls():
    x, weight = np.full((5, 5, 600), 2.0**-8, np.float16), np.full((5, 5, 600, 8), 0.2, np.float16)
    y = ag.conv2d(x, weight, np.full(8, 1024, np.float16), algorithm="direct")
    assert (y == 1036).all()


@pytest.mark.parametrize(("channels", "groups"), [(1, 1), (3, 1), (4, 1), (3, 3)])
def test_edge_filters_on_raw_pixels_are_summed_in_float32(draw, channels, groups):
    case = cases.conv(draw, (24, 24, channels), 7, 15, groups=groups, bias=False)
    x, weight = case.operands.values()
    x[...] = np.rint(200 + 5 * x)
    weight -= weight.mean((0, 1))
    case.check(tolerance=2e-3)


def test_the_documented_worst_case_of_a_part():
    """Each small term is under half a unit of the sum so far, and is lost."""
    x = np.float16([1] + [4.8e-4] * 63)
    loss = 1 - ag.Dense(np.ones((64, 8), np.float16))(x) / x.sum(dtype=float)
    assert (abs(loss) < 3e-2).all()


@pytest.mark.parametrize("name", ["stem", "direct", "tap_by_tap", "depthwise", "winograd", "dense"])
def test_the_bits_do_not_depend_on_the_threads(draw, name):
    case = LARGE[name](draw)
    expected = case.run()
    case.check(expected)
    ag.set_num_threads(1)
    assert_same_bits(case.run(), expected)


@trials(12)
@pytest.mark.parametrize("kind", ["MAX", "AVG"])
def test_pooling(draw, layout, kind, trial):
    random_cases.pool(draw, layout, kind).check()


@pytest.mark.parametrize("window", [None, 3], ids=["global", "3x3"])
@pytest.mark.parametrize("value", [60000, 1.1, 3e-7])
def test_an_average_keeps_the_range(window, value):
    x = np.full((1, 20, 19, 27), value, np.float16)
    y = ag.avg_pool2d(x, window, padding=1) if window else ag.global_avg_pool2d(x)
    np.testing.assert_allclose(y.astype(float), float(x.max()), rtol=4e-3)


@pytest.mark.parametrize("activation", ACTIVATIONS, ids=str)
def test_an_activation_of_every_value(activation):
    x = np.arange(2**16, dtype=np.uint16).view(np.float16)
    x = x[np.isfinite(x)].reshape(-1, 8)
    y = ag.Dense(np.eye(8, dtype=np.float16), activation=activation)(x).astype(float)
    exact = reference.activate(x.astype(float), activation)
    allowed = 2.5e-3 * np.maximum(abs(exact), np.minimum(abs(x), 1)) + 2**-24
    assert (abs(y - exact) <= allowed).all()


def test_a_layer_pickles(draw):
    case = CATALOGUE["depthwise-NHWC"](draw)
    layer = case.layer()
    assert_same_bits(pickle.loads(pickle.dumps(layer))(case.input), layer(case.input))
