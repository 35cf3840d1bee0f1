"""Attention and cost volumes are recognised however they are spelled, and near misses are not."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import armgemm as ag
from onnx_models import Net


@pytest.fixture
def net():
    return Net()


def heads(net, tokens, width, order=(0, 2, 1, 3)):
    x = net.input(2, tokens, 3 * width, declared=["n", f"t{tokens}", 3 * width])
    return net.Transpose(net.Reshape(x, [0, 0, 3, width]), perm=order)


SCORES = {
    "plain": lambda n, q, k: n.MatMul(q, k),
    "divided": lambda n, q, k: n.Div(n.MatMul(q, k), 3.0),
    "scaled before": lambda n, q, k: n.MatMul(n.Mul(0.5, q), n.Mul(k, 0.6)),
    "masked": lambda n, q, k: n.Add(n.Mul(n.MatMul(q, k), 0.3), n.input(2, 1, 1, 70)),
    "biased": lambda n, q, k: n.Add(n.random(3, 29, 70), n.MatMul(q, k)),
}


@pytest.mark.parametrize("name", SCORES)
def test_attention_is_one_step_whose_heads_join_with_no_copy(net, name):
    scores = SCORES[name](net, heads(net, 29, 10), heads(net, 70, 10, (0, 2, 3, 1)))
    y = net.MatMul(net.Softmax(scores), heads(net, 70, 7))
    assert net.check(net.Reshape(net.Transpose(y, perm=[0, 2, 1, 3]), [0, 0, -1])) == ["attention"]


@pytest.mark.parametrize(
    ("queries", "keys", "values"),
    [
        ((130, 300), (300, 270), (270, 65)),  # sums of several parts
        ((2, 1, 9, 4), (3, 4, 5), (5, 1)),  # one set of values for all
        ((4, 1, 8), (4, 8, 50), (4, 50, 8)),  # too few queries to pack for
        ((7, 0), (0, 3), (3, 2)),
        ((0, 7, 2), (0, 2, 3), (0, 3, 2)),
    ],
)
def test_attention_of_any_shape_gives_the_same_bits_on_any_threads(net, queries, keys, values):
    scores = net.Mul(net.MatMul(net.input(*queries), net.input(*keys)), 0.1)
    y = net.MatMul(net.Softmax(scores), net.input(*values))
    net.check(y)
    model = net.load(y)
    expected = model(*net.feeds.values())
    for threads in (1, 2, 4):
        ag.set_num_threads(threads)
        assert_array_equal(model(*net.feeds.values()), expected)


def test_attention_may_be_transposed_throughout(net):
    weights = net.Softmax(
        net.MatMul(net.Transpose(net.input(2, 5, 20), perm=[0, 2, 1]), net.input(2, 5, 9))
    )
    y = net.MatMul(net.input(2, 6, 9), net.Transpose(weights, perm=[0, 2, 1]))
    assert net.check(y)[0] == "attention"


def test_a_mask_may_hide_keys_or_be_larger_than_the_scores(net):
    mask = np.where(np.tri(8, dtype=bool), 0, [[[-np.inf]], [[np.finfo("float32").min]]])
    scores = net.MatMul(net.input(1, 4, declared=["t", 4]), net.input(4, 8))
    assert net.check(net.MatMul(net.Softmax(net.Add(scores, mask)), net.input(8, 3))) == [
        "attention"
    ]


def hiding_mask(net, queries, keys):
    """Its first row hides every key."""
    return net.input(value=np.tri(queries, keys, -1, dtype=bool))


@pytest.mark.parametrize("queries", [2, 30])
def test_nan_weights_may_become_zeros_as_in_pytorch(net, queries):
    q = net.random(3, queries, 4)
    q[1, 1, 2] = np.nan
    mask = net.Where(hiding_mask(net, queries, 9), 0.0, -np.inf)
    weights = net.Softmax(net.Add(net.MatMul(net.input(value=q), net.input(3, 4, 9)), mask))
    y = net.MatMul(net.Where(net.IsNaN(weights), 0.0, weights), net.input(3, 9, 5))
    assert ("attention" in net.check(y)) == (queries == 30)


@pytest.mark.parametrize("has_mask", [False, True])
def test_rows_of_weights_may_become_zeros_as_in_onnx(net, has_mask):
    mask = net.Where(hiding_mask(net, 8, 9), 0.0, -np.inf) if has_mask else np.zeros((8, 9))
    weights = net.Softmax(net.Add(net.MatMul(net.input(3, 8, 4), net.input(3, 4, 9)), mask))
    is_hidden = net.Equal(net.ReduceMax(mask, [1]), -np.inf)
    kernels = net.check(net.MatMul(net.Where(is_hidden, 0.0, weights), net.input(3, 9, 5)))
    assert kernels[-2:] == ["attention", "where"] if has_mask else kernels == ["attention"]


def test_near_misses_are_not_taken_for_attention(net):
    def scores():
        return net.MatMul(net.input(8, 4), net.input(4, 8))

    values, read_twice = net.input(8, 8), net.Softmax(scores())
    weights = (
        net.Softmax(scores(), axis=0),
        net.Softmax(net.Div(2.0, net.Exp(scores()))),
        net.Where(hiding_mask(net, 8, 8), 0.0, net.Softmax(scores())),
        net.Where(net.input(value=net.random(8, 1) > 0), 1.0, net.Softmax(scores())),
        read_twice,
    )
    assert "attention" not in net.check(read_twice, *(net.MatMul(each, values) for each in weights))


def volume(net, shifts, compare, pads=(2, 3, 2, 3), **padding):
    a, b = net.input(2, 5, 6, 7), net.input(2, 5, 6, 7)
    padded = net.Pad(b, [0, 0, *pads[:2], 0, 0, *pads[2:]], **padding)
    rows = [net.Slice(net.Slice(padded, [y], [y + 6], [2]), [x], [x + 7], [3]) for y, x in shifts]
    return net.Concat(*(compare(a, each) for each in rows), axis=1)


ALL_SHIFTS = [(y, x) for y in range(5) for x in range(7)]


def mean_product(net):
    return lambda a, b: net.ReduceMean(net.Mul(a, b), [1])


def test_a_cost_volume_is_one_correlation(net):
    y = net.LeakyRelu(volume(net, ALL_SHIFTS, mean_product(net)))
    assert net.check(y) == ["correlation+leaky_relu", "copy"]


VOLUMES = {
    "column by column": lambda n: volume(
        n, sorted(ALL_SHIFTS, key=lambda at: at[1]), mean_product(n)
    ),
    "every other shift": lambda n: volume(
        n, [(y, x) for y in (0, 2, 4) for x in (1, 3, 5)], mean_product(n)
    ),
    "stereo": lambda n: volume(n, [(0, x) for x in range(5)], mean_product(n), pads=(0, 4, 0, 0)),
    "stacked sums": lambda n: volume(
        n, ALL_SHIFTS, lambda a, b: n.Unsqueeze(n.ReduceSum(n.Mul(b, a), [1], keepdims=0), [1])
    ),
    "differences": lambda n: volume(
        n, ALL_SHIFTS, lambda a, b: n.ReduceMean(n.Abs(n.Sub(b, a)), [1])
    ),
}


@pytest.mark.parametrize("name", VOLUMES)
def test_other_spellings_of_a_cost_volume(net, name):
    kernels = net.check(VOLUMES[name](net))
    assert kernels[0] == "correlation" and len(kernels) <= 3


def test_near_misses_are_not_taken_for_cost_volumes(net):
    assert "correlation" not in net.check(
        volume(net, ALL_SHIFTS[:9], mean_product(net), mode="edge"),
        volume(net, ALL_SHIFTS[:9], lambda a, b: net.ReduceMax(net.Mul(a, b), [1])),
        volume(net, ALL_SHIFTS[:9], lambda a, b: net.ReduceMean(net.Mul(net.Sub(a, b), b), [1])),
    )
