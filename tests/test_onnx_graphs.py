"""Small graphs match onnxruntime, and run as the few kernels that they should."""

import math

import numpy as np
import pytest

import armgemm as ag
from onnx_models import Net, helper

pytestmark = pytest.mark.kernels


@pytest.fixture
def net():
    return Net()


def pooled(net, x):
    """An ending that needs no copy to leave channels-last."""
    return net.GlobalMaxPool(x)


SPELLINGS = {
    "silu": lambda n, x: n.Mul(n.Sigmoid(x), x),
    "hardswish": lambda n, x: n.Mul(x, n.HardSigmoid(x, alpha=1 / 6)),
    "hardswish by clip": lambda n, x: n.Div(n.Mul(x, n.Clip(n.Add(x, 3.0), 0.0, 6.0)), 6.0),
    "hardswish regrouped": lambda n, x: n.Mul(n.Mul(n.Clip(n.Add(3.0, x), 0.0, 6.0), 1 / 6), x),
    "gelu": lambda n, x: n.Mul(n.Mul(x, n.Add(n.Erf(n.Div(x, 2**0.5)), 1.0)), 0.5),
    "gelu regrouped": lambda n, x: n.Mul(n.Mul(0.5, x), n.Add(1.0, n.Erf(n.Mul(x, 0.5**0.5)))),
    "clip from a hard sigmoid": lambda n, x: n.HardSigmoid(x),
    "leaky_relu": lambda n, x: n.PRelu(x, [0.3]),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_an_activation_fuses_however_it_is_spelled(net, name):
    y = SPELLINGS[name](net, net.Identity(net.conv(net.input(2, 5, 6, 7), 5, 9)))
    assert net.check(pooled(net, y)) == [f"Conv2d+{name.split()[0]}", "global_pool"]


@pytest.mark.parametrize("shape", [(), (3,)])
def test_a_constant_of_one_element_still_broadcasts_in_an_activation(net, shape):
    x = net.input(value=np.full(shape, -0.7, "float32"))
    net.check(
        net.PRelu(x, [0.3]),
        net.PRelu(net.Add(x, x), [0.3]),
        net.Mul(net.Mul(net.Sigmoid(x), [1.0]), x),
        net.Div(net.Mul(x, net.Clip(net.Add(x, [3.0]), 0.0, 6.0)), 6.0),
        net.Mul(net.Mul(x, net.Add(net.Erf(net.Div(x, [2**0.5])), 1.0)), 0.5),
        net.Clip(x, [0.0], [6.0]),  # whose bounds do not broadcast
        net.Clip(x, net.input(1)),
    )


def test_near_misses_are_not_taken_for_activations(net):
    x, other = net.input(3, 50), net.input(3, 50)
    net.check(
        net.Mul(net.Sigmoid(other), x),
        net.Mul(x, net.HardSigmoid(x)),
        net.Div(net.Mul(x, net.Clip(net.Add(x, 3.0), 0.0, 6.0)), 5.0),
        net.Mul(net.Mul(x, net.Add(net.Erf(net.Div(x, 1.5)), 1.0)), 0.5),
    )


@pytest.mark.parametrize("op", ["Conv", "ConvTranspose"])
def test_scales_biases_a_residual_and_an_activation_fold_into_one_layer(net, op):
    x = net.input(2, 6, 9, 8)
    y = getattr(net, op)(x, net.random(6, 3, 3, 3), group=2, pads=[1] * 4)
    y = net.BatchNormalization(y, *net.random(3, 6), net.random(6) ** 2 + 0.1)
    y = net.Sub(net.random(6, 1, 1), net.Div(net.Mul(y, net.random(1, 6, 1, 1)), 3.0))
    assert net.check(pooled(net, net.Relu(net.Add(x, y))))[:-1] == [f"{op}2d+residual+relu"]


def test_a_constant_along_the_width_is_not_a_scale_for_each_filter(net):
    net.check(net.Mul(net.conv(net.input(1, 4, 4, 4), 4, 4), net.random(4)))


def test_a_tensor_with_two_readers_is_kept(net):
    y = net.conv(net.input(1, 4, 5, 5), 4, 4)
    net.check(net.Relu(net.Mul(y, 2.0)), y, y)


def test_a_residual_may_broadcast_either_way(net):
    x = net.input(2, 4, 5, 6)
    mean = net.GlobalAveragePool(x)
    net.check(*(net.Relu(net.Add(net.conv(a, 4, 4, 1), b)) for a, b in ((x, mean), (mean, x))))


def test_a_product_and_a_sum_are_one_step_unless_they_make_a_shape(net):
    x = net.input(2, 3, 40)
    y = net.Relu(net.Add(x, net.Mul(x, net.input(2, 3, 1))))
    shape = net.Add(net.Mul(net.Shape(x), [1, 2, 0]), [0, 0, 20])
    assert net.check(net.Reshape(y, shape)) == ["multiply_add+relu"]


def test_dense_layers_fold_their_scales(net):
    y = net.Gemm(net.input(5, 7), net.random(9, 7), net.random(1, 9), transB=1, alpha=2.0, beta=0.5)
    y = net.Add(net.MatMul(net.Relu(y), net.random(9, 3)), net.random(3))
    assert net.check(y) == ["Dense+relu", "Dense"]


@pytest.mark.parametrize(("axes", "kernels"), [([-1], 1), ([1], 1), ([1, 2], 1), ([0, 2], 7)])
def test_layer_norm_is_recognised(axes, kernels):
    net = Net(opset=13)
    x = net.input(3, 70, 150)
    centred = net.Sub(x, net.ReduceMean(x, axes=axes))
    variance = net.ReduceMean(net.Pow(centred, 2.0), axes=axes)
    y = net.Div(centred, net.Sqrt(net.Add(variance, 0.1)))
    assert len(net.check(net.Add(net.Mul(y, net.random(70, 150)), net.random(70, 150)))) == kernels


def test_concat_and_split_are_views(net):
    left, right = net.Split(net.conv(net.input(2, 3, 9, 8), 3, 12), [5, 7], axis=1, outputs=2)
    inner = net.Concat(net.conv(left, 5, 6), net.Tanh(right), axis=1)
    outer = net.Concat(inner, net.MaxPool(inner, kernel_shape=[3, 3], pads=[1] * 4), axis=1)
    assert net.check(pooled(net, outer)) == ["Conv2d", "Conv2d", "tanh", "pool", "global_pool"]


@pytest.mark.parametrize("seed", range(40))
def test_random_rearrangements(net, seed):
    """Views of views, joined and read again, are where strides and buffer reuse go wrong."""
    choose = np.random.default_rng(seed)
    made = [(net.conv(net.input(2, 3, 4, 6), 3, 4), np.empty((2, 4, 4, 6)))]
    for _ in range(12):
        x, like = made[choose.integers(max(len(made) - 3, 0), len(made))]
        axis, order = int(choose.integers(4)), choose.permutation(4).tolist()
        shape, step = [like.shape[i] for i in order], int(choose.choice([-2, -1, 2]))
        ends = [-1, -99] if step < 0 else [0, 99]
        widths = [(i == axis, 2 * (i == order[0])) for i in range(4)]
        pads, mode = np.array(widths).T.ravel(), str(choose.choice(["constant", "edge"]))
        options = [
            (net.Transpose(x, perm=order), like.transpose(order)),
            (net.Reshape(x, shape), like.reshape(shape)),
            (
                net.Slice(x, ends[:1], ends[1:], [axis], [step]),
                like.take(range(like.shape[axis])[::step], axis),
            ),
            (net.Concat(net.Tanh(x), x, axis=axis), np.concatenate([like, like], axis)),
            (net.Pad(x, pads, mode=mode), np.pad(like, np.array(widths))),
            (net.Sub(x, net.ReduceMax(x, [axis])), like),
            (net.Add(x, net.ReduceSum(x, order[:2])), like),
            (net.Softmax(x, axis=axis), like),
        ]
        made.append(options[choose.integers(len(options))])
    net.check(*(name for name, _ in made[::3]))


def test_large_tensors_are_shared_out_in_blocks(net):
    planar = net.input(2, 19, 61, 67)
    x = net.conv(planar, 19, 19, 1)
    net.check(
        net.Sigmoid(net.Mul(x, planar)),
        net.PRelu(x, net.random(19, 1, 1)),
        net.Erf(net.Min(planar, net.random(61, 1), x)),
        net.InstanceNormalization(x, *net.random(2, 19)),
        net.Softmax(x, axis=1),
        net.ArgMax(planar, axis=1),
        net.Resize(x, "", [1, 1, 1.5, 2.0], mode="linear"),
        net.Resize(x, "", [1, 1, 2.0, 3.0]),
        net.GridSample(x, net.input(2, 30, 45, 2)),
    )


@pytest.mark.parametrize("mode", ["SAME_UPPER", "SAME_LOWER", "VALID"])
@pytest.mark.parametrize("plane", [(9,), (8, 7)])
@pytest.mark.parametrize("stride", [1, 2])
def test_automatic_padding(net, mode, plane, stride):
    x, kernel = net.input(2, 4, *plane), [4, 3][: len(plane)]
    window = {"auto_pad": mode, "strides": [stride] * len(plane), "kernel_shape": kernel}
    layers = [op(x, net.random(4, 4, *kernel), **window) for op in (net.Conv, net.ConvTranspose)]
    net.check(
        *layers, net.AveragePool(x, **window), net.LpPool(x, p=3, **window), net.GlobalLpPool(x)
    )


def test_padding_that_depends_on_the_size_does_not_repack_weights_on_each_run(net):
    x = net.input(1, 2, 4, 4, declared=[1, 2, "h", "w"])
    window = {"auto_pad": "SAME_LOWER", "strides": [2, 2]}
    y = net.ConvTranspose(
        net.Conv(x, net.random(3, 2, 3, 3), **window), net.random(3, 2, 3, 3), **window
    )
    model = net.load(y)
    for plane in [(4, 4), (5, 4), (6, 7), (8, 8)]:
        net.feeds[x] = net.random(1, 2, *plane)
        np.testing.assert_allclose(model(net.feeds[x]), net.expected(y)[0], 0, 1e-4)
    assert net.check(y) == ["Conv2d", "ConvTranspose2d", "copy"]


def test_gathering_runs_repeats_and_lone_indices(net):
    x = net.input(3, 4)
    net.check(*(net.Gather(x, net.generator.integers(-4, 4, n % 9), axis=1) for n in range(90)))


def test_gathering_no_indices_keeps_their_shape(net):
    net.check(net.Gather(net.input(10), np.zeros((0, 3), "int64")))


def test_a_thin_transposed_layer_leaves_a_slow_activation_to_a_dense_pass(net):
    y = net.ConvTranspose(net.input(1, 4, 5, 6), net.random(4, 1, 2, 2), strides=[2, 2])
    assert net.check(net.Sigmoid(y)) == ["ConvTranspose2d", "sigmoid"]


def test_windows_that_overhang_or_are_dilated(net):
    x = net.input(1, 3, 10, 11)
    window = {"kernel_shape": [3, 2], "strides": [2, 3], "pads": [1, 0, 1, 1], "ceil_mode": 1}
    net.check(
        net.LpPool(x, **window),
        net.LpPool(x, p=1, kernel_shape=[2, 3], dilations=[3, 2]),
        net.ConvTranspose(x, net.random(3, 2, 3, 3), strides=[2, 2], output_shape=[20, 22]),
    )


def test_tanh_and_erf_are_accurate_near_zero_and_saturate(net):
    sizes = np.geomspace(1e-20, 1e3, 5000)
    x = net.input(value=np.array([*sizes, *-sizes, 0, np.inf, -np.inf, np.nan], "float32"))
    results = net.load(net.Tanh(x), net.Erf(x))(net.feeds[x])
    for ours, function in zip(results, (math.tanh, math.erf), strict=True):
        np.testing.assert_allclose(ours, [*map(function, net.feeds[x].tolist())], 1e-6)


def test_the_forms_of_old_opsets():
    net = Net(opset=9)
    x = net.Slice(net.input(2, 3, 8, 9), starts=[1], ends=[-1], axes=[3])
    x = net.Pad(net.Clip(x, min=-1.0), pads=[0, 0, 1, -1, 0, 0, 2, 0], value=2.0)
    net.check(net.Softmax(x, axis=2), net.Upsample(x, [1, 1, 2, 1.5], mode="linear"))


def test_arithmetic_on_shapes_folds_for_each_size(net):
    x = net.input(1, 6, 4, declared=["n", 6, "w"])
    half = net.Neg(net.Div(net.Neg(net.Gather(net.Shape(x), 2)), 2))  # rounds towards zero
    y = net.Exp(net.Slice(x, [0], net.Unsqueeze(half, [0]), [2]))
    for width in (4, 7):
        net.feeds[x] = net.random(2, 6, width)
        assert net.check(y) == ["exp"]


def test_slicing_backwards_from_before_the_start_follows_onnx_and_not_numpy(net):
    x = net.input(5)
    y = net.load(net.Slice(x, [-9], [-99], [0], [-1]))(net.feeds[x])
    assert y.tolist() == [net.feeds[x][0]]


@pytest.mark.parametrize("dtype", ["uint8", "int8", "int32", "int64", "bool", "float64"])
def test_casts(net, dtype):
    x = net.input(value=(np.abs(net.random(7, 33)) * 20).astype(dtype))
    y = net.Mul(net.Cast(net.Transpose(x), to=1), 0.75)
    net.check(y, net.Cast(y, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype))))


