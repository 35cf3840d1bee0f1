"""Winograd in every geometry, and when it is chosen. test_methods.py has every tile."""

import numpy as np
import pytest

import armgemm as ag
import cases
import random_cases
from catalogue import CATALOGUE
from draw import ACTIVATIONS
from support import trials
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


@pytest.mark.parametrize("window", [2, 3, 5])
def test_on_small_images_a_large_layer_keeps_to_the_two_tiles_it_holds(window):
    layer = ag.Conv2d(np.zeros((window, window, 256, 256), np.float32), padding="same")
    names = {layer.algorithm((size, size, 256)) for size in range(1, 32)}
    assert 1 <= len(names - {"direct"}) <= 2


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
