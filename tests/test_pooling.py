import numpy as np
import pytest

import armgemm as ag
import cases
import random_cases
import reference
from draw import COLUMN_EDGES
from support import assert_close, trials

pytestmark = pytest.mark.kernels
every_kind = pytest.mark.parametrize("kind", ["MAX", "AVG", "L2"])


def pool_row(values, kind, size, **fields):
    attrs = ag.Pool2dAttributes(pool_size=(1, size), pool_type=ag.PoolingType[kind], **fields)
    return ag.pool2d(np.float32(values).reshape(1, -1, 1), attrs).ravel().tolist()


@trials(30)
@every_kind
def test_pool2d(draw, layout, kind, trial):
    case = random_cases.pool(draw, layout, kind)
    case.check(tolerance=1e-30 if kind == "MAX" else None)


@trials(12)
@pytest.mark.parametrize("kind", ["MAX", "AVG"])
def test_global_pooling(draw, layout, kind, trial):
    shape = *random_cases.batch(draw), *draw.pair(1, 12), draw.choice(COLUMN_EDGES)
    cases.global_pool(draw, shape, kind, layout).check()


@every_kind
def test_a_window_with_no_real_element_is_an_error(draw, kind):
    refused = 0
    for _ in range(60):
        options = {"stride": draw.pair(1, 3), "dilation": draw.pair(1, 3), "ceil_mode": draw.flag()}
        options["padding"] = draw.pair(0, 3) + draw.pair(0, 3)
        shape = *draw.pair(1, 4), 2
        try:
            reference.pool2d(x=np.ones(shape), kind=kind, window=3, **options)
        except ValueError:
            refused += 1
            with pytest.raises(ValueError, match="window"):
                cases.pool(draw, shape, kind, 3, **options).run()
        else:
            cases.pool(draw, shape, kind, 3, **options).check()
    assert 0 < refused < 60


@pytest.mark.parametrize(
    "options",
    [{}, {"stride": 1}, {"stride": (2, 1), "padding": 1, "dilation": 2, "ceil_mode": True}],
    ids=str,
)
@pytest.mark.parametrize(
    ("shorthand", "kind", "extra"),
    [
        (ag.max_pool2d, "MAX", {}),
        (ag.avg_pool2d, "AVG", {}),
        (ag.avg_pool2d, "AVG", {"exclude_padding": False}),
    ],
)
def test_shorthands_step_by_the_window_by_default(draw, layout, shorthand, kind, extra, options):
    x, options = draw.array(2, 8, 9, 10), dict(options, layout=layout, **extra)
    exact = reference.pool2d(x=x, kind=kind, window=(3, 2), **{"stride": (3, 2)} | options)
    assert_close(shorthand(x, (3, 2), **options), exact)


@pytest.mark.parametrize("exclude_padding", [True, False])
def test_the_overhang_of_ceil_mode_is_never_counted(exclude_padding):
    fields = {"stride": 2, "ceil_mode": True, "exclude_padding": exclude_padding}
    assert pool_row([1, 2, 3, 4, 5], "AVG", 2, **fields) == [1.5, 3.5, 5]


def test_declared_padding_is_counted_on_request():
    assert pool_row([2, 4], "AVG", 2, pad=(0, 1)) == [2, 3, 4]
    assert pool_row([2, 4], "AVG", 2, pad=(0, 1), exclude_padding=False) == [1, 3, 2]


def test_l2_divides_by_the_count():
    assert pool_row([1, 7], "L2", 2) == pytest.approx([5])


def test_max_ignores_padding_and_starts_from_minus_infinity():
    assert pool_row([-np.inf, -np.inf, -3], "MAX", 2, pad=(0, 1)) == [-np.inf, -np.inf, -3, -3]


@pytest.mark.parametrize("tap", range(9))
def test_nan_wins_the_maximum_in_every_lane_and_tap(draw, layout, tap):
    pooled = cases.pool(draw, (35, 3, 3, 35), "MAX", 3, layout)
    whole = cases.global_pool(draw, (35, 3, 3, 35), "MAX", layout)
    for case in (pooled, whole):
        x = case.input if layout == "NHWC" else case.input.transpose(0, 2, 3, 1)
        x[range(35), tap // 3, tap % 3, range(35)] = np.nan
        assert (np.isnan(case.run()).reshape(35, 35) == np.eye(35)).all()


def test_the_largest_window_costs_only_what_it_covers(draw):
    x = draw.array(5, 6, 3)
    assert (ag.max_pool2d(x, 2**24, stride=1, padding="same") == x.max(axis=(0, 1))).all()


def test_an_empty_batch_gives_an_empty_one(draw, layout):
    cases.pool(draw, (0, 5, 6, 3), "AVG", 2, layout).check()
    cases.global_pool(draw, (0, 5, 6, 3), "AVG", layout).check()


@pytest.mark.parametrize("kind", ["MAX", "AVG"])
def test_global_pooling_of_overlapping_planes(draw, kind):
    case = cases.global_pool(draw, (1, 40, 5), kind)
    case.operands["x"] = np.lib.stride_tricks.sliding_window_view(draw.array(1, 44), 5, axis=1)
    case.check()
