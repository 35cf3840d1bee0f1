"""Inputs are anything that NumPy can view."""

import numpy as np
import pytest

import views
from support import assert_close, assert_same_bits


@pytest.mark.kernels
def test_any_operand_may_have_any_strides(case):
    exact, operands = case.exact(), case.operands
    for view in [*views.STRIDED, views.read_only, memoryview]:
        print(view.__name__)
        result = case.run(**{name: view(array) for name, array in operands.items()})
        assert_close(result, exact, case.activation)


def test_operands_may_each_be_laid_out_differently(draw, case):
    case.check(case.run(**{k: draw.choice(views.STRIDED)(v) for k, v in case.operands.items()}))


def test_byte_swapped_operands(case):
    result = case.run(**{name: views.byte_swapped(x) for name, x in case.operands.items()})
    case.check(result.astype(result.dtype.newbyteorder("=")))


@pytest.mark.kernels
@pytest.mark.parametrize("axis", [0, -1])
def test_zero_strides(case, axis):
    for name, array in case.operands.items():
        case.operands[name] = np.broadcast_to(array.take([0], axis), array.shape)
    case.check()


def test_the_result_is_a_new_contiguous_array_and_the_operands_are_unchanged(case):
    before = {name: array.copy() for name, array in case.operands.items()}
    result = case.run()
    assert type(result) is np.ndarray
    assert result.flags.c_contiguous
    assert result.flags.writeable
    for name, array in case.operands.items():
        assert_same_bits(array, before[name])
        assert not np.shares_memory(result, array)
