"""precision="float16": what is rounded, what is not, and how near the results stay."""

import numpy as np
import pytest

import armgemm as ag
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
    assert kernels[0].startswith("Conv2d") and "float16" not in kernels[0]
    assert all("float16" in kernel for kernel in kernels[1:-2])
    assert kernels[-2:] == ["cast", "Dense direct"]


@pytest.mark.parametrize(("batch", "filters"), [(1, 70), (1, 3), (5, 37)])
def test_a_classifier_has_rounded_weights_but_an_exact_bias_and_result(net, batch, filters):
    x = net.input(batch, 3, 9, 8, declared=["batch", 3, 9, 8])
    features = net.Flatten(net.GlobalAveragePool(net.conv(net.conv(x, 3, 12), 12, 40)))
    y = net.Gemm(features, net.random(40, filters) / 8, 3000.3 + net.random(filters))
    assert check(net, y, share=2e-6)[-1].startswith("Dense direct float16")


@pytest.mark.parametrize("activation", ["HardSwish", "Sigmoid", "LeakyRelu"])
def test_a_first_layer_whose_sums_pass_the_range_before_their_activation(net, activation):
    x = net.input(value=np.float32([-9e4, -3, 2, 7]).reshape(1, 1, 2, 2))
    y = getattr(net, activation)(net.Conv(x, np.ones((9, 1, 1, 1))))
    check(net, net.conv(net.conv(y, 9, 9, 1), 9, 2, 1))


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
    x = net.conv(net.conv(net.input(2, 3, 6, 7), 3, 8), 8, 4)
    y = net.conv(net.conv(BETWEEN[name](net, x), 4, 8, 1), 8, 2, 1)
    assert any("float16" in kernel for kernel in check(net, y))
    check(net, y, BETWEEN[name](net, x))


def test_statistics_and_last_nodes_may_leave_the_range(net):
    x = net.Conv(net.input(1, 4, 6, 7), net.random(4, 4, 1, 1) * 500)
    length = net.Sqrt(net.ReduceMean(net.Mul(x, x), [1]))
    check(net, net.conv(net.Div(x, length), 4, 4), net.Mul(x, 1000.0))


def test_a_last_sum_does_not_round_what_it_adds(net):
    x = net.input(1, 3, 4, 4)
    anchored = net.Relu(net.Add(net.conv(x, 3, 2), net.random(1, 2, 4, 4) * 1e5))
    corrected = net.Add(net.Mul(x, 1e4), net.conv(x, 3, 3))
    check(net, anchored, corrected, share=1e-6)


def test_a_mask_before_softmax_is_not_rounded(net):
    scores = net.MatMul(net.MatMul(net.input(2, 4), net.random(4, 8)), net.random(8, 3) / 8)
    weights = net.Softmax(net.Add(scores, [[0, 0, -1e9], [-1e9, -1e9, -1e9]]))
    assert "add float16" in check(net, net.MatMul(weights, net.random(3, 2)))


def through(net, x, count):
    """Layers that change nothing, except by rounding."""
    for _ in range(count):
        x = net.Conv(x, np.eye(8).reshape(8, 8, 1, 1))
    return x


# Each takes the difference of neighbouring channels of x, in which rounding leaves nothing.
DIFFERENCES = (np.eye(8) - np.roll(np.eye(8), 1, 1)).reshape(8, 8, 1, 1)
READERS = {
    "directly": lambda n, x: n.Conv(x, DIFFERENCES),
    "rearranged and scaled": lambda n, x: n.Conv(
        n.Mul(n.Transpose(x, perm=[0, 1, 3, 2]), 2.0), DIFFERENCES
    ),
    "in a concat": lambda n, x: n.Conv(
        n.Concat(x, n.conv(n.input(1, 8, 3, 3), 8, 8), axis=2), DIFFERENCES
    ),
}


@pytest.mark.parametrize("name", READERS)
def test_an_input_is_not_rounded_on_the_way_to_a_layer(net, name):
    x = net.input(value=30000 + net.random(1, 8, 3, 3))
    assert "Conv2d direct float16" in check(net, through(net, READERS[name](net, x), 2))


def test_an_input_is_not_rounded_as_a_residual(net):
    x = net.input(value=30000 + net.random(1, 8, 3, 3))
    offsets = net.Conv(through(net, net.input(1, 8, 3, 3), 2), DIFFERENCES, np.full(8, -30000.0))
    assert "Conv2d direct float16" in check(net, through(net, net.Add(offsets, x), 2))


