import numpy as np
import pytest

import armgemm as ag
import cases
import random_cases
from support import trials

pytestmark = pytest.mark.kernels
both_modes = pytest.mark.parametrize("is_multiply", [True, False], ids=["product", "difference"])


@trials(40)
@both_modes
def test_correlation(draw, layout, is_multiply, trial):
    random_cases.correlation(draw, layout, is_multiply).check()


@both_modes
@pytest.mark.parametrize(
    ("shape", "fields"),
    [
        ((1, 2, 150, 5), {"max_displacement": (0, 40), "padding": (0, 40)}),
        ((1, 6, 8, 9), {"max_displacement": 20, "stride2": 2, "padding": 20}),
        ((1, 3, 9, 530), {"max_displacement": 1, "padding": 1}),
        ((1, 2, 700, 3), {"max_displacement": 1, "padding": 2, "kernel_size": 3}),
        ((1, 40, 50, 500), {"kernel_size": 35, "max_displacement": (0, 1), "padding": 9}),
        ((1, 1, 20, 2000), {"max_displacement": (0, 80), "padding": (0, 80)}),
        ((0, 4, 5, 3), {}),
    ],
    ids=["stereo", "flownet", "deep", "wide", "boxes in pieces", "rows in pieces", "empty"],
)
def test_extreme_shapes(draw, layout, is_multiply, shape, fields):
    cases.correlation(draw, shape, layout, is_multiply=is_multiply, **fields).check()


@pytest.mark.parametrize(
    ("is_multiply", "centre", "up_left"),
    [(True, [10, 40, 90, 160], [0, 0, 0, 40]), (False, [9, 18, 27, 36], [1, 2, 3, 6])],
)
def test_values_worked_by_hand(is_multiply, centre, up_left):
    a = np.float32([[[1, 2], [3, 4]]])
    attrs = ag.CorrelationAttrs(padding=1, is_multiply=is_multiply)
    y = ag.correlation(a, 10 * a, attrs, layout="NCHW")
    assert y.shape == (9, 2, 2)
    assert y[4].ravel().tolist() == centre
    assert y[0].ravel().tolist() == up_left


@both_modes
def test_a_kernel_far_larger_than_the_image_costs_no_more_than_the_image(is_multiply):
    size, a = 2**24 - 1, np.float32([[[1], [2]], [[3], [4]]])
    attrs = ag.CorrelationAttrs(
        kernel_size=size, max_displacement=0, padding="same", is_multiply=is_multiply
    )
    sums = ag.correlation(a, 10 * a, attrs) * size**2
    np.testing.assert_allclose(sums, np.full((2, 2, 1), 300 if is_multiply else 90), 1e-6)


def test_same_padding_covers_the_displacement_and_the_kernel():
    attrs = ag.CorrelationAttrs(kernel_size=3, max_displacement=(0, 4), padding="same")
    assert attrs == attrs.replace(padding=(1, 5))


def test_the_output_size_rounds_up(draw):
    x = draw.array(7, 8, 1)
    assert ag.correlation(x, x, ag.CorrelationAttrs(stride1=2)).shape == (3, 3, 9)


@pytest.mark.parametrize("name", ["a", "b"])
@pytest.mark.parametrize("kernel_size", [1, 3])
def test_a_product_with_padding_is_zero_even_of_nan(draw, layout, name, kernel_size):
    fields = {"kernel_size": kernel_size, "max_displacement": 2, "padding": 4}
    case = cases.correlation(draw, (1, 4, 19, 3), layout, **fields)
    case.operands[name].flat[0] = np.nan
    case.operands[name].flat[-1] = np.inf
    case.check()
