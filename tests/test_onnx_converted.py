"""What quantizers write: dynamic quantization, onnxruntime's own operators, and unusual scales."""

import numpy as np
import pytest

import armgemm as ag
from onnx_models import counts, onnx
from test_onnx_quantized import SIGNED, UNSIGNED, X_SCALE, QuantizedNet

pytestmark = pytest.mark.kernels

MS = {"domain": "com.microsoft"}


class ConvertedNet(QuantizedNet):
    def proto(self, *outputs):
        proto = super().proto(*outputs)
        proto.opset_import.add(version=1, **MS)
        return proto

    def check_levels(self, *outputs, within=0):
        """Returns the kernels that ran."""
        model = self.load(*outputs)
        for ours, theirs in zip(model.run(None, self.feeds), self.expected(*outputs), strict=True):
            np.testing.assert_allclose(ours, theirs, 0, within, strict=True)
        return [step.kernel for step in model.profile(*self.feeds.values())]


@pytest.fixture
def net():
    return ConvertedNet(opset=21)


@pytest.fixture(params=[SIGNED, UNSIGNED], ids=["int8", "uint8"])
def scaling(request):
    return request.param


def integer_layers(kernels):
    return [
        each for each in kernels if each.startswith(("Dense direct", "Conv2d")) and "int8" in each
    ]


# ---- Dynamic quantization


@pytest.mark.parametrize("shift", [-9, 0, 9])
@pytest.mark.parametrize("shape", [(), (7,), (2, 3, 4, 5)])
def test_dynamic_levels(net, shape, shift):
    x = net.input(value=np.asarray(net.random(*shape) + shift, "float32"))
    sources = x, net.Transpose(net.Relu(x)), net.Clip(x, 1.0, 6.0), net.Clip(x, -1.0), net.Sub(x, x)
    net.check_levels(*(y for s in sources for y in net.DynamicQuantizeLinear(s, outputs=3)))


WINDOWS = [
    {},
    {"pads": [1, 0, 2, 1], "strides": [1, 2]},
    {"pads": [2, 2, 2, 2], "dilations": [2, 2], "group": 2},
    {"auto_pad": "SAME_UPPER", "strides": [2, 3]},
    {"auto_pad": "SAME_LOWER", "strides": [3, 2]},
    {"auto_pad": "VALID"},
]


