"""Every method of convolution and every Winograd tile, whether or not its cost would choose it."""

import itertools
import re

import numpy as np
import pytest

import armgemm as ag
import cases
import random_cases
import views
from armgemm._core import force_method, layer_methods
from integer_cases import quantized
from support import TOLERANCES, assert_same_bits, trials
from winograd_cases import WINOGRAD_METHODS

pytestmark = pytest.mark.kernels

every_grouping = pytest.mark.parametrize("grouping", ["dense", "grouped", "depthwise"])


@trials(8)
@every_grouping
@pytest.mark.parametrize("dtype", TOLERANCES, ids=str)
def test_each_method_of_a_float_layer(draw, layout, grouping, dtype, trial):
    draw.dtype = dtype
    case = random_cases.conv(draw, layout, grouping, draw.flag(), prepared=True, algorithm="auto")
    layer = case.layer()
    for method in layer_methods(layer):
        force_method(layer, method)
        x = views.guarded(case.input, draw.flag())
        case.check(layer(x, residual=case.operands.get("residual")))


@trials(8)
@every_grouping
def test_each_method_of_an_integer_layer(draw, layout, grouping, trial):
    case = random_cases.conv(draw, layout, grouping, transposed=False)
    layer, x, expected = quantized(draw, case, layout)
    for method in layer_methods(layer):
        force_method(layer, method)
        assert_same_bits(layer(views.guarded(x, draw.flag())), expected)


def test_the_methods_that_each_kind_of_weights_has():
    dense, depthwise = np.ones((3, 3, 8, 8), np.float32), np.ones((3, 3, 1, 8), np.float32)
    assert layer_methods(ag.Conv2d(dense)) == ["direct", *WINOGRAD_METHODS, "tap_by_tap"]
    assert layer_methods(ag.Conv2d(depthwise, groups=8)) == ["depthwise_floats"]
    quantization = ag.Quantization(
        input_scale=1, input_zero_point=0, weight_scale=1, output_scale=None
    )
    integer = ag.Conv2d(depthwise.astype(np.int8), groups=8, quantization=quantization)
    without_dot_products = ag.cpu_info().isa in ("neon", "neon-fp16")
    assert layer_methods(integer) == [
        "depthwise_taps" if without_dot_products else "depthwise_interleaved"
    ]
    with pytest.raises(ValueError, match="not packed for the method 'winograd'"):
        force_method(integer, "winograd")


def documented_tiles(dtype, axis):
    """The (outputs, taps) of each transform along one axis."""
    cpu = ag.cpu_info()
    in_float16 = dtype == np.float16 and "fp16" in cpu.features and cpu.isa.startswith("neon-")
    max_points, max_outputs = (5 + axis, 4) if in_float16 else (8, 6)
    sizes = itertools.product(range(2, max_outputs + 1), range(2, max_points))
    return {(outputs, taps) for outputs, taps in sizes if outputs + taps - 1 <= max_points}


@pytest.mark.parametrize("dtype", TOLERANCES, ids=str)
@pytest.mark.parametrize("axes", [(0, 1), (0,), (1,)], ids=["square", "tall", "wide"])
@pytest.mark.parametrize("method", WINOGRAD_METHODS)
def test_each_winograd_tile(draw, dtype, axes, method):
    """It tries more windows and points than there are tiles for, to miss none that is added."""
    draw.dtype = dtype
    found = {}
    for taps, points in itertools.product(range(2, 10), range(3, 9)):
        window = tuple(taps if axis in axes else 1 for axis in (0, 1))
        options = {"padding": "same", "method": method, "points": points}
        case = cases.conv(draw, (2, *draw.pair(7, 14), 9), window, 19, **options)
        if not (name := re.fullmatch(r"winograd F\((.)x(.),(.)x(.)\)", case.algorithm())):
            continue
        if name[0] not in found:
            case.check(case.run(x=views.guarded(case.input, draw.flag())))
        found[name[0]] = int(name[1 + axes[0]]), int(name[3 + axes[0]])
    assert set(found.values()) == documented_tiles(dtype, axes[0])
