"""matmul, gemm and Dense."""

import numpy as np
import pytest

import armgemm as ag
import cases
import random_cases
from draw import COLUMN_EDGES, DEPTH_EDGES, ROW_EDGES
from support import trials

pytestmark = pytest.mark.kernels


@trials(120)
def test_matmul_at_tile_edges(draw, trial):
    random_cases.matmul(draw).check()


@pytest.mark.parametrize("transposed", ["", "a", "b", "ab"])
def test_every_partial_tile_is_exact_on_integers(draw, transposed):
    operands = cases.matmul(draw, (13, 5), (5, 65), transposed).operands
    a, b = (np.round(4 * operand) for operand in operands.values())
    expected = a.astype(int) @ b.astype(int)
    for rows in range(1, 14):
        for columns in range(1, 66):
            product = ag.matmul(a[:rows], b[:, :columns])
            assert (product == expected[:rows, :columns]).all(), (rows, columns)


@pytest.mark.parametrize(
    ("a_shape", "b_shape"),
    [
        ((7,), (7,)),
        ((7,), (7, 5)),
        ((5, 7), (7,)),
        ((7,), (2, 3, 7, 5)),
        ((2, 3, 5, 7), (7,)),
        ((3, 5, 7), (7, 4)),
        ((5, 7), (3, 7, 4)),
        ((2, 1, 5, 7), (3, 7, 4)),
        ((1, 3, 1, 5, 7), (2, 1, 4, 7, 6)),
        ((0, 7), (7, 4)),
        ((5, 7), (7, 0)),
        ((5, 0), (0, 4)),
        ((0,), (0,)),
        ((0, 5, 7), (1, 7, 4)),
    ],
    ids=str,
)
def test_matmul_takes_the_shapes_numpy_does(draw, a_shape, b_shape):
    cases.matmul(draw, a_shape, b_shape).check()


@trials(60)
def test_gemm_scales_and_broadcasts(draw, trial):
    m, k, n = draw.choice(ROW_EDGES), draw.choice(DEPTH_EDGES), draw.choice(COLUMN_EDGES)
    cases.gemm(
        draw,
        (m, k),
        (k, n),
        draw.choice([None, (), (n,), (1, n), (m, 1), (m, n)]),
        draw.choice(["", "a", "b", "ab"]),
        alpha=draw.choice([1.0, -0.5, 3]),
        beta=draw.choice([1.0, 0.0, -2.5]),
    ).check()


def test_gemm_broadcasts_over_batches(draw):
    cases.gemm(draw, (3, 5, 7), (2, 1, 7, 4), (3, 1, 4), alpha=2.0, beta=0.5).check()


def test_gemm_does_not_read_c_when_beta_is_zero(draw):
    case = cases.gemm(draw, (7, 5), (5, 19), (7, 19), beta=0.0)
    case.operands["c"][:] = np.nan
    assert np.isfinite(case.run()).all()
    case.check()


def test_gemm_of_no_terms_is_beta_times_c(draw):
    c = draw.array(3, 5)
    np.testing.assert_array_equal(ag.gemm(draw.array(3, 0), draw.array(0, 5), c, beta=2), 2 * c)


@trials(60)
def test_dense_takes_any_rank(draw, trial):
    rows = draw.choice([(), (draw.choice(ROW_EDGES),), (2, 7), (2, 1, 3, 2), (0,)])
    shape = *rows, draw.choice(DEPTH_EDGES)
    cases.dense(draw, shape, draw.choice(COLUMN_EDGES), draw.flag(), draw.activation()).check()
