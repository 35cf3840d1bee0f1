"""conv2d, conv_transpose2d, their layers, and conv_gemm."""

import numpy as np
import pytest

import armgemm as ag
import cases
import random_cases
from draw import COLUMN_EDGES, ROW_EDGES
from support import assert_same_bits, trials

pytestmark = pytest.mark.kernels
both_directions = pytest.mark.parametrize("transposed", [False, True], ids=["conv", "transposed"])


@trials(40)
@pytest.mark.parametrize("grouping", ["dense", "grouped", "depthwise"])
def test_convolution(draw, layout, grouping, trial):
    random_cases.conv(draw, layout, grouping).check()


@trials(20)
@pytest.mark.parametrize("grouping", ["dense", "grouped", "depthwise"])
def test_transposed_convolution(draw, layout, grouping, trial):
    random_cases.conv(draw, layout, grouping, transposed=True).check()


@trials(60)
def test_conv_gemm(draw, trial):
    random_cases.conv_gemm(draw).check()


@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize("window", [3, 5])
def test_depthwise_at_tile_edges(draw, window, stride):
    for width in ROW_EDGES:
        channels = draw.choice(COLUMN_EDGES)
        shape = 1, 3, width * stride, channels
        case = cases.conv(
            draw, shape, window, channels, groups=channels, stride=stride, padding="same"
        )
        case.check()


@pytest.mark.parametrize(
    ("window", "channels"),
    [(1, 255), (1, 256), (1, 257), (1, 513), (1, 1025), (3, 29), (3, 57), (2, 300), (13, 3)],
)
def test_sums_that_cross_blocks_get_their_epilogue_once(draw, layout, window, channels):
    options = {"residual": True, "activation": "relu6", "algorithm": "direct", "padding": "same"}
    cases.conv(draw, (1, 3, 5, channels), window, 17, layout, **options).check()


@both_directions
@pytest.mark.parametrize("groups", [1, 2, 4])
def test_an_empty_batch_gives_an_empty_one(draw, layout, transposed, groups):
    case = cases.conv(draw, (0, 5, 6, 4), 3, 8, layout, transposed=transposed, groups=groups)
    height, width = (7, 8) if transposed else (3, 4)
    expected = (0, height, width, 8) if layout == "NHWC" else (0, 8, height, width)
    assert case.run().shape == expected


@pytest.mark.parametrize("groups", [1, 4])
@pytest.mark.parametrize(
    "geometry",
    [{"padding": 9}, {"padding": 20, "dilation": 20}, {"padding": 1, "stride": 50}],
    ids=str,
)
def test_windows_that_lie_mostly_or_wholly_in_the_padding(draw, layout, groups, geometry):
    cases.conv(draw, (1, 2, 3, 4), 3, 4, layout, groups=groups, **geometry).check()


@both_directions
@pytest.mark.parametrize("groups", [1, 4])
def test_the_largest_dilation_leaves_only_the_centre_tap(draw, transposed, groups):
    far = cases.conv(
        draw, (5, 6, 4), 3, 4, transposed=transposed, groups=groups, dilation=2**24, padding=2**24
    )
    centre = cases.conv(draw, (5, 6, 4), 1, 4, transposed=transposed, groups=groups)
    centre.operands = far.operands | {"weight": far.operands["weight"][1:2, 1:2]}
    centre.check(far.run())


def test_convolution_does_not_flip_the_kernel():
    x = np.float32([1, 2, 3]).reshape(1, 3, 1)
    weight = np.float32([1, 10]).reshape(1, 2, 1, 1)
    assert ag.conv2d(x, weight).ravel().tolist() == [21, 32]
    assert ag.conv2d(x, weight, padding="same").ravel().tolist() == [21, 32, 3]
    assert ag.conv_transpose2d(x, weight).ravel().tolist() == [1, 12, 23, 30]
    spread = ag.conv_transpose2d(x, weight, stride=(1, 3), padding="same")
    assert spread.ravel().tolist() == [1, 10, 0, 2, 20, 0, 3, 30, 0]


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_padding_value_is_multiplied_like_any_element(draw, value):
    case = cases.conv_gemm(
        draw, (1, 5, 6, 1), (2, 2), 3, (5, 6), start_pads=(1, 0), padding_value=value
    )
    assert np.isfinite(case.run()[0, 1:, :-1]).all()
    case.check()


@pytest.mark.parametrize(
    "spelling",
    [
        {"stride": (2, 2), "padding": (1, 1), "dilation": (1, 1)},
        {"stride": [2, 2], "padding": [1, 1, 1, 1]},
        {"stride": np.int64(2), "padding": np.uint8(1), "groups": np.int32(1)},
        {"stride": np.array([2, 2]), "padding": (np.int16(1), 1)},
        {"stride": ag.Size2D(2, 2), "padding": ag.Padding2D(top=1, left=1, bottom=1, right=1)},
        {"stride": 2, "padding": "same"},
    ],
    ids=str,
)
def test_spellings_of_sizes_and_padding(draw, spelling):
    x, weight = draw.array(7, 9, 2), draw.array(3, 3, 2, 4)
    assert_same_bits(ag.conv2d(x, weight, **spelling), ag.conv2d(x, weight, stride=2, padding=1))


@trials(12)
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("grouping", ["dense", "grouped", "depthwise"])
def test_a_non_finite_weight_scatters_only_from_real_pixels(draw, layout, grouping, dtype, trial):
    draw.dtype = np.dtype(dtype)
    case = random_cases.conv(draw, layout, grouping, transposed=True)
    while case.activation in ("gelu", "silu", "hardswish"):  # whose formulas leave -inf undefined
        case = random_cases.conv(draw, layout, grouping, transposed=True)
    weight = case.operands["weight"]
    weight.flat[draw.randrange(weight.size)] = draw.choice([np.inf, -np.inf, np.nan])
    case.check()
