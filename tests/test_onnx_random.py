"""The random operators."""

import numpy as np
import pytest

from onnx_models import Net, onnx

COUNT = 20000


def largest_gap(samples, distribution):
    """Kolmogorov's statistic. For COUNT samples, it is above 0.02 once in millions of times."""
    shares = np.arange(samples.size) / samples.size
    return np.abs(distribution(np.sort(samples, None)) - shares).max()


def test_uniform_and_normal_numbers_have_their_distributions():
    net = Net()
    like = net.input(value=np.zeros((4, COUNT // 4)), declared=["m", "n"])
    uniform = net.RandomUniform(shape=[COUNT], low=2.0, high=6.0, seed=1.0)
    normal = net.RandomNormalLike(like, mean=3.0, scale=2.0, seed=2.0)
    uniform, normal = net.load(uniform, normal).run(None, net.feeds)
    assert (uniform.dtype, normal.dtype, normal.shape) == ("float32", "float64", (4, COUNT // 4))
    assert largest_gap(uniform, lambda x: (x - 2) / 4) < 0.02
    reference = np.sort(net.generator.normal(3, 2, 10 * COUNT))
    assert largest_gap(normal, lambda x: np.searchsorted(reference, x) / reference.size) < 0.02


def test_choices_have_their_chances():
    net = Net()
    chances = np.float32([0, 0.2, 0.5, 0.3, 0, 1])
    coins = net.Bernoulli(np.tile(chances, (COUNT, 1)), dtype=onnx.TensorProto.BOOL, seed=1.0)
    with np.errstate(divide="ignore"):
        dice = net.Multinomial(np.log(chances[None, :5]) + 200, sample_size=COUNT, seed=1.0)
    coins, dice = net.load(coins, dice)()
    assert (coins.dtype, dice.dtype, dice.shape) == (bool, "int32", (1, COUNT))
    np.testing.assert_allclose(coins.mean(0), chances, 0.06)
    np.testing.assert_allclose(np.bincount(dice[0], minlength=5) / COUNT, chances[:5], 0.06)


@pytest.mark.parametrize("seed", [None, 0.0, 0.5])
def test_each_run_draws_anew_and_a_seed_fixes_the_sequence(seed):
    """Everything here is constant, so it would be folded if it could."""
    net = Net()
    y = net.Neg(net.RandomUniformLike(np.zeros(8), seed=seed))
    first, second = net.load(y), net.load(y)
    runs = [[model().tobytes() for _ in range(3)] for model in (first, second)]
    assert len({*runs[0], *runs[1]}) == (6 if seed is None else 3)
    assert (runs[0] == runs[1]) == (seed is not None)


def test_two_nodes_draw_different_numbers():
    net = Net()
    a, b = net.load(net.RandomNormal(shape=[8]), net.RandomNormal(shape=[8]))()
    assert not np.array_equal(a, b)


def test_a_shape_may_be_random():
    net = Net()
    size = net.Cast(net.RandomUniform(shape=[1], high=1000.0, seed=0.0), to=onnx.TensorProto.INT64)
    model = net.load(net.ConstantOfShape(size))
    assert len({model().size for _ in range(5)}) > 1


def test_nodes_that_are_alike_draw_their_own_numbers():
    net = Net()
    x = net.input(100)
    first, second = net.load(*(net.RandomUniformLike(x) for _ in range(2))).run(None, net.feeds)
    assert (first != second).any()


def test_dropout_that_stays_on():
    net = Net()
    inputs = net.input(COUNT), net.input(value=np.float32(0.25)), net.input(value=np.array(True))
    model, x = net.load(*net.Dropout(*inputs, seed=1, outputs=2)), net.feeds["x0"]
    y, is_kept = model.run(None, net.feeds)
    assert abs(is_kept.mean() - 0.75) < 0.02
    np.testing.assert_allclose(y, x * is_kept / 0.75, 1e-6)
    y, is_kept = model(x, np.float32(0.25), np.array(False))
    assert is_kept.all() and (y == x).all()
    with pytest.raises(ValueError, match="its ratio must be"):
        model(x, np.float32(1), np.array(True))
