"""The kernels of a model give the right values at the ends of float32, and along long rows."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from onnx_models import Net
from support import native_only

pytestmark = pytest.mark.kernels

INF, NAN = np.inf, np.nan
LARGEST = float(np.finfo("float32").max)
SMALLEST = 2.0**-149
SIZES = [0, 1e-44, 1e-38, 1e-20, 1e-3, 1, 4, 9, 20, 87, 88.5, 89, 104, 1e10, 1e20, LARGEST, INF]
EXTREMES = np.float32([*SIZES, *np.negative(SIZES), NAN])


def run(op, x, *constants, **attributes):
    net = Net(opset=20)
    return net.load(getattr(net, op)(net.input(value=x), *constants, **attributes))(x)


def in_float64(function, x):
    with np.errstate(all="ignore"):
        return function(x.astype(float)).astype("float32")


def test_exp_covers_all_of_float32():
    last_finite = np.float32(88.72283)
    ends = [last_finite, np.nextafter(last_finite, np.float32(INF)), 88.7, -90, -103, -103.9]
    x = np.float32([*EXTREMES, *ends, *np.linspace(-106, 90, 4001)])
    assert_allclose(run("Exp", x), in_float64(np.exp, x), rtol=5e-7, atol=SMALLEST)
    assert run("Exp", np.float32([-INF, -104, -103.9, 0])).tolist() == [0, 0, SMALLEST, 1]


erf = np.vectorize(math.erf)

# The definition, and the absolute error allowed.
FUNCTIONS = {
    "Sigmoid": (lambda x: 1 / (1 + np.exp(-x)), 1e-37),
    "Tanh": (np.tanh, SMALLEST),
    "Erf": (erf, SMALLEST),
    "Reciprocal": (np.reciprocal, SMALLEST),
    "Sqrt": (np.sqrt, 0),
    "HardSwish": (lambda x: x * np.clip(x / 6 + 0.5, 0, 1), SMALLEST),
    "LeakyRelu": (lambda x: np.where(x < 0, x / 100, x), SMALLEST),
}


@pytest.mark.parametrize("op", FUNCTIONS)
def test_functions_of_extremes(op):
    function, atol = FUNCTIONS[op]
    assert_allclose(run(op, EXTREMES), in_float64(function, EXTREMES), rtol=5e-6, atol=atol)


@pytest.mark.parametrize("approximate", ["none", "tanh"])
def test_gelu_of_extremes(approximate):
    x = EXTREMES[(abs(EXTREMES) >= 9) & (EXTREMES != -INF)]
    assert_allclose(run("Gelu", x, approximate=approximate), x.clip(0), rtol=1e-6, atol=2e-7)


def test_silu_of_extremes():
    net = Net()
    x = net.input(value=EXTREMES)
    expected = in_float64(lambda x: x / (1 + np.exp(-x)), EXTREMES)
    expected[-np.inf == EXTREMES] = 0  # the limit, where the formula gives NaN
    assert_allclose(net.load(net.Mul(x, net.Sigmoid(x)))(EXTREMES), expected, 5e-6, 1e-35)


@pytest.mark.parametrize("exponent", [-1.0, 0.0, 0.5, 2.0, 3.0])
def test_pow_of_extremes(exponent):
    expected = in_float64(lambda x: np.power(x, np.full_like(x, exponent)), EXTREMES)
    assert_allclose(run("Pow", EXTREMES, exponent), expected, rtol=1e-6, atol=SMALLEST)


@pytest.mark.parametrize("slope", [INF, -INF, NAN, 0, -2])
def test_a_slope_reaches_only_negative_inputs(slope):
    expected = in_float64(lambda x: np.where(x < 0, x * slope, x), EXTREMES)
    assert_array_equal(run("PRelu", EXTREMES, np.full_like(EXTREMES, slope)), expected)


def test_softmax_of_extremes():
    x = np.float32([[LARGEST, -LARGEST, LARGEST], [-INF, -LARGEST, -INF], [0, NAN, 0]])
    assert_array_equal(run("Softmax", x), [[0.5, 0, 0.5], [0, 1, 0], [NAN] * 3])


@pytest.mark.parametrize(
    ("bounds", "low", "high"),
    [((), -LARGEST, LARGEST), ((0.0,), 0, LARGEST), (("", 1.0), -LARGEST, 1), ((0.0, INF), 0, INF)],
)
def test_clip_defaults_to_the_largest_floats(bounds, low, high):
    net = Net()
    column = EXTREMES[:, None]
    x = net.input(value=column)
    model = net.load(net.Clip(x, *bounds), net.Clip(net.MatMul(x, [[1.0]]), *bounds))
    for y in model(column):
        assert_array_equal(y, column.clip(low, high))
    assert any(" + clip" in step.kernel for step in model.profile(column))


def test_clip_with_a_bound_that_varies_has_the_same_default():
    net = Net()
    y = net.Clip(net.input(value=EXTREMES), net.input(value=np.zeros((), "float32")))
    assert_array_equal(net.load(y)(*net.feeds.values()), EXTREMES.clip(0, LARGEST))


def test_cast_rounds_an_int64_once():
    x = np.int64([2**60 + 2**36 + 1])  # just above a tie of float32, and on it in float64
    assert run("Cast", x, to=1).item() == 2**60 + 2**37


def far_from_zero(*shape):
    return np.random.default_rng(0).standard_normal(shape, "float32") + np.float32(1000)


def standardized(x, axes):
    centred = x - x.mean(axes, float, keepdims=True)
    return centred / np.sqrt((centred**2).mean(axes, keepdims=True) + 1e-5)


@pytest.mark.parametrize("width", [4097, 8192, 300_001])
def test_long_rows_are_normalized(width):
    x = far_from_zero(1, 2, width)
    expected = standardized(x, 2)
    assert_allclose(run("LayerNormalization", x, [1.0]), expected, atol=1e-5)
    assert_allclose(run("InstanceNormalization", x, [1.0] * 2, [0.0] * 2), expected, atol=1e-5)


def test_a_long_row_of_one_value_is_normalized_to_zero():
    assert not run("LayerNormalization", np.full(10_000, 1000.1, "float32"), [1.0]).any()


def test_long_planes_are_normalized_with_channels_last():
    x = far_from_zero(1, 400, 500, 2).transpose(0, 3, 1, 2)
    y = run("InstanceNormalization", x, [1.0] * 2, [0.0] * 2)
    assert_allclose(y, standardized(x, (2, 3)), atol=1e-3)


@pytest.mark.parametrize("width", [255, 257, 1025, 2049, 4097, 1_000_003])
def test_sums_do_not_drift(width):
    """Equal terms are the worst case, as each one is rounded the same way."""
    x = np.full(width, 1000.1, "float32")
    assert_allclose(run("ReduceSum", x), float(x[0]) * width, rtol=2e-6)
    assert_allclose(run("ReduceMean", x), x[0], rtol=1e-5)
    x[1:] = 999
    powers = np.exp(x.astype(float) - 1000)
    assert_allclose(run("Softmax", x), powers / powers.sum(), rtol=3e-6)


def test_a_long_sum_keeps_infinity():
    x = np.ones(10_000, "float32")
    x[0] = INF
    assert run("ReduceSum", x) == INF


@native_only
def test_resize_finds_elements_beyond_the_integers_of_float32():
    x = np.zeros(2**24 + 2, "float32")
    x[-1] = 7
    y = run("Resize", x, "", "", [2], coordinate_transformation_mode="align_corners")
    assert y.tolist() == [0, 7]


def test_linear_resize_keeps_its_fractions_along_a_long_axis():
    x = np.float32([0, 1] * 50_000)
    places = (np.arange(7) + 0.5) * len(x) / 7 - 0.5
    expected = np.interp(places, np.arange(len(x)), x)
    assert_allclose(run("Resize", x, "", "", [7], mode="linear"), expected, atol=1e-6)


def test_a_normalized_convolution_is_zero_in_a_hole():
    """conv(features * mask) / (conv(mask) + 1e-8), as in inpainting and depth completion."""
    net = Net()
    mask = np.ones((1, 32, 24, 24), np.float32)
    mask[..., 7:16, 7:16] = 0
    x, weight = net.input(value=mask), net.random(32, 32, 3, 3)
    kept = net.Mul(x, net.random(*mask.shape))
    mean = net.Div(net.Conv(kept, weight), net.Add(net.Conv(x, np.ones_like(weight)), 1e-8))
    root = net.Sqrt(net.Conv(net.Mul(kept, kept), abs(weight)))
    for y in net.load(mean, root)(mask):
        assert np.isfinite(y).all()
        assert not y[..., 7:14, 7:14].any()
        assert y[..., :7, :].all()
