"""The `out` argument."""

import numpy as np
import pytest

import armgemm as ag
import cases
import views
from catalogue import LARGE
from support import assert_close, assert_same_bits


@pytest.mark.kernels
def test_out_is_overwritten_and_returned_whatever_its_strides(case):
    exact = case.exact()
    for view in [np.copy, *views.STRIDED]:
        print(view.__name__)
        out = view(np.full(exact.shape, np.nan, case.input.dtype))
        assert case.run(out) is out
        assert_close(out, exact, case.activation)


@pytest.mark.kernels
def test_nothing_around_out_is_written(case):
    frame = np.full([n + 2 for n in case.run().shape], 7, case.input.dtype)
    out = frame[(np.s_[1:-1],) * frame.ndim]
    case.check(case.run(out))
    out[...] = 7
    assert (frame == 7).all()


def assert_overlap_is_harmless(case, name, shift):
    expected, operand = case.run(), case.operands[name]
    memory = np.zeros(max(operand.size, expected.size) + shift, operand.dtype)
    shared = views.filled(memory[: operand.size].reshape(operand.shape), operand)
    out = memory[shift : shift + expected.size].reshape(expected.shape)
    assert_same_bits(case.run(out, **{name: shared}), expected)


@pytest.mark.parametrize("shift", [0, 3])
def test_out_may_overlap_any_operand(case, shift):
    for name in case.operands:
        assert_overlap_is_harmless(case, name, shift)


@pytest.mark.parametrize("name", ["matmul", "direct", "depthwise", "winograd", "max_pool", "slice"])
def test_out_may_overlap_an_input_that_threads_share(draw, name):
    case = LARGE[name](draw)
    assert_overlap_is_harmless(case, next(iter(case.operands)), shift=5)


@pytest.mark.kernels
@pytest.mark.parametrize("name", ["direct", "depthwise", "winograd", "transposed"])
def test_the_residual_may_be_updated_in_place(draw, name):
    case = LARGE[name](draw)
    case.input[0, 5, 5, 0] = np.nan  # makes Winograd compute a tile twice
    expected = case.run()
    assert_same_bits(case.run(out=case.operands["residual"]), expected)


@pytest.mark.kernels
def test_gemm_may_accumulate_in_place(draw):
    case = cases.gemm(draw, (13, 1100), (1100, 21), (13, 21), alpha=2.0, beta=0.5)
    exact = case.exact()
    assert_close(case.run(out=case.operands["c"]), exact)


def test_an_array_may_be_reversed_onto_itself():
    x = np.arange(1000)
    ag.slice(x, [0], [1000], out=x[::-1])
    assert x.tolist() == list(range(999, -1, -1))


def test_an_unfit_out_is_refused_and_untouched(case):
    good = np.full_like(case.run(), 7)
    for out, error in [
        (np.concatenate([good, good]), ValueError),
        (good[None], ValueError),
        (good.astype(np.float64), TypeError),
        (good.astype(np.int32), TypeError),
        (views.read_only(good), ValueError),
        (good.tolist(), TypeError),
    ]:
        with pytest.raises(error, match="out"):
            case.run(out)
        assert (np.asarray(out) == 7).all()


def test_a_bad_operand_leaves_out_untouched(case):
    out = np.full_like(case.run(), 7)
    for name, array in case.operands.items():
        with pytest.raises((TypeError, ValueError)):
            case.run(out, **{name: array.astype(np.float64)})
        assert (out == 7).all()


@pytest.mark.parametrize("row_length", [8, 100])
def test_an_out_whose_own_elements_overlap_is_refused(row_length):
    """Gaps between the long rows make up for the overlap within them."""
    memory = np.zeros((2, row_length), np.float32)
    out = np.lib.stride_tricks.sliding_window_view(memory[:, :8], 4, axis=1, writeable=True)
    with pytest.raises(ValueError, match="its elements overlap"):
        ag.matmul(np.ones((2, 5, 2), np.float32), np.ones((2, 4), np.float32), out=out)
    assert not memory.any()
