import numpy as np
import pytest

import armgemm as ag
import reference
from draw import ACTIVATIONS

pytestmark = pytest.mark.kernels
every_activation = pytest.mark.parametrize("activation", ACTIVATIONS, ids=str)


def activate(values, activation):
    """Passes each value through a lane of its own, by way of the bias."""
    weight = np.zeros((1, len(values)), np.float32)
    return ag.Dense(weight, np.float32(values), activation=activation)(np.zeros(1, np.float32))


@pytest.mark.parametrize(
    "activation",
    [*ACTIVATIONS, ("leaky_relu", 3.0), ("leaky_relu", -1.0), ("clip", -np.inf, 1), ("clip", 2, 2)],
    ids=str,
)
def test_values_from_tiny_to_huge(activation):
    magnitudes = np.concatenate(
        [np.linspace(0, 12, 481), np.geomspace(1e-30, 1e37, 400), [88.5, 1e38]]
    )
    values = np.float32([*magnitudes, *-magnitudes])
    exact = reference.activate(reference.widen(values), activation)
    np.testing.assert_allclose(activate(values, activation), exact, rtol=2e-6, atol=2e-6)


@every_activation
def test_nan_survives_in_every_lane(activation):
    for values in np.where(np.eye(35), np.nan, 1):
        assert (np.isnan(activate(values, activation)) == np.isnan(values)).all()


@every_activation
def test_positive_infinity_gives_the_limit(activation):
    limit = reference.activate(np.float64([np.inf]), activation)
    np.testing.assert_allclose(activate([np.inf], activation), limit, rtol=1e-6)


def test_the_order_is_bias_residual_activation():
    one = np.ones((1, 1, 1, 1), np.float32)
    y = ag.conv2d(one, -3 * one, np.float32([-2]), residual=4 * one, activation=("leaky_relu", 0.5))
    assert y.item() == -0.5
