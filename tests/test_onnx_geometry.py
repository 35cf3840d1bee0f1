"""Deformable convolution and determinants."""

import numpy as np
import pytest

from onnx_models import Net


@pytest.mark.parametrize("has_mask", [False, True])
@pytest.mark.parametrize(("group", "offset_group"), [(1, 1), (2, 3), (3, 2)])
def test_deformable_convolution(group, offset_group, has_mask):
    net = Net()
    x = net.input(2, 6, 9, 8, declared=["n", 6, "h", "w"])
    offsets = net.input(value=3 * net.random(2, offset_group * 12, 6, 5))
    mask = net.input(2, offset_group * 6, 6, 5) if has_mask else ""
    inputs = x, net.random(6, 6 // group, 2, 3), offsets, net.random(6), mask
    window = {"strides": [2, 1], "dilations": [1, 2], "pads": [1, 0, 2, 1]}
    net.check(net.DeformConv(*inputs, group=group, offset_group=offset_group, **window))
    with pytest.raises(ValueError, match="height and width of its result"):
        net.load(net.DeformConv(*inputs, group=group, offset_group=offset_group))(
            *net.feeds.values()
        )


@pytest.mark.parametrize("size", [0, 1, 2, 3, 7])
def test_determinants(size):
    net = Net()
    x = net.random(9, size, size)
    x[0] = np.eye(size)[::-1]  # which needs every exchange of rows
    x[1, :, :1] = 0
    model = net.load(net.Det(net.input(value=x, declared=["n", size, size])))
    np.testing.assert_allclose(model(x), np.linalg.det(x.astype(float)), 1e-4, 1e-5)
