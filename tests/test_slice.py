import numpy as np
import pytest

import armgemm as ag
import random_cases
import reference
import views
from support import assert_same_bits, trials

DTYPES = ["?", "i1", "f2", "f4", ">f4", "i8", "c16", "S3", "U5", "M8[s]", "u1,f4", "V40"]


@pytest.mark.kernels
@trials(12)
@pytest.mark.parametrize("dtype", DTYPES)
def test_slice_and_its_gradient_move_any_dtype_as_numpy_does(draw, dtype, trial):
    shape, bounds = random_cases.slice_bounds(draw)
    data = draw.randbytes(np.prod(shape) * np.dtype(dtype).itemsize)
    x = np.frombuffer(data, dtype).reshape(shape)
    part = ag.slice(x, **bounds)
    assert_same_bits(part, reference.slice(x, **bounds))
    expected = reference.slice_grad(part, shape, **bounds)
    assert_same_bits(ag.slice_grad(part, shape, **bounds), expected)


def test_every_bound_and_step_on_one_axis():
    x = np.arange(4)
    for start in range(-6, 7):
        for end in range(-6, 7):
            for step in (-3, -1, 1, 2):
                part = ag.slice(x, [start], [end], steps=[step])
                assert part.tolist() == x[start:end:step].tolist(), (start, end, step)


def test_values_worked_by_hand():
    x = np.array([[1, 2, 3, 4], [5, 6, 7, 8]])
    assert ag.slice(x, [1, 0], [2, 3]).tolist() == [[5, 6, 7]]
    assert ag.slice(x, [0, 1], [-1, 1000]).tolist() == [[2, 3, 4]]
    assert ag.slice_grad(x[:1, :2], (2, 3), [1, 1], [2, 3]).tolist() == [[0, 0, 0], [0, 1, 2]]


@pytest.mark.parametrize("shape", [(), (5,), (0, 3), (2,) + (1,) * 30 + (3,)], ids=len)
def test_no_axes_gives_a_contiguous_copy(draw, shape):
    x = draw.array(*shape).T
    copy = ag.slice(x, [], [])
    assert_same_bits(copy, x)
    assert copy.flags.c_contiguous
    assert not np.shares_memory(copy, x)


def test_bounds_may_be_arrays_or_exceed_64_bits():
    x = np.arange(6)
    assert ag.slice(x, np.int32([1]), np.int64([5]), np.int8([-1]), (2,)).tolist() == [1, 3]
    assert ag.slice(x, [-(10**30)], [10**30]).tolist() == x.tolist()


@pytest.mark.kernels
@trials(12)
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.uint32])
def test_transposed_inputs_between_guard_pages(draw, dtype, trial):
    rows, columns = (draw.choice([3, 7, 8, 9, 15, 16, 17, 33, 63, 64, 65, 130]) for _ in range(2))
    x = np.random.default_rng(trial).integers(0, np.iinfo(dtype).max, (2, rows, columns), dtype)
    for at_end in (False, True):
        out = views.guarded(np.zeros((2, columns, rows), dtype), at_end)
        copy = ag.slice(views.guarded(x, at_end).swapaxes(1, 2), [], [], out=out)
        assert_same_bits(copy, x.swapaxes(1, 2))
