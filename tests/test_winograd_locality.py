"""Under Winograd too, an output is not disturbed by the inputs that its window misses."""

import numpy as np
import pytest

import armgemm as ag
import cases
from support import TOLERANCES, assert_close, assert_same_bits
from winograd_cases import LAYERS, winograd_case

pytestmark = pytest.mark.kernels

# Float16 has transforms for few shapes of kernel.
every_layer = pytest.mark.parametrize(
    ("name", "dtype"),
    [(name, "float32") for name in LAYERS] + [("3x3", "float16"), ("grouped", "float16")],
)


def reached_by(case, marked):
    """The outputs whose windows hold a marked input."""
    weight = np.ones(case.operands["weight"].shape)
    return case.reference(x=marked.astype(float), weight=weight) > 0


@every_layer
@pytest.mark.parametrize("scale", ["unit", "tiny"])
def test_a_window_of_zeros_gives_exactly_the_bias(draw, name, dtype, scale):
    draw.dtype = np.dtype(dtype)
    case = winograd_case(draw, name)
    x, bias = case.input, case.operands["bias"]
    if scale == "tiny":  # the squares underflow
        x *= np.finfo(dtype).tiny * 1e3
        bias[...] = 0
    top, left = draw.pair(0, 3)
    x[:, top : top + 11, left : left + 9, : x.shape[-1] // 2 if name == "grouped" else None] = 0
    empty, y = ~reached_by(case, x != 0), case.run()
    assert empty.any()
    assert_same_bits(y[empty], np.broadcast_to(bias, y.shape)[empty])
    case.check(y)


@every_layer
@pytest.mark.parametrize("size", [30, 3000])
def test_an_outlier_does_not_disturb_the_windows_that_miss_it(draw, name, dtype, size):
    draw.dtype = np.dtype(dtype)
    case = winograd_case(draw, name)
    marked = np.zeros(case.input.shape, bool)
    for _ in range(3):
        marked[0, draw.randrange(marked.shape[1]), draw.randrange(marked.shape[2]), -20:] = True
    case.input[marked] *= size
    missed, y = ~reached_by(case, marked), case.run()
    assert_close(y[missed], case.exact()[missed])
    case.check(y)
    ag.set_num_threads(1)
    assert_same_bits(case.run(), y)


@pytest.mark.parametrize("pixels", [1, 2])
@pytest.mark.parametrize(
    ("window", "dtype"), [(3, "float32"), (7, "float32"), (3, "float16"), (4, "float16")]
)
def test_the_bound_holds_for_bright_pixels_anywhere_in_a_tile(draw, window, dtype, pixels):
    draw.dtype = np.dtype(dtype)
    shape = window + 17, window + 17, 32
    case = cases.conv(draw, shape, window, 32, activation="relu", method="winograd")
    case.operands["weight"], case.operands["bias"][...] = abs(case.operands["weight"]), 0
    assert case.algorithm().startswith("winograd")
    layer, x = case.layer(), case.input
    for place in range(6, 12):
        x[...] = 1e-4
        x[place, place : place + pixels] += abs(draw.array(32))
        case.check(layer(x))


@pytest.mark.parametrize("dtype", TOLERANCES, ids=str)
@pytest.mark.parametrize("sign", [1, -1])
def test_a_sum_of_non_negative_terms_is_not_negative(draw, dtype, sign):
    """Filter 5 reads one channel, whose hole no other channel has."""
    draw.dtype = dtype
    case = winograd_case(draw, "3x3", bias=False)
    x, weight = case.operands.values()
    x[...] = sign * abs(x)
    x[:, 3:11, 3:11, 0] = 0
    weight[..., 5] = 0
    weight[..., 0, 5] = sign * abs(draw.array(3, 3))
    y = case.run()
    assert y[..., 5].min() == 0
    case.check(y)
