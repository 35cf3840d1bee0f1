"""The corners of ONNX's definitions, with expected values worked out from its text."""

import math
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from onnx_models import Net, onnx

INF, NAN = np.inf, np.nan
HALF = Fraction(1, 2)
EMPTY = np.int64([])
TYPES = onnx.TensorProto

# Where result i lies, given the scale s and the old and new sizes n and m.
COORDINATES = {
    "half_pixel": lambda i, s, n, m: (i + HALF) / s - HALF,
    "half_pixel_symmetric": lambda i, s, n, m: n * HALF * (1 - m / (s * n)) + (i + HALF) / s - HALF,
    "pytorch_half_pixel": lambda i, s, n, m: (i + HALF) / s - HALF if m > 1 else 0,
    "tf_half_pixel_for_nn": lambda i, s, n, m: (i + HALF) / s,
    "align_corners": lambda i, s, n, m: Fraction(i * (n - 1), max(m - 1, 1)),
    "asymmetric": lambda i, s, n, m: i / s,
}
ROUNDINGS = {
    "round_prefer_floor": lambda x: math.ceil(x - HALF),
    "round_prefer_ceil": lambda x: math.floor(x + HALF),
    "floor": math.floor,
    "ceil": math.ceil,
}


def results(net, *outputs):
    return net.load(*outputs).run(None, net.feeds)


@pytest.mark.parametrize("rounding", ROUNDINGS)
@pytest.mark.parametrize("mode", COORDINATES)
def test_nearest_resize_on_exact_ties(mode, rounding):
    net = Net()
    how = {"coordinate_transformation_mode": mode, "nearest_mode": rounding}
    outputs, expected = [], []
    by_sizes = [(20, 6), (14, 19), (7, 2), (26, 64), (14, 46), (49, 1), (6, 74), (2, 82)]
    by_scales = [(9, Fraction(3, 2)), (13, Fraction(3, 4)), (7, Fraction(7, 2)), (11, Fraction(3))]
    for n, target in by_sizes + by_scales:
        x = net.input(value=np.arange(n, dtype="float32"))
        if isinstance(target, Fraction):
            scale = target
            outputs.append(net.Resize(x, "", [float(scale)], **how))
        else:
            scale = Fraction(target, n)
            outputs.append(net.Resize(x, "", "", [target], **how))
        m = math.floor(n * scale)
        places = [ROUNDINGS[rounding](COORDINATES[mode](i, scale, n, m)) for i in range(m)]
        expected.append(np.clip(places, 0, n - 1).tolist())
    assert [y.tolist() for y in results(net, *outputs)] == expected


def test_a_scale_of_a_third_takes_every_third_element():
    net = Net()
    x = net.input(value=np.arange(300, dtype="float32"))
    how = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    thirds, most = results(net, net.Resize(x, "", [1 / 3], **how), net.Resize(x, "", [0.7], **how))
    assert_array_equal(thirds, np.arange(0, 300, 3))
    assert len(most) == 210


def test_a_kept_aspect_ratio_rounds_half_a_pixel_up():
    net = Net()
    y = net.Resize(net.input(22, 11), "", "", [15, 99], keep_aspect_ratio_policy="not_larger")
    assert results(net, y)[0].shape == (15, 8)


@pytest.mark.parametrize("mode", ["nearest", "linear"])
@pytest.mark.parametrize(
    ("shape", "sizes"), [((0, 4, 2, 2), (0, 4, 3, 5)), ((1, 0, 2), (1, 0, 4)), ((2, 3), (2, 0))]
)
def test_resize_of_or_to_nothing(shape, sizes, mode):
    net = Net()
    assert results(net, net.Resize(net.input(*shape), "", "", sizes, mode=mode))[0].shape == sizes


@pytest.mark.parametrize("sizes", [[1, 2], [0, -1], [0]])
def test_resize_refuses_sizes_that_it_cannot_fill(sizes):
    net = Net()
    with pytest.raises(ValueError, match="cannot be resized"):
        net.load(net.Resize(net.input(0, 2), "", "", sizes))


@pytest.mark.parametrize("noop", [0, 1])
@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("op", ["Sum", "Mean", "Max", "Prod"])
def test_a_scalar_is_one_axis_to_reduce(op, axis, noop):
    net = Net()
    x = np.float32([[1, 2, 3], [5, 7, 11]])
    source = x if op == "Prod" else net.input(value=x)
    y = getattr(net, f"Reduce{op}")(source, np.int64(axis), noop_with_empty_axes=noop)
    expected = getattr(np, op.lower())(x, axis, keepdims=True)
    np.testing.assert_allclose(results(net, y)[0], expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("axes", "shape"), [((), (2,)), ((np.int64(0),), (2, 1)), ((EMPTY,), (2,))]
)
def test_squeeze_removes_only_the_axes_that_it_lists(axes, shape):
    net = Net()
    assert results(net, net.Squeeze(net.input(1, 2, 1), *axes))[0].shape == shape


