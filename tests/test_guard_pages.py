"""Buffers lie against unmapped pages, so touching one byte outside them ends the process."""

import numpy as np
import pytest

import cases
import random_cases
from support import assert_close, trials
from views import guarded

pytestmark = pytest.mark.kernels


def check_between_guards(case):
    exact = case.exact()
    for at_end in (False, True):
        out = guarded(np.zeros(exact.shape, case.input.dtype), at_end)
        case.run(out, **{name: guarded(array, at_end) for name, array in case.operands.items()})
        assert_close(out, exact, case.activation)


def test_every_operator(case):
    check_between_guards(case)


@trials(40)
def test_matmul(draw, trial):
    check_between_guards(random_cases.matmul(draw))


@trials(8)
@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("grouping", ["dense", "grouped", "depthwise"])
def test_convolution(draw, layout, grouping, transposed, trial):
    check_between_guards(random_cases.conv(draw, layout, grouping, transposed))


@trials(12)
def test_pooling(draw, layout, trial):
    check_between_guards(random_cases.pool(draw, layout, draw.choice(["MAX", "AVG", "L2"])))


@trials(12)
def test_correlation(draw, layout, trial):
    check_between_guards(random_cases.correlation(draw, layout, draw.flag()))


@trials(12)
@pytest.mark.parametrize("make", [cases.slice, cases.slice_grad])
def test_slice(draw, make, trial):
    shape, bounds = random_cases.slice_bounds(draw)
    check_between_guards(make(draw, shape, **bounds))
