"""Quantized graphs match onnxruntime, and run on the integer kernels.

Scales are powers of two, so that onnxruntime's floats are exact and no result may be a level off.
"""

import numpy as np
import pytest

import armgemm as ag
from onnx_models import Net, onnx

pytestmark = pytest.mark.kernels

X_SCALE = 2.0**-4
SIGNED, UNSIGNED = (X_SCALE, np.int8(-3)), (X_SCALE, np.uint8(131))


class QuantizedNet(Net):
    def levels(self, dtype, *shape):
        """The middle half of the range, as onnxruntime's products may saturate on x86."""
        middle = 128 * (np.dtype(dtype) == "uint8")
        return self.generator.integers(middle - 64, middle + 64, shape).astype(dtype)

    def bytes(self, scaling, *shape):
        return self.input(value=self.levels(scaling[1].dtype, *shape))

    def source(self, scaling, *shape):
        return self.DequantizeLinear(self.bytes(scaling, *shape), *scaling)

    def scales(self, count):
        return 2.0 ** -self.generator.integers(6, 9, count)

    def weights(self, *shape, axis=0, groups=1):
        """A weight and a bias, with a scale and a zero point for each filter."""
        scales, zeros = self.scales(shape[axis]), self.levels("int8", shape[axis]) // 16
        weight = self.DequantizeLinear(self.levels("int8", *shape), scales, zeros, axis=axis)
        bias = self.levels("int32", shape[axis] * groups) * 50
        return weight, self.DequantizeLinear(bias, np.tile(scales, groups) * X_SCALE, axis=0)

    def requantized(self, x, scaling):
        return self.DequantizeLinear(self.QuantizeLinear(x, *scaling), *scaling)

    def kernels(self, *outputs):
        return [kernel for kernel in self.check(*outputs) if kernel != "copy"]


@pytest.fixture
def net():
    return QuantizedNet()


@pytest.fixture(params=[SIGNED, UNSIGNED], ids=["int8", "uint8"])
def scaling(request):
    return request.param


LAYERS = {
    "Conv2d": lambda n, x: n.Conv(x, *n.weights(9, 6, 3, 3), pads=[1, 0, 2, 1], strides=[1, 2]),
    "Conv2d depthwise": lambda n, x: n.Conv(x, *n.weights(6, 1, 3, 3), group=6, pads=[1] * 4),
    "Conv2d 1-D": lambda n, x: n.Conv(n.Reshape(x, [0, 0, -1]), *n.weights(4, 6, 5)),
    "ConvTranspose2d": lambda n, x: n.ConvTranspose(
        x, *n.weights(6, 4, 3, 3, axis=1, groups=2), group=2, strides=[2, 2]
    ),
    "Dense Gemm": lambda n, x: n.Gemm(n.Reshape(x, [-1, 8]), *n.weights(8, 8), transB=1),
    "Dense MatMul": lambda n, x: n.MatMul(x, n.weights(8, 8, axis=1)[0]),
}


@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_between_conversions_is_one_integer_step(net, scaling, name):
    x, kind = net.source(scaling, 2, 6, 7, 8), name.split()[0]
    plain, rectified, clipped = (LAYERS[name](net, x) for _ in range(3))
    results = plain, net.Relu(rectified), net.Clip(clipped, -1.3, 2.6)
    kernels = net.kernels(*(net.QuantizeLinear(y, *scaling) for y in results))
    assert kernels == [kind, f"{kind}+relu", f"{kind}+clip"]


@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_with_a_float_result_scales_its_integer_sums(net, scaling, name):
    y = net.Relu(LAYERS[name](net, net.source(scaling, 2, 6, 7, 8)))
    scaling = "cast+multiply+relu" if name == "Dense MatMul" else "cast+multiply_add+relu"
    assert net.kernels(y) == [name.split()[0], scaling]


def test_results_that_the_kernel_cannot_requantize(net):
    x = net.source(SIGNED, 1, 4, 5, 5)
    weight, bias = net.weights(4, 4, 1, 1)
    read_twice = net.Conv(x, weight, bias)
    net.check(
        read_twice,
        net.QuantizeLinear(read_twice, *SIGNED),
        net.QuantizeLinear(net.Conv(x, weight, bias), *UNSIGNED),
        net.QuantizeLinear(net.Conv(x, weight, [1e9, -1e9, 0, 0]), *SIGNED),
        net.QuantizeLinear(net.Conv(x, weight, [2.0**-14] * 4), 2.0**-16, np.int8(0)),
    )