@pytest.mark.parametrize("window", WINDOWS, ids=str)
def test_a_convolution_with_a_computed_zero_point_stays_packed(net, window):
    x = net.input(2, 6, 7, 8, declared=["n", 6, "h", "w"])
    levels, _, zero = net.DynamicQuantizeLinear(x, outputs=3)
    weight = net.levels("uint8", 4, 6 // window.get("group", 1), 2, 3)
    kernels = net.check_levels(net.ConvInteger(levels, weight, zero, np.uint8(120), **window))
    assert [each for each in integer_layers(kernels) if "unpacked" not in each]


def test_a_dynamic_product_is_planned_once_whatever_its_inputs(net):
    x = net.input(2, 5, 40, declared=["n", "t", 40])
    levels, scale, zero = net.DynamicQuantizeLinear(x, outputs=3)
    sums = net.MatMulInteger(levels, net.levels("int8", 40, 9), zero, net.levels("int8", 9) // 8)
    y = net.Add(net.Mul(net.Cast(sums, to=1), net.Mul(scale, net.scales(9))), net.random(9))
    model = net.load(y)
    for shift in range(-2, 3):
        net.feeds[x] = net.random(2, 5, 40) + shift
        np.testing.assert_allclose(model(net.feeds[x]), net.expected(y)[0], 1e-6, 1e-6)
    assert counts(model)["plans_made"] == counts(model)["segments"] == 1
    assert len(integer_layers(net.check_levels(y, within=1e-5))) == 1


@pytest.mark.parametrize("is_open", [False, True])
@pytest.mark.parametrize("dtype", ["uint8", "int8"])
@pytest.mark.parametrize(
    ("a", "b", "a_zero", "b_zero"),
    [
        ((3, 700), (700, 4), (3,), (4,)),
        ((2, 3, 700), (700, 4), (2, 3, 1), ()),
        ((2, 3, 700), (2, 700, 4), (), (2, 1, 4)),
        ((3, 513), (2, 1, 513, 4), (3,), ()),
        ((700,), (2, 700, 4), (), ()),
        ((3, 700), (700,), (), ()),
        ((700,), (700,), (), ()),
        ((2, 3, 0), (2, 0, 4), (), ()),
        ((2, 3, 9), (2, 9, 4), (), (4,)),
    ],
    ids=str,
)
def test_integer_products_are_exact_beyond_float32(net, dtype, is_open, a, b, a_zero, b_zero):
    lowest = np.iinfo(dtype).min
    x, w = ((lowest + net.generator.integers(200, 256, shape)).astype(dtype) for shape in (a, b))
    zeros = [np.asarray(lowest + net.generator.integers(0, 9, s), dtype) for s in (a_zero, b_zero)]
    source = net.input(value=x, declared=["?"] * x.ndim if is_open else None)
    y = net.MatMulInteger(source, w, net.input(value=zeros[0]), zeros[1])
    by_row = zeros[0][:, None] if len(a_zero) == 1 else zeros[0]
    exact = (x.astype("int32") - by_row) @ (w.astype("int32") - zeros[1])
    np.testing.assert_array_equal(net.load(y)(*net.feeds.values()), exact, strict=True)


@pytest.mark.parametrize("dtype", ["uint8", "int8"])
@pytest.mark.parametrize("zero_count", [1, 33])
def test_weights_far_from_their_zero_points_are_centred(net, dtype, zero_count):
    def levels(*shape):
        return net.generator.integers(0, 256, shape).astype(dtype)

    x, _, x_zero = net.DynamicQuantizeLinear(net.input(2, 8, 5, 70), outputs=3)
    zeros = levels(zero_count)
    sums = net.MatMulInteger(x, levels(70, 33), x_zero, zeros)
    image = net.ConvInteger(x, levels(33, 8, 3, 3), np.uint8(99), zeros[:1], pads=[1, 0, 2, 1])
    results = [net.Cast(each, to=1) for each in (sums, image)]
    # The same nodes with int32 outputs are not rewritten, and onnxruntime may saturate on x86.
    model, exact = net.load(*results), net.load(sums, image).run(None, net.feeds)
    for ours, theirs in zip(model.run(None, net.feeds), exact, strict=True):
        np.testing.assert_array_equal(ours, theirs)
    assert len(integer_layers(step.kernel for step in model.profile(*net.feeds.values()))) == 4


def test_fused_dynamic_products(net):
    weights = net.levels("int8", 8, 5), net.scales(5), net.levels("int8", 5) // 8, net.random(5)
    fused = net.DynamicQuantizeMatMul(net.input(3, 8), *weights, **MS)
    scaled = net.MatMulIntegerToFloat(
        net.bytes(UNSIGNED, 3, 8), weights[0], X_SCALE, weights[1], UNSIGNED[1], *weights[2:], **MS
    )
    assert len(integer_layers(net.check_levels(fused, scaled, within=1e-5))) == 2


@pytest.mark.parametrize("scales", [(2,), (2, 12)], ids=str)
def test_a_dynamic_lstm_is_within_the_rounding_of_its_input(net, scales):
    scaling = net.scales(scales), np.zeros(scales, "int8")
    inputs = net.input(4, 2, 5), net.levels("int8", 2, 5, 12), net.levels("int8", 2, 3, 12)
    outputs = net.DynamicQuantizeLSTM(
        *inputs, net.random(2, 24), *[""] * 4, *scaling * 2,
        hidden_size=3, direction="bidirectional", outputs=3, **MS,
    )  # fmt: skip
    net.check_levels(*outputs, within=0.02)


# ---- QOperator


def test_qlinear_operators_by_element(net, scaling):
    a, b = (net.bytes(scaling, 2, 3, 4), *scaling), (net.bytes(scaling, 3, 1), 0.25, scaling[1] + 2)
    result = 0.125, scaling[1] - 5
    kernels = net.check_levels(
        net.QLinearAdd(*a, *b, *result, **MS),
        net.QLinearAdd(*b, *a, *result, **MS),
        net.QLinearMul(*a, *b, *result, **MS),
        net.QLinearSigmoid(*a, 2.0**-8, scaling[1], **MS),
        net.QLinearLeakyRelu(*a, *result, alpha=0.25, **MS),
        net.QLinearWhere(net.input(value=net.random(4) > 0), *a, *b, *result, **MS),
        within=1,
    )
    assert len(kernels) == 6


def test_qlinear_pooling_and_softmax(net, scaling):
    x = net.bytes(scaling, 2, 3, 6, 5), *scaling
    window = {"kernel_shape": [3, 2], "pads": [1, 0, 1, 0], "strides": [2, 1]}
    lowest = np.array(np.iinfo(scaling[1].dtype).min, scaling[1].dtype)
    results = [
        net.QLinearSoftmax(*x, 2.0**-8, lowest, axis=2, opset=opset, **MS) for opset in (11, 13)
    ]
    for last in (0, 1):
        results += [
            net.QLinearGlobalAveragePool(*x, 2.0**-6, scaling[1], channels_last=last, **MS),
            net.QLinearAveragePool(*x, *scaling, channels_last=last, **window, **MS),
        ]
    net.check_levels(*results, within=1)


def test_differently_scaled_parts_are_joined_as_bytes(net, scaling):
    same = net.bytes(scaling, 2, 3, 4), *scaling
    other = net.bytes(scaling, 2, 5, 4), 0.125, scaling[1] + 2
    kernels = net.check_levels(net.QLinearConcat(*scaling, *same, *other, axis=1, **MS))
    assert len([each for each in kernels if each != "copy"]) == 1


@pytest.mark.parametrize("alpha", [1.0, 0.5])
@pytest.mark.parametrize("transposes", [0, 1])
def test_qgemm(net, scaling, alpha, transposes):
    b = net.levels("int8", *(5, 8)[:: 1 if transposes else -1]), net.scales(5), np.zeros(5, "int8")
    inputs = net.bytes(scaling, 8, 8), *scaling, *b, net.levels("int32", 5) * 50
    options = {"alpha": alpha, "transA": transposes, "transB": transposes} | MS
    results = net.QGemm(*inputs, *scaling, **options), net.QGemm(*inputs, **options)
    assert len(integer_layers(net.check_levels(*results))) == 2


def test_onnxruntimes_own_conversions(net):
    levels = net.QuantizeLinear(
        net.input(3, 4), [0.01, 0.02, 0.001], np.int16([1, 2, 3]), axis=0, **MS
    )
    net.check(levels, net.DequantizeLinear(levels, 0.5, np.int16(7), **MS))


@pytest.mark.parametrize("bits", [4, 8])
@pytest.mark.parametrize("has_zero_points", [False, True])
def test_weights_of_a_few_bits(net, bits, has_zero_points):
    def packed(*shape):
        return net.generator.integers(0, 256, shape).astype("uint8")

    zeros = packed(5 * -(-3 * bits // 8)) if has_zero_points else ""
    inputs = net.input(2, 3, 40), packed(5, 3, 2 * bits), net.scales(15), zeros, "", net.random(5)
    assert net.kernels(net.MatMulNBits(*inputs, K=40, N=5, bits=bits, block_size=16, **MS)) == [
        "Dense"
    ]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda n, x: n.QLinearAdd(*x, **MS), "input 3 is missing"),
        (lambda n, x: n.QLinearAdd(*x, "", *SIGNED, *SIGNED, **MS), "input 3 is missing"),
        (lambda n, x: n.QLinearSigmoid(*x, *x, **MS), "takes 5 at most"),
        (lambda n, x: n.QLinearLeakyRelu(*x, *SIGNED, alpha="a", **MS), "alpha is 'a'"),
        (lambda n, x: n.QLinearSigmoid(*x, *SIGNED, novel=1, **MS), "the attribute novel"),
        (lambda n, x: n.QLinearConcat(*SIGNED, *x[:2], axis=0, **MS), "a zero point for each"),
        (lambda n, x: n.QLinearAveragePool(*x, *SIGNED, **MS), "kernel_shape"),
        (lambda n, x: n.QuantizeLinear(n.input(2, 4), np.ones((2, 3)), block_size=2), "each block"),
    ],
)
def test_nodes_that_onnx_cannot_check_are_checked(net, make, message):
    with pytest.raises(ValueError, match=message):
        net.load(make(net, (net.bytes(SIGNED, 1, 2, 3, 3), *SIGNED)))


# ---- QDQ


def test_layers_may_mix_signed_and_unsigned_bytes(net):
    x = net.source(SIGNED, 1, 4, 5, 5)
    for scaling in (UNSIGNED, SIGNED):
        x = net.requantized(net.Relu(net.Conv(x, *net.weights(4, 4, 1, 1))), scaling)
    y = net.QuantizeLinear(net.Conv(x, *net.weights(4, 4, 1, 1)), *UNSIGNED)
    assert net.kernels(y) == ["Conv2d+relu", "Conv2d+relu", "Conv2d", "quantize"]


def test_a_separate_bias_and_a_reshape_join_an_integer_layer(net, scaling):
    weight, bias = net.weights(8, 6, axis=1)
    product = net.Relu(net.Add(bias, net.MatMul(net.source(scaling, 2, 3, 8), weight)))
    image = net.Conv(net.source(scaling, 1, 4, 5, 5), *net.weights(4, 4, 1, 1))
    shifted = net.Add(image, np.round(net.random(4, 1, 1) * 8) / 8)
    results = [net.QuantizeLinear(y, *scaling) for y in (net.Reshape(product, [4, -1]), shifted)]
    assert net.kernels(*results) == ["Dense+relu", "Conv2d"]


def test_padding_before_a_layer_keeps_it_on_bytes(net, scaling):
    x = net.Pad(net.source(scaling, 1, 4, 5, 5), [0, 0, 0, 1, 0, 0, 2, 1])
    y = net.Pad(net.Conv(x, *net.weights(4, 4, 3, 3)), [1] * 8, 0.3)
    assert net.kernels(net.QuantizeLinear(y, *scaling)) == ["Conv2d"]


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
def test_negative_scales_stay_on_the_integer_kernels(net, scaling, dtype):
    negative = -X_SCALE, scaling[1]
    x = net.requantized(net.input(value=net.random(1, 4, 6, 6) * 5), negative)
    levels, zeros = net.levels(dtype, 3, 4, 3, 3), net.levels(dtype, 3)
    weight = net.DequantizeLinear(levels, net.scales(3) * [-1, 1, -1], zeros, axis=0)
    y = net.requantized(net.Conv(net.MaxPool(x, kernel_shape=[2, 2]), weight), negative)
    assert net.kernels(y) == ["quantize", "pool", "Conv2d", "dequantize"]


@pytest.mark.parametrize(
    ("axis", "block", "shape"), [(0, 2, (3, 7)), (-1, 3, (5, 3)), (0, 9, (1, 7))]
)
def test_scales_by_block(net, axis, block, shape):
    scaling, options = (
        (net.scales(shape), net.levels("int8", *shape)),
        {"axis": axis, "block_size": block},
    )
    levels = net.QuantizeLinear(net.input(5, 7, declared=["h", "w"]), *scaling, **options)
    weight = net.DequantizeLinear(net.levels("int8", 5, 7), *scaling, **options)
    y = net.MatMul(net.source(SIGNED, 2, 5), weight)
    net.check(levels, net.DequantizeLinear(levels, *scaling, **options), y)


def test_float16_scales_keep_a_layer_on_bytes(net):
    half = np.float16(X_SCALE), SIGNED[1]
    weight = net.DequantizeLinear(net.levels("int8", 8, 5), np.float16(2.0**-7))
    y = net.MatMul(net.source(half, 3, 8), weight)
    assert len(integer_layers(net.check_levels(y, within=1e-2))) == 1


def test_float8_weights_are_widened_at_load(net):
    if onnx.helper.tensor_dtype_to_np_dtype(17).isbuiltin == 1:
        pytest.skip("this release of onnx has no FLOAT8E4M3FN")
    net.constants.append(onnx.helper.make_tensor("w", 17, [3], [0.5, -3, 448]))
    assert ag.load(net.proto(net.DequantizeLinear("w", 2.0)).SerializeToString())().tolist() == [
        1,
        -6,
        896,
    ]