def test_the_correlation_node_is_the_operator(net):
    attrs = {"max_displacement": [1, 3], "padding": [1, 3], "is_multiply": False}
    y = net.Correlation(net.input(2, 5, 8, 9), net.input(2, 5, 8, 9), domain="armgemm", **attrs)
    ours = net.load(net.Sigmoid(y))(*net.feeds.values())
    options = {"layout": "NCHW", "activation": "sigmoid"}
    expected = ag.correlation(*net.feeds.values(), ag.CorrelationAttrs(**attrs), **options)
    np.testing.assert_allclose(ours, expected, 1e-5)


def test_a_few_channels_of_an_input_are_mixed_where_they_lie(net):
    colours, pairs = net.input(2, 3, 5, 6, declared=["n", 3, "h", 6]), net.input(1, 12, 7)
    grey = net.Conv(colours, net.random(1, 3, 1, 1))
    mixed = net.Conv(pairs, net.random(8, 3, 1), net.random(8), group=4)
    assert [kernel.split("+")[0] for kernel in net.check(grey, mixed)] == [
        "multiply",
        "multiply_add",
    ]


@pytest.mark.parametrize("filters", [1, 20])
def test_a_transposed_layer_may_be_asked_for_more_than_its_taps_reach(net, filters):
    x, weight = net.input(1, 16, 5, 6), net.random(16, filters, 4, 4)
    y = net.ConvTranspose(x, weight, net.random(filters), strides=[3, 3], output_shape=[18, 20])
    net.check(y)


def test_a_repeated_node_runs_once(net):
    x = net.input(3, 4)
    alike = [net.Softmax(x, axis=1) for _ in range(3)]
    others = net.Softmax(x, axis=0), net.Softmax(net.input(3, 4), axis=1)
    assert net.check(net.Sum(*alike, *others)).count("softmax") == 3


def test_repeated_nodes_may_have_different_outputs_read(net):
    x = net.input(1, 2, 4, 4)
    first, second = (net.MaxPool(x, kernel_shape=[2, 2], outputs=2) for _ in range(2))
    net.check(first[0], second[1])