def test_a_bias_that_fills_int32_does_not_overflow(net):
    scales = np.array([2.0**-25] * 2)
    weight = net.DequantizeLinear(net.levels("int8", 2, 4, 1, 1), scales, axis=0)
    bias = net.DequantizeLinear(np.int32([2**31 - 9, 9 - 2**31]), scales * X_SCALE, axis=0)
    y = net.Conv(net.source(SIGNED, 1, 4, 5, 5), weight, bias)
    assert net.kernels(net.QuantizeLinear(y, *SIGNED)) == ["Conv2d"]


def test_layers_that_fit_no_integer_kernel_run_in_float(net):
    x = net.source(SIGNED, 4, 4)
    by_input, by_filter = (net.weights(4, 4, axis=axis)[0] for axis in (0, 1))
    dead = net.DequantizeLinear(net.levels("int8", 4, 4), [1.0, 0, 1, 1])
    results = net.MatMul(x, by_input), net.MatMul(x, dead)
    kernels = net.kernels(*results, net.MatMul(net.input(4, 4), by_filter), net.MatMul(x, x))
    assert kernels == ["dequantize", *["Dense"] * 3, "gemm"]


def test_a_scaled_product_runs_on_integers(net):
    y = net.Gemm(net.source(SIGNED, 4, 4), net.weights(4, 4, axis=1)[0], alpha=2.0)
    assert net.kernels(y) == ["Dense", "cast+multiply+multiply"]


def test_float_weights_and_biases_are_quantized_at_load(net):
    weight = net.requantized(net.random(5, 4, 3, 3) * 3, (2.0**-5, np.int8(0)))
    y = net.Conv(net.source(SIGNED, 1, 4, 6, 6), weight, np.round(net.random(5) * 64) / 64)
    assert net.kernels(net.QuantizeLinear(y, 1.0, np.int8(0))) == ["Conv2d"]


def test_pooling_and_rearranging_stay_in_integers(net, scaling):
    x = net.requantized(net.input(2, 8, 6, 6), scaling)
    x = net.requantized(net.MaxPool(x, kernel_shape=[3, 3], pads=[1] * 4), scaling)
    left, right = net.Split(x, [3, 5], axis=1, outputs=2)
    x = net.DepthToSpace(net.Concat(right, left, axis=1), blocksize=2)
    x = net.Flatten(net.Pad(x, [0, 0, 1, 1] * 2, mode="edge"))
    assert net.kernels(net.QuantizeLinear(x, *scaling)) == ["quantize", "pool"]


def test_other_scalings_and_padding_are_not_mistaken_for_the_same(net):
    x, other = net.source(SIGNED, 3, 9), net.source((0.5, np.int8(-3)), 3, 9)
    results = net.Concat(x, other, axis=0), net.Pad(x, [1] * 4), net.Transpose(other)
    net.check(*(net.QuantizeLinear(y, *SIGNED) for y in results), net.QuantizeLinear(x, *UNSIGNED))


def test_a_residual_sum_is_one_step_on_bytes(net, scaling):
    x = net.source(scaling, 1, 4, 5, 5)
    y = net.requantized(net.Conv(x, *net.weights(4, 4, 1, 1)), scaling)
    assert net.kernels(net.QuantizeLinear(net.Relu(net.Add(x, y)), *scaling)) == [
        "Conv2d",
        "add+relu",
    ]


def stepped(net, x, scaling):
    """A function of one element that float32 computes exactly."""
    return net.requantized(net.LeakyRelu(net.Sub(x, 0.75), alpha=0.25), scaling)


def finished(net, x, scaling, name):
    """Has a layer read a tensor, which then stays channels-last."""
    if name.startswith("Dense"):
        return net.QuantizeLinear(x, *scaling)
    return net.QuantizeLinear(net.MaxPool(x, kernel_shape=[2, 1]), *scaling)


@pytest.mark.parametrize("name", [name for name in LAYERS if name != "Conv2d 1-D"])
def test_a_layer_takes_a_table_and_a_residual(net, scaling, name):
    x, coarse = net.source(scaling, 2, 6, 400, 8), (0.25, scaling[1])

    def layer():
        return net.requantized(LAYERS[name](net, x), coarse)

    other = layer()
    results = [stepped(net, layer(), scaling)]
    results += [net.requantized(net.Relu(net.Add(layer(), other)), scaling)]
    results += [net.requantized(net.Add(other, layer()), scaling)]
    results += [net.requantized(net.Add(other, stepped(net, layer(), scaling)), scaling)]
    kernels = net.kernels(*(finished(net, y, scaling, name) for y in results))
    endings = "", "+table", "+residual", "+residual", "+table+residual"
    kind = name.split()[0]
    assert [each for each in kernels if each.startswith(kind)] == [kind + each for each in endings]