@pytest.mark.parametrize(
    ("bounds", "expected"),
    [
        (np.int32([1 - 2**31, 2**31 - 1, 2**30]), [1 - 2**31, 1 - 2**30, 1, 1 + 2**30]),
        (np.int16([30000, -30000, -25000]), [30000, 5000, -20000]),
        (np.int64([0, 2**62 + 1, 2**61]), [0, 2**61, 2**62]),
        (np.int64([-(2**63), 2**63 - 1, 2**63 - 1]), [-(2**63), -1, 2**63 - 2]),
        (np.int64([3, 1, 1]), []),
        (np.float32([0, 1, 0.02]), np.arange(51) * float(np.float32(0.02))),
        (np.float32([2**24, 2**24 + 6, 1]), 2**24 + np.arange(6)),
    ],
)
def test_range(bounds, expected):
    net = Net()
    (y,) = results(net, net.Range(*bounds))
    assert_array_equal(y, np.array(expected, bounds.dtype), strict=True)


@pytest.mark.parametrize("bounds", [[0, 1, 0], [0.0, INF, 1.0], [NAN, 1.0, 1.0]])
def test_an_endless_range_is_refused(bounds):
    net = Net()
    with pytest.raises(ValueError, match="there is no range"):
        net.load(net.Range(*bounds))


def test_integers_worked_out_from_shapes_are_not_taken_for_floats():
    net = Net()
    steps = net.Add(net.Range(0, net.Size(net.input(5, declared=["n"])), 1), 2**60)
    assert results(net, net.ReduceSum(steps))[0].tolist() == [5 * 2**60 + 10]


def cast_and_back(x, *types, **attributes):
    net = Net(opset=24)
    for name in types:
        x = net.Cast(x, to=getattr(TYPES, name), **attributes)
    return results(net, net.Cast(x, to=TYPES.FLOAT))[0]


@pytest.mark.parametrize(
    ("name", "largest", "overflow"),
    [
        ("FLOAT8E4M3FN", 448, NAN),
        ("FLOAT8E4M3FNUZ", 240, NAN),
        ("FLOAT8E5M2", 57344, INF),
        ("FLOAT8E5M2FNUZ", 57344, NAN),
    ],
)
def test_a_cast_to_float8_saturates_unless_told_not_to(name, largest, overflow):
    x = [1.03, NAN, 1e6, -1e6, INF]
    assert_array_equal(cast_and_back(x, name), [1, NAN, largest, -largest, largest])
    assert_array_equal(cast_and_back(x, name, saturate=0), [1, NAN, overflow, -overflow, overflow])
    assert_array_equal(cast_and_back([10**6], name), [largest])


@pytest.mark.parametrize(
    ("mode", "expected"), [("up", [1, 2, 2, 4]), ("down", [1, 1, 1, 2]), ("nearest", [1, 1, 2, 4])]
)
def test_a_cast_to_a_power_of_two_rounds_as_told(mode, expected):
    assert_array_equal(cast_and_back([1, 1.1, 1.5, 3], "FLOAT8E8M0", round_mode=mode), expected)


def test_a_cast_to_a_power_of_two_saturates():
    x = [0, 3e38, INF, NAN]
    assert_array_equal(cast_and_back(x, "FLOAT8E8M0"), [2.0**-127, 2.0**127, 2.0**127, NAN])
    assert np.isnan(cast_and_back(x, "FLOAT8E8M0", saturate=0, round_mode="nearest")).all()


def test_casts_between_small_types():
    assert_array_equal(cast_and_back([200, -9, 7], "INT4"), [-8, 7, 7])
    assert_array_equal(cast_and_back([-1, 3], "INT4", "UINT4"), [15, 3])
    assert_array_equal(cast_and_back([-1, 3], "INT4", "UINT8"), [255, 3])
    assert_array_equal(cast_and_back([-1, 3], "INT4", "FLOAT8E5M2", "BFLOAT16"), [-1, 3])
    assert_array_equal(cast_and_back([1e6, -1e6], "FLOAT16"), [INF, -INF])


def test_a_cast_parses_text():
    text = np.array(["0", "1e-5", "-INF"], object)
    assert_array_equal(cast_and_back(text), np.float32([0, 1e-5, -INF]))
    assert_array_equal(cast_and_back(text, "BOOL"), [0, 1, 1])


def test_a_quotient_of_bfloat16_keeps_its_fraction():
    net = Net()
    y = net.Div(*(net.Cast(x, to=TYPES.BFLOAT16) for x in (3.0, 2.0)))
    assert results(net, net.Cast(y, to=TYPES.FLOAT))[0] == 1.5
