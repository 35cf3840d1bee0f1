"""precision="float16": what is rounded, what is not, and how near the results stay."""

import numpy as np
import pytest

from onnx_models import Net

pytestmark = pytest.mark.kernels


@pytest.fixture
def net():
    return Net()


def check(net, *outputs, share=1e-2):
    """Compares with onnxruntime in float32. Returns the kernels that ran."""
    model = net.load(*outputs, precision="float16")
    for ours, theirs in zip(model.run(None, net.feeds), net.expected(*outputs), strict=True):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        np.testing.assert_allclose(ours, theirs, 0, share * np.abs(theirs).max())
    return [step.kernel for step in model.profile(*net.feeds.values())]


def test_a_network_is_converted_only_at_its_ends(net):
    x = net.Relu(net.conv(net.input(2, 3, 9, 8), 3, 12))
    gate = net.Sigmoid(net.conv(net.GlobalAveragePool(x), 12, 12, 1))
    x = net.Add(net.conv(net.Mul(x, gate), 12, 12, 1), x)
    x = net.Concat(x, net.MaxPool(x, kernel_shape=[3, 3], pads=[1] * 4), axis=1)
    kernels = check(net, net.MatMul(net.Flatten(net.GlobalMaxPool(x)), net.random(24, 5)))
    assert kernels[0] == kernels[-1] == "cast"
    assert all("float16" in kernel for kernel in kernels[1:-1])


BETWEEN = {
    "concat with an input": lambda n, x: n.Concat(x, n.input(2, 4, 3, 7), axis=2),
    "concat with a constant": lambda n, x: n.Concat(n.random(2, 4, 6, 1), x, axis=3),
    "pad": lambda n, x: n.Pad(x, [0, 0, 1, 1] * 2, 0.5),
    "nearest": lambda n, x: n.Resize(x, "", [1, 1, 2.0, 2.0]),
    "linear": lambda n, x: n.Resize(x, "", [1, 1, 1.5, 2.0], mode="linear"),
    "warp": lambda n, x: n.GridSample(x, n.input(2, 5, 5, 2)),
    "softmax": lambda n, x: n.Softmax(x, axis=1),
    "layer norm": lambda n, x: n.LayerNormalization(x, n.random(7)),
    "instance norm": lambda n, x: n.InstanceNormalization(x, *n.random(2, 4)),
    "product": lambda n, x: n.MatMul(x, n.Transpose(x, perm=[0, 1, 3, 2])),
    "computed weights": lambda n, x: n.Conv(x, n.input(4, 4, 3, 3)),
    "transposed": lambda n, x: n.ConvTranspose(x, n.random(4, 4, 2, 2), strides=[2, 2]),
    "pools": lambda n, x: n.Add(n.AveragePool(x, kernel_shape=[2, 2]), n.GlobalLpPool(x)),
    "reductions": lambda n, x: n.Sub(n.ReduceSum(x, [2]), n.ReduceMax(x, [3])),
    "casts": lambda n, x: n.Cast(n.Cast(x, to=11), to=1),
    "prelu": lambda n, x: n.PRelu(x, n.random(4, 1, 1)),
    "a larger residual": lambda n, x: n.Add(n.conv(n.GlobalMaxPool(x), 4, 4, 1), x),
    "quantizing": lambda n, x: n.DequantizeLinear(n.QuantizeLinear(x, 0.01), 0.01),
}


@pytest.mark.parametrize("name", BETWEEN)
def test_any_operator_may_stand_between_layers_or_end_a_model(net, name):
    x = net.conv(net.input(2, 3, 6, 7), 3, 4)
    check(net, net.conv(BETWEEN[name](net, x), 4, 2, 1), BETWEEN[name](net, x))


def test_statistics_and_last_nodes_may_leave_the_range(net):
    x = net.Conv(net.input(1, 4, 6, 7), net.random(4, 4, 1, 1) * 500)
    length = net.Sqrt(net.ReduceMean(net.Mul(x, x), [1]))
    check(net, net.conv(net.Div(x, length), 4, 4), net.Mul(x, 1000.0))


def test_a_last_sum_does_not_round_what_it_adds(net):
    x = net.input(1, 3, 4, 4)
    anchored = net.Relu(net.Add(net.conv(x, 3, 2), net.random(1, 2, 4, 4) * 1e5))
    corrected = net.Add(net.Mul(x, 1e4), net.conv(x, 3, 3))
    assert "add float16 + relu" in check(net, anchored, corrected, share=1e-6)


def test_a_mask_before_softmax_stays_finite(net):
    scores = net.MatMul(net.input(2, 4), net.random(4, 3))
    check(net, net.Softmax(net.Add(scores, [[0, 0, -1e9], [-1e9, -1e9, -1e9]])))


def test_a_last_sum_of_two_layers_stays_fused(net):
    x = net.conv(net.input(1, 3, 4, 4), 3, 4)
    assert "residual" in check(net, net.Add(net.conv(x, 4, 4), x))[-2]


def test_coordinates_are_not_rounded(net):
    grid = net.Transpose(net.conv(net.input(1, 3, 4, 4), 3, 2), perm=[0, 2, 3, 1])
    check(net, net.GridSample(net.input(1, 1, 50, 50), net.Mul(grid, 0.3)), share=1e-4)


@pytest.mark.parametrize(("gain", "shift"), [(1e6, 0.0), (1e-9, 0.0), (1.0, 1e6)])
def test_a_layer_that_does_not_fit_stays_float32(net, gain, shift):
    y = net.MatMul(net.input(3, 4), net.random(4, 5))
    assert check(net, net.Add(net.Mul(y, gain), shift), share=1e-5) == ["Dense direct"]


def test_other_precisions_are_refused(net):
    with pytest.raises(ValueError, match="'float32' or 'float16', not 'half'"):
        net.load(net.Relu(net.input(3)), precision="half")