def test_maps_that_a_layer_cannot_take(net, scaling):
    x, gate = net.source(scaling, 1, 20, 6, 6), net.source(scaling, 1, 1, 6, 6)

    def layer():
        return net.requantized(net.Conv(x, *net.weights(20, 20, 1, 1)), scaling)

    shared = layer()
    results = [stepped(net, shared, scaling), shared]
    results += [net.requantized(net.Add(layer(), gate), scaling)]  # which is not a whole image
    early = layer()
    late = net.requantized(net.MaxPool(x, kernel_shape=[3, 3], pads=[1] * 4), scaling)
    results += [net.requantized(net.Add(early, late), scaling)]
    kernels = net.kernels(*(finished(net, y, scaling, "Conv2d") for y in results))
    assert [each for each in kernels if each.startswith("Conv2d")] == ["Conv2d"] * 3


def test_post_ops_in_strips_and_in_part_of_a_concat(net, scaling):
    def layer(x, *shape, **options):
        return net.requantized(net.Conv(x, *net.weights(*shape), **options), (0.25, scaling[1]))

    x = stepped(net, layer(net.source(scaling, 1, 3, 90, 80), 20, 3, 1, 1), scaling)
    wide, beside = layer(x, 80, 20, 1, 1), layer(x, 20, 20, 1, 1)
    beside, wide = stepped(net, beside, scaling), stepped(net, wide, scaling)
    wide = stepped(net, layer(wide, 80, 1, 3, 3, group=80, pads=[1] * 4), scaling)
    added = net.requantized(net.Add(layer(wide, 20, 80, 1, 1), x), scaling)
    y = finished(net, net.Concat(beside, added, axis=1), scaling, "Conv2d")
    chain = ["Conv2d+table (in strips)", "Conv2d+residual (in strips)"]
    assert net.kernels(y) == [*["Conv2d+table"] * 3, *chain, "pool"]


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
@pytest.mark.parametrize("scale", [2.0**-3, 2.0**-5, 2.0**-14])
def test_sums_of_every_pair_of_bytes_round_and_saturate(net, dtype, scale):
    levels = np.arange(257).astype(dtype)
    a, b = (
        net.DequantizeLinear(net.input(value=value), size, levels[zero])
        for value, size, zero in [
            (np.tile(levels, (257, 1)), X_SCALE, 7),
            (levels[:, None], 0.25, 200),
        ]
    )
    sums = net.Add(a, b), net.Clip(net.Add(b, a), -1.3, 2.6), net.Add(net.Transpose(a), a)
    results = [net.QuantizeLinear(y, scale, levels[129]) for y in sums]
    assert net.kernels(*results) == ["add", "add+clip", "add"]


def test_any_arithmetic_by_element_converts_its_bytes_on_the_way(net):
    x, gate = net.source(SIGNED, 2, 70, 9, 8), net.source(UNSIGNED, 2, 70, 1, 1)
    results = (
        net.QuantizeLinear(net.Mul(x, gate), *UNSIGNED),
        net.QuantizeLinear(net.Add(x, gate), *SIGNED),
        net.Sub(net.input(9, 8), x),
        net.Sigmoid(x),
    )
    assert net.kernels(*results) == ["multiply", "add", "subtract", "sigmoid"]


def test_a_zero_point_that_the_bytes_cannot_hold_is_an_error(net):
    x = net.DequantizeLinear(net.bytes(SIGNED, 5), *UNSIGNED)
    with pytest.raises(ValueError, match="its zero point is uint8, but its input is int8"):
        net.load(net.Add(x, x))(*net.feeds.values())


@pytest.mark.parametrize("shape", [(), (0, 3), (2, 3, 4, 5, 6)])
def test_conversions_take_any_shape(net, shape):
    x = net.input(value=np.asarray(net.random(*shape) * 9, "float32"))
    net.check(net.requantized(x, SIGNED), net.QuantizeLinear(net.Transpose(x), 0.25))


def test_qlinear_operators(net):
    x, scales = net.bytes(UNSIGNED, 2, 6, 7, 8), net.scales(8)
    weight, matrix = net.levels("int8", 8, 3, 3, 3), net.levels("int8", 8, 8)
    rest = scales, np.zeros(8, "int8"), *UNSIGNED
    bias = net.levels("int32", 8) * 50
    convolved = net.QLinearConv(x, *UNSIGNED, weight, *rest, bias, group=2, pads=[1] * 4)
    multiplied = net.QLinearMatMul(x, *UNSIGNED, matrix, *rest)
    assert net.kernels(convolved, multiplied) == ["Conv2d", "Dense"]


