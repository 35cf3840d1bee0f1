"""Winograd in every geometry, and when it is chosen. test_methods.py has every tile."""

import numpy as np
import pytest

import armgemm as ag
import cases
import random_cases
from armgemm._core import chosen_method, force_method, layer_transforms, vary_plane
from catalogue import CATALOGUE
from draw import ACTIVATIONS
from support import assert_same_bits, trials
from winograd_cases import LAYERS, winograd_case

pytestmark = pytest.mark.kernels

every_layer = pytest.mark.parametrize("name", LAYERS)


@trials(2)
@every_layer
def test_matches_the_reference(draw, name, trial):
    layout = draw.choice(["NHWC", "NCHW"])
    winograd_case(draw, name, layout, **random_cases.epilogue(draw)).check()


@every_layer
def test_non_finite_values_reach_just_their_windows(draw, name):
    case = winograd_case(draw, name, residual=True, activation="relu")
    case.input[0, 0, 0, 0] = np.inf
    case.input[0, 6, 7, -1] = np.nan
    case.input[0, -1, -2, 5] = -np.inf
    case.check()


@pytest.mark.parametrize("activation", ACTIVATIONS, ids=str)
def test_no_activation_hides_a_spoilt_tile(draw, layout, activation):
    case = CATALOGUE[f"winograd-{layout}"](draw, activation=activation)
    assert case.algorithm().startswith("winograd")
    case.input[0, 5, 6, 7] = np.nan
    case.check()


def test_values_that_overflow_only_in_the_transform(draw):
    case = winograd_case(draw, "3x3", bias=False)
    case.input[...] *= 1e38
    case.operands["weight"] *= 1e-3
    case.check()


def test_a_layer_serves_sizes_that_want_different_tiles(draw):
    case = cases.conv(draw, (1, 1, 1, 32), 3, 32, padding=1)
    layer, algorithms = case.layer(), set()
    squares = [(size, size) for size in (1, 2, 4, 6, 9, 12, 15, 24)]
    for plane in [*squares, (1, 40), (40, 2), (3, 36), (30, 5), (12, 12)]:
        x = case.operands["x"] = draw.array(1, *plane, 32)
        algorithms.add(layer.algorithm(x.shape))
        case.check(layer(x))
    assert len(algorithms) > 1


def kept_tiles(layer, shapes):
    return {layer.algorithm(each) for each in shapes if chosen_method(layer, each) == "winograd"}


@pytest.mark.parametrize("window", [2, 3, 5])
def test_on_small_images_a_large_layer_keeps_to_the_two_tiles_it_holds(window):
    layer = ag.Conv2d(np.zeros((window, window, 256, 256), np.float32), padding="same")
    force_method(layer, "winograd")
    assert 1 <= len(kept_tiles(layer, [(size, size, 256) for size in range(1, 32)])) <= 2


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("channels", [384, 512])
def test_a_wide_layer_whose_plane_varies_keeps_to_one_tile(draw, dtype, channels):
    draw.dtype = dtype
    layer = ag.Conv2d(draw.array(3, 3, channels, channels), padding=1)
    vary_plane(layer)
    sides = range(4, 13)  # on which a run takes less time than transforming the weights
    shapes = [(height, width, channels) for height in sides for width in sides]
    assert len(kept_tiles(layer, shapes)) <= 1
    assert any(layer.algorithm(shape).startswith("winograd") for shape in shapes)


def test_transforming_on_the_fly_keeps_nothing(draw):
    case = cases.conv(draw, (1, 7, 7, 200), 3, 40, padding=1, method="winograd_on_the_fly")
    layer = case.layer()
    case.check(layer(case.input))
    assert layer.algorithm(case.input.shape).startswith("winograd")
    assert layer_transforms(layer) == 0


def test_the_standing_tile_is_transformed_even_by_a_direct_run(draw):
    case = cases.conv(draw, (1, 1, 1, 48), 3, 48, padding=1)
    fixed, varying = case.layer(), case.layer()
    vary_plane(varying)
    for layer, transforms in [(fixed, 0), (varying, 1)]:
        assert layer.algorithm(case.input.shape) == "direct"
        case.check(layer(case.input))
        assert layer_transforms(layer) == transforms
    x = case.operands["x"] = draw.array(1, 43, 47, 48)
    assert varying.algorithm(x.shape).startswith("winograd")
    case.check(varying(x))
    assert layer_transforms(varying) == 1


def test_the_bits_of_a_varying_plane_do_not_depend_on_earlier_planes(draw):
    case = cases.conv(draw, (1, 1, 1, 24), 3, 24, padding=1)
    used = case.layer()
    vary_plane(used)
    for plane in [(90, 96), (2, 2), (14, 15), (1, 70), (48, 48), (5, 7)]:
        x, fresh = draw.array(1, *plane, 24), case.layer()
        vary_plane(fresh)
        assert_same_bits(used(x), fresh(x))


@pytest.mark.parametrize(
    ("name", "options", "algorithm"),
    [
        ("winograd", {"algorithm": "direct"}, "direct"),
        ("pointwise", {}, "direct"),
        ("depthwise", {}, "depthwise"),
    ],
)
def test_other_algorithms_are_named(draw, layout, name, options, algorithm):
    assert CATALOGUE[f"{name}-{layout}"](draw, **options).algorithm() == algorithm