@pytest.mark.parametrize("tail", [lambda n, y: y, lambda n, y: n.Flatten(n.Relu(y))])
def test_an_output_is_not_rounded(net, tail):
    x = through(net, net.input(value=np.rint(8 * net.random(1, 8, 3, 3))), 2)  # exact in float16
    assert "Conv2d direct float16" in check(net, tail(net, net.conv(x, 8, 8)), share=1e-6)


def test_a_16_bit_image_is_read_whole(net):
    x = net.input(value=np.float32([65535, 1000]).reshape(1, 1, 1, 2))
    y = through(net, net.Conv(x, np.full((8, 1, 1, 1), 1e-3)), 2)
    assert "Conv2d direct float16" in check(net, y)


# Each scales a tensor between two inner layers by the gain squared.
SCALERS = {
    "the first layer": lambda n, x, g: n.Conv(n.Mul(x, g), DIFFERENCES * g),
    "an inner layer": lambda n, x, g: n.Conv(
        n.Conv(through(n, x, 1), DIFFERENCES * g), DIFFERENCES * g
    ),
    "a depthwise layer": lambda n, x, g: n.Conv(
        n.Conv(through(n, x, 1), DIFFERENCES * g), n.random(8, 1, 1, 3) * g, group=8
    ),
    "a product": lambda n, x, g: n.Mul(y := n.Conv(through(n, x, 1), DIFFERENCES * g), y),
    "a cast": lambda n, x, g: n.Mul(n.Softmax(through(n, x, 1), axis=1), g * g),
}


@pytest.mark.parametrize("gain", [1e3, 1e-4], ids=["overflow", "underflow"])
@pytest.mark.parametrize("name", SCALERS)
def test_a_tensor_that_leaves_the_range_gives_the_right_result(net, name, gain):
    y = net.Conv(SCALERS[name](net, net.input(1, 8, 40, 50), gain), DIFFERENCES / gain)
    kernels = check(net, net.Conv(y, DIFFERENCES / gain))
    assert not any("float16" in kernel for kernel in kernels)


@pytest.mark.parametrize("threads", [1, 2, 3])
@pytest.mark.parametrize("place", [0, -1])
def test_one_overflow_on_any_thread_is_found_and_later_calls_stay_float16(net, place, threads):
    ag.set_num_threads(threads)
    usual = net.random(1, 8, 100, 100)
    model = net.load(through(net, net.input(value=usual), 3), precision="float16")
    before, bright = model(usual), usual.copy()
    bright.flat[place] = 1e5
    np.testing.assert_array_equal(model(bright), bright)
    np.testing.assert_array_equal(model(usual), before)
    np.testing.assert_array_equal(before, usual.astype(np.float16))


def test_an_input_that_is_not_finite_reaches_just_its_own_outputs(net):
    x = net.random(1, 8, 4, 4)
    x[0, 0, 0, :2] = np.nan, np.inf
    y = net.load(through(net, net.input(value=x), 3), precision="float16")(x)
    assert np.isnan(y[0, 1:, 0, :2]).all()
    np.testing.assert_allclose(y[0, :, 1:], x[0, :, 1:], rtol=1e-3)


def test_a_last_sum_of_two_layers_stays_fused(net):
    x = net.conv(net.input(1, 3, 4, 4), 3, 4)
    assert "residual" in check(net, net.Add(net.conv(x, 4, 4), x))[-2]


def test_coordinates_are_not_rounded(net):
    grid = net.Transpose(net.conv(net.input(1, 3, 4, 4), 3, 2), perm=[0, 2, 3, 1])
    check(net, net.GridSample(net.input(1, 1, 50, 50), net.Mul(grid, 0.3)), share=1e-4)


@pytest.mark.parametrize(("gain", "shift"), [(1e6, 0.0), (1e-9, 0.0), (1.0, 1e6)])
def test_a_layer_that_does_not_fit_stays_float32(net, gain, shift):
    y = net.MatMul(net.MatMul(net.input(3, 4), net.random(4, 8)), net.random(8, 5))
    y = net.MatMul(net.Add(net.Mul(y, gain), shift), net.random(5, 2))
    assert check(net, y, share=1e-5) == ["Dense direct"] * 3


def test_other_precisions_are_refused(net):
    with pytest.raises(ValueError, match="'float32' or 'float16', not 'half'"):
        net.load(net.Relu(net.input(3)), precision="half")