@pytest.mark.parametrize("mode", ["VALID", "SAME_LOWER"])
def test_integer_sums_are_exact(net, mode):
    x, zeros = net.bytes(UNSIGNED, 2, 6, 7, 8), (np.uint8(3), np.uint8(9))
    weight, matrix = net.levels("uint8", 5, 6, 2, 3), net.levels("uint8", 8, 5)
    convolved = net.ConvInteger(x, weight, *zeros, auto_pad=mode, strides=[2, 2])
    results = convolved, net.MatMulInteger(x, matrix, *zeros), net.MatMulInteger(x, matrix)
    for ours, theirs in zip(net.load(*results)(net.feeds[x]), net.expected(*results), strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)


def test_the_profile_names_a_layers_integer_type(net):
    y = net.Conv(net.source(UNSIGNED, 1, 4, 5, 5), *net.weights(4, 4, 1, 1))
    assert net.load(y).profile(*net.feeds.values())[0].kernel == "Conv2d direct uint8"


def test_a_scale_may_be_computed_and_integers_may_have_16_bits():
    net = QuantizedNet(opset=21)
    x = net.input(4, 5)
    scale = net.Div(net.ReduceMax(net.Abs(x), keepdims=0), 100.0)
    wide = net.QuantizeLinear(x, 2.0**-14, output_dtype=onnx.TensorProto.INT16)
    net.check(
        net.DequantizeLinear(net.bytes(UNSIGNED, 4, 4), scale),
        wide,
        net.DequantizeLinear(wide, scale),
    )


def test_integers_smaller_than_a_byte_are_refused_at_load():
    net = QuantizedNet(opset=21)
    y = net.QuantizeLinear(net.input(4, 4), 1.0, output_dtype=onnx.TensorProto.INT4)
    with pytest.raises(ag.UnsupportedModelError, match="result of type int4"):
        net.load(y)


def long_layer(net, op, x, weights):
    """One sum of all of `x` times `weights`."""
    shapes = {"Conv": (1, -1, 1, 1), "ConvTranspose": (-1, 1, 1, 1)}
    source = net.input(value=x.reshape((1, -1, 1, 1) if op in shapes else (1, -1)))
    weight = net.DequantizeLinear(weights.reshape(shapes.get(op, (-1, 1))), 1.0)
    return getattr(net, op)(net.DequantizeLinear(source, 1.0), weight)


def only_result(net, y):
    """Its one element, and whether an integer layer made it."""
    model, inputs = net.load(y), net.feeds.values()
    kernels = [step.kernel for step in model.profile(*inputs)]
    on_bytes = any(each.startswith(("Conv", "Dense")) and "int8" in each for each in kernels)
    return model(*inputs).item(), on_bytes


@pytest.mark.parametrize("op", ["MatMul", "Gemm", "Conv", "ConvTranspose"])
@pytest.mark.parametrize(
    ("terms", "level", "fits"), [(66_311, 127, True), (66_312, 127, False), (66_312, -127, False)]
)
def test_a_sum_that_could_leave_int32_is_done_in_floats(net, op, terms, level, fits):
    y = long_layer(net, op, np.full(terms, 255, "uint8"), np.full(terms, level, "int8"))
    assert only_result(net, y) == (pytest.approx(terms * 255 * level, rel=1e-4), fits)


def test_a_long_sum_of_mixed_signs_stays_on_integers(net):
    x, weights = np.uint8([255, 0] * 50_000), np.int8([127, -127] * 50_000)
    y = long_layer(net, "MatMul", x, weights)
    assert only_result(net, y) == (pytest.approx(50_000 * 255 * 127), True)


@pytest.mark.parametrize(("terms", "bias"), [(40_000, 0), (30_000, 2**29), (30_000, 2**24)])
def test_a_requantized_sum_and_its_bias_do_not_wrap(net, terms, bias):
    """The zero points double the size of each factor."""
    x = net.input(value=np.full((1, terms, 1, 1), 127, "int8"))
    lowest, weight = (1.0, np.int8(-128)), np.full((1, terms, 1, 1), 127, "int8")
    y = net.QLinearConv(x, *lowest, weight, *lowest, 2.0**25, np.int8(0), np.int32([bias]))
    assert only_result(net, y)[0] == round((terms * 255 * 255 + bias) / 2**25)


def test_a_clip_with_one_bound_fuses_into_an_integer_layer(net, scaling):
    y = net.Clip(net.MatMul(net.source(scaling, 3, 8), net.weights(8, 5, axis=1)[0]), 0.0)
    assert net.kernels(net.QuantizeLinear(y, *scaling)) == ["Dense+clip"]
