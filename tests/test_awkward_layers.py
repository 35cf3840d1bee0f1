"""Layers that a plain GEMM would waste its work on, and the methods that they take instead."""

import pickle

import numpy as np
import pytest

import armgemm as ag
import cases
import random_cases
import views
from support import TOLERANCES, assert_same_bits, trials

pytestmark = pytest.mark.kernels

every_type = pytest.mark.parametrize("dtype", TOLERANCES, ids=str)


def assert_method(case, method):
    """The scalar kernels have no lanes to leave empty, and so no use for some methods."""
    if ag.cpu_info().isa != "scalar" or method == "tap_by_tap":
        assert case.method() == method


def check_in_any_memory(draw, case):
    case.check(case.run(x=views.guarded(case.input, draw.flag())))
    strided = {name: draw.choice(views.STRIDED)(x) for name, x in case.operands.items()}
    out = draw.choice(views.STRIDED)(np.zeros(case.exact().shape, case.input.dtype))
    case.check(case.run(out, **strided))


# ---- Windows that lie mostly in the padding


@pytest.mark.parametrize(
    ("plane", "options"),
    [
        ((9, 9), {"window": 3, "dilation": 12, "padding": 12}),
        ((14, 13), {"window": 3, "dilation": 12, "padding": 12}),
        ((1, 1), {"window": 3, "padding": 1}),
        ((1, 1), {"window": 4, "transposed": True}),
    ],
    ids=str,
)
def test_taps_in_the_padding_are_skipped(draw, layout, plane, options):
    options = options | random_cases.epilogue(draw)
    case = cases.conv(draw, (2, *plane, 70), filters=64, layout=layout, **options)
    assert_method(case, "tap_by_tap")
    check_in_any_memory(draw, case)


@trials(8)
@every_type
def test_tap_by_tap_in_any_geometry(draw, layout, dtype, trial):
    draw.dtype = dtype
    groups = draw.randint(1, 2)
    shape = draw.randint(1, 2), *draw.pair(1, 11), groups * draw.choice([9, 33, 300])
    options = {"stride": draw.mostly_ones(3), "dilation": draw.pair(1, 7), "padding": "same"}
    options |= random_cases.epilogue(draw) | {"groups": groups, "method": "tap_by_tap"}
    filters = groups * draw.choice([9, 16, 67])
    case = cases.conv(draw, shape, draw.pair(2, 4), filters, layout, **options)
    assert_method(case, "tap_by_tap")
    check_in_any_memory(draw, case)


@every_type
@pytest.mark.parametrize("value", [np.inf, np.nan])
def test_a_non_finite_weight_still_meets_the_padding(draw, dtype, value):
    draw.dtype = dtype
    case = cases.conv(draw, (1, 5, 5, 33), 3, 35, dilation=9, padding=9, method="tap_by_tap")
    case.operands["weight"][2, 2, -1, -1] = value
    result = case.run()
    assert np.isnan(result[..., -1]).all()
    assert np.isfinite(result[..., :-1]).all()


# ---- Few filters


def few_filters(draw, plane, window, stride, layout="NHWC", filters=1, **options):
    shape = draw.randint(1, 2), *plane, 130
    case = cases.conv(
        draw, shape, window, filters, layout, transposed=True, stride=stride, **options
    )
    assert_method(case, "scatter")
    return case


@trials(20)
@every_type
def test_scattering_in_any_geometry(draw, layout, dtype, trial):
    draw.dtype = dtype
    window = draw.pair(3, 7)
    stride = tuple(draw.randint(1, size) for size in window)
    padding = draw.choice(["same", draw.pair(0, 3) + draw.pair(0, 3)])
    options = random_cases.epilogue(draw) | {"padding": padding}
    if padding != "same":
        options["output_padding"] = tuple(map(draw.randrange, stride))
    check_in_any_memory(draw, few_filters(draw, draw.pair(5, 9), window, stride, layout, **options))


@pytest.mark.parametrize(
    ("plane", "window", "stride", "filters"),
    [
        ((1, 1), (4, 4), (2, 2), 2),
        ((1, 230), (1, 250), (1, 64), 1),
        ((1, 1700), (1, 16), (1, 8), 1),
        ((70, 61), (9, 9), (3, 3), 1),
        ((2, 3), (5, 7), (2, 3), 2),
    ],
    ids=str,
)
def test_scattering_gives_the_same_bits_in_any_blocks(draw, plane, window, stride, filters):
    case = few_filters(draw, plane, window, stride, filters=filters, residual=True)
    result = case.run()
    case.check(result)
    ag.set_num_threads(1)
    assert_same_bits(case.run(), result)


def test_a_non_finite_input_scatters_only_over_its_window(draw):
    case = few_filters(draw, (6, 7), (5, 5), (2, 3), activation="relu")
    case.input[0, 0, 0, 0] = np.inf
    case.input[0, 3, 4, 5] = np.nan
    case.check()


@trials(10)
@every_type
def test_a_plain_convolution_scatters_too(draw, layout, dtype, trial):
    draw.dtype = dtype
    window = draw.choice([(3, 3), (1, 7), (2, 3), (3, 2)])
    padding = draw.choice(["same", draw.pair(2, 9) + draw.pair(2, 9)])
    shape = draw.randint(1, 2), *draw.pair(1, 20), 130
    case = cases.conv(
        draw, shape, window, 1, layout, padding=padding, **random_cases.epilogue(draw)
    )
    assert_method(case, "scatter")
    check_in_any_memory(draw, case)


def test_a_large_window_with_no_padding_does_not_scatter(draw):
    assert cases.conv(draw, (1, 7, 7, 130), 7, 1).method() != "scatter"


def test_a_non_finite_weight_of_few_filters_meets_the_padding(draw):
    case = cases.conv(draw, (1, 5, 5, 130), 3, 1, padding=1)
    case.operands["weight"][0, 0, 0, 0] = np.inf
    result = case.run()[0]
    assert np.isnan(result[0]).all()
    assert np.isinf(result[1:, 1:]).all()


# ---- Thin groups


@every_type
@pytest.mark.parametrize("window", [1, 3])
@pytest.mark.parametrize("channels", [1, 2, 3, 4, 5, 8])
def test_thin_groups_of_each_size(draw, layout, dtype, window, channels):
    draw.dtype = dtype
    for filters in (1, 2, 3, 4, 7, 8):
        groups = draw.choice([2, 3, 8, 9, 17])
        options = {"stride": draw.mostly_ones(3), "dilation": draw.mostly_ones(2)}
        options |= random_cases.epilogue(draw) | {"groups": groups, "padding": "same"}
        shape = draw.randint(1, 2), *draw.pair(1, 9), groups * channels
        check_in_any_memory(
            draw, cases.conv(draw, shape, window, groups * filters, layout, **options)
        )


def pairs(draw, layout="NHWC", **options):
    case = cases.conv(draw, (1, 6, 7, 38), 3, 38, layout, groups=19, padding=1, **options)
    assert_method(case, "bundles")
    return case


def test_a_non_finite_input_stays_in_its_group(draw):
    case = pairs(draw)
    case.input[0, 2, 3, 0] = np.inf
    case.input[0, 4, 4, 17] = np.nan
    case.check()


# ---- Both layouts give their weights back


@every_type
def test_copies_give_the_same_bits(draw, layout, dtype):
    draw.dtype = dtype
    scattering = few_filters(draw, (3, 4), (6, 7), (2, 3), layout, filters=2)
    mirrored = cases.conv(draw, (1, 4, 5, 130), 3, 1, layout)
    for case in (scattering, mirrored, pairs(draw, layout)):
        layer = case.layer()
        assert_same_bits(pickle.loads(pickle.dumps(layer))(case.input), layer(case.input))


# ---- Stacks of small matrices


@pytest.mark.parametrize("view", [np.copy, *views.STRIDED])
@pytest.mark.parametrize("stack", [(7, 1, 1, 1), (1, 1, 1, 1), (2, 3, 1, 2, 5), (3, 2, 2, 2, 1)])
def test_a_dense_layer_takes_a_stack_of_any_rank(draw, stack, view):
    case = cases.dense(draw, (*stack, 9), 5)
    case.check(case.run(x=view(case.input)))
    case.check(case.run(view(np.zeros((*stack, 5), np.float32))))
